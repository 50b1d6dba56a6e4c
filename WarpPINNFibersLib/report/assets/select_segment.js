// Selecting a segment, in the menu or by clicking it, highlights it in every figure and table and in the cine.
(() => {
  const menu = document.querySelector("nav select");

  function selectSegment(segmentId) {
    menu.value = segmentId;
    if (segmentId) document.body.dataset.selected = segmentId;
    else delete document.body.dataset.selected;
    for (const outline of document.querySelectorAll(".outline")) outline.remove();
    for (const element of document.querySelectorAll("[data-segment]")) {
      const isSelected = element.dataset.segment === segmentId;
      element.classList.toggle("selected", isSelected);
      // Append a copy, since later shapes would cover part of a wider stroke on the original.
      if (isSelected && element.matches("path")) {
        const outline = element.parentNode.appendChild(document.createElementNS(element.namespaceURI, "path"));
        outline.setAttribute("d", element.getAttribute("d"));
        outline.setAttribute("class", "outline");
      }
    }
    dispatchEvent(new Event("segmentselect"));
  }

  menu.addEventListener("change", () => selectSegment(menu.value));
  addEventListener("pageshow", () => selectSegment(menu.value));
  document.querySelector("main").addEventListener("click", ({ target }) => {
    const segmentId = target.closest("[data-segment]")?.dataset.segment;
    if (segmentId && getSelection().isCollapsed) selectSegment(segmentId === menu.value ? "" : segmentId);
  });
})();
