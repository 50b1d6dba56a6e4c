// Sorts, filters and paginates each listing. The state is stored in the URL fragment, so that Back restores it.
(() => {
  const MAX_ROWS_WITHOUT_CONTROLS = 10;
  const state = new URLSearchParams(location.hash.slice(1));
  const collator = new Intl.Collator(undefined, { numeric: true });
  const createElement = (tagName, properties) => Object.assign(document.createElement(tagName), properties);

  // Returns a cell's value without its footnote marker: a number, a string, or null if it is missing.
  function getSortKey(cell) {
    const text = (cell.lastChild?.nodeName === "SUP" ? cell.firstChild : cell).textContent;
    if (text === "" || text === "n/a") return null;
    const number = Number(text.replace("−", "-"));
    return Number.isNaN(number) ? text : number;
  }

  // Returns a row's subject ID and text cells. Numeric cells are omitted, because they would match parts of IDs.
  function getSearchText(row) {
    const texts = [...row.cells].slice(1).map(getSortKey).filter((key) => typeof key === "string");
    return [row.cells[0].textContent, ...texts].join(" ").toLowerCase();
  }

  // `direction` is 1 for ascending and -1 for descending. Missing values are last in both directions.
  function sortRows(rows, columnIndex, direction) {
    const entries = rows.map((row) => [getSortKey(row.cells[columnIndex]), row]);
    const isNumeric = entries.every(([key]) => typeof key !== "string");
    const compareKeys = isNumeric ? (a, b) => a - b : collator.compare;
    entries.sort(([a], [b]) => (a === null) - (b === null) || direction * compareKeys(a, b));
    return entries.map(([, row]) => row);
  }

  // Hides the footnotes that no visible row refers to, since a large cohort can have thousands.
  function updateFootnotes(table) {
    const visibleMarkers = new Set([...table.querySelectorAll("sup")].map((marker) => marker.textContent));
    for (const item of table.closest("section").querySelectorAll(".remarks li")) {
      item.hidden = !visibleMarkers.has(item.firstChild.textContent);
    }
  }

  for (const table of document.querySelectorAll("table.listing")) {
    const { name, pageSize } = table.dataset;
    const rows = [...table.tBodies[0].rows, ...table.querySelector("template").content.children];
    const headings = [...table.tHead.rows[0].cells];
    const searchTexts = new Map();
    const getState = (key) => state.get(`${name}-${key}`) ?? "";
    const searchInput = createElement("input", {
      type: "search",
      placeholder: "Find",
      ariaLabel: `Find in the ${name}`,
      value: getState("find"),
    });
    const showMoreButton = createElement("button", { textContent: "Show more" });
    const showAllButton = createElement("button", { textContent: "Show all" });
    const countOutput = createElement("output");
    const getRowLimit = () => Number(getState("rows")) || Number(pageSize);

    function renderTable() {
      const sortColumn = Number(getState("sort"));  // One-based, and negative for descending order.
      const sortHeading = headings[Math.abs(sortColumn) - 1];
      for (const heading of headings) heading.removeAttribute("aria-sort");
      sortHeading?.setAttribute("aria-sort", sortColumn > 0 ? "ascending" : "descending");
      const query = getState("find").trim().toLowerCase();
      if (query && !searchTexts.size) for (const row of rows) searchTexts.set(row, getSearchText(row));
      const matches = query ? rows.filter((row) => searchTexts.get(row).includes(query)) : rows;
      const sortedRows = sortHeading ? sortRows(matches, sortHeading.cellIndex, Math.sign(sortColumn)) : matches;
      const visibleRows = sortedRows.slice(0, getRowLimit());
      const body = createElement("tbody");
      for (const row of visibleRows) body.append(document.importNode(row, true));
      table.tBodies[0].replaceWith(body);
      showMoreButton.hidden = showAllButton.hidden = visibleRows.length === matches.length;
      const [visibleCount, matchCount, totalCount] = [visibleRows, matches, rows].map(
        (list) => list.length.toLocaleString("en"),
      );
      countOutput.value = query
        ? `Showing ${visibleCount} of the ${matchCount} found among ${totalCount}.`
        : `Showing ${visibleCount} of ${totalCount}.`;
      updateFootnotes(table);
    }

    function setState(key, value) {
      state.set(`${name}-${key}`, value);
      history.replaceState(null, "", `#${state}`);
      renderTable();
    }

    headings.forEach((heading, columnIndex) => {
      const button = createElement("button");
      const column = columnIndex + 1;
      button.append(...heading.childNodes);
      heading.append(button);
      button.addEventListener("click", () => setState("sort", Number(getState("sort")) === column ? -column : column));
    });
    searchInput.addEventListener("input", () => setState("find", searchInput.value));
    showMoreButton.addEventListener("click", () => setState("rows", getRowLimit() + Number(pageSize)));
    showAllButton.addEventListener("click", () => setState("rows", rows.length));
    if (rows.length > MAX_ROWS_WITHOUT_CONTROLS) {
      const controls = createElement("div", { className: "listing-controls" });
      controls.append(searchInput, countOutput, showMoreButton, showAllButton);
      table.parentElement.before(controls);
    }
    renderTable();
  }
})();
