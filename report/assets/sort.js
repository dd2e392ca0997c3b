// Sorts a table by the clicked column: best value first, and reversed on each further click.
"use strict";
const collator = new Intl.Collator(undefined, { numeric: true });

function sortByColumn(heading) {
  const previousOrder = heading.getAttribute("aria-sort");
  const ascending = previousOrder ? previousOrder === "descending" : heading.dataset.best !== "high";
  for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", ascending ? "ascending" : "descending");

  const isNumeric = heading.classList.contains("number");
  const body = heading.closest("table").tBodies[0];
  const keyedRows = [...body.rows].map((row) => {
    const text = row.cells[heading.cellIndex].firstChild?.textContent ?? "";
    return { row, text, value: parseFloat(text) };
  });
  keyedRows.sort((a, b) => {
    // Missing values sort last in both directions.
    if (isNumeric && (isNaN(a.value) || isNaN(b.value))) return isNaN(a.value) - isNaN(b.value);
    const order = isNumeric ? a.value - b.value : collator.compare(a.text, b.text);
    return ascending ? order : -order;
  });
  body.append(...keyedRows.map(({ row }) => row));
}

for (const button of document.querySelectorAll("th button")) {
  button.addEventListener("click", () => sortByColumn(button.parentElement));
}
