// Adds SVG and PNG download buttons to every figure. File names start with the subject's name, if the page has one.
(() => {
  const PNG_ZOOM = 4;
  const fileNamePrefix = document.body.dataset.subject ? `${document.body.dataset.subject}-` : "";

  function toSvgBlob(figure) {
    const svgElement = figure.querySelector("svg").cloneNode(true);
    for (const outline of svgElement.querySelectorAll(".outline")) outline.remove();
    return new Blob([new XMLSerializer().serializeToString(svgElement)], { type: "image/svg+xml" });
  }

  async function toPngBlob(figure) {
    const image = new Image();
    image.src = URL.createObjectURL(toSvgBlob(figure));
    await image.decode();
    const canvas = document.createElement("canvas");
    [canvas.width, canvas.height] = [image.width * PNG_ZOOM, image.height * PNG_ZOOM];
    canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
    return new Promise((resolve) => canvas.toBlob(resolve));
  }

  for (const figure of document.querySelectorAll("figure")) {
    const toolbar = figure.appendChild(Object.assign(document.createElement("div"), { className: "save" }));
    for (const [format, toBlob] of Object.entries({ SVG: toSvgBlob, PNG: toPngBlob })) {
      const button = toolbar.appendChild(Object.assign(document.createElement("button"), { textContent: format }));
      button.addEventListener("click", async () => {
        const href = URL.createObjectURL(await toBlob(figure));
        const download = `${fileNamePrefix}${figure.dataset.name}.${format.toLowerCase()}`;
        Object.assign(document.createElement("a"), { href, download }).click();
      });
    }
  }
})();
