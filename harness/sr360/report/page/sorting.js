// A click on a heading sorts its table. Cells without a figure stay last, and published rows stay apart.
document.addEventListener("click", (event) => {
  const heading = event.target.closest(".sortable tr:not(.groups) th");
  if (!heading) return;
  const words = heading.classList.contains("words");
  const ascending = heading.ariaSort ? heading.ariaSort !== "ascending" : words;
  for (const other of heading.parentNode.cells) other.ariaSort = null;
  heading.ariaSort = ascending ? "ascending" : "descending";

  const body = heading.closest("table").tBodies[0];
  const alphabet = new Intl.Collator(undefined, { numeric: true });
  const compare = (...rows) => {
    const cells = rows.map((row) => row.cells[heading.cellIndex]);
    const [a, b] = cells.map((cell) => Number(cell.dataset.value));
    if (!words && (isNaN(a) || isNaN(b))) return isNaN(a) - isNaN(b);
    const order = words ? alphabet.compare(cells[0].textContent, cells[1].textContent) : (a > b) - (a < b);
    return ascending ? order : -order;
  };
  body.append(...[...body.rows].sort(compare));
});
