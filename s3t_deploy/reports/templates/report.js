const table = document.getElementById("cores");
for (const heading of table.tHead.rows[0].cells) {
  heading.addEventListener("click", () => {
    const descending = heading.getAttribute("aria-sort") !== "descending";
    for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
    const key = (row) => row.cells[heading.cellIndex].dataset.value ?? row.cells[heading.cellIndex].textContent;
    const collate = new Intl.Collator("en", { numeric: true }).compare;
    const compare = (a, b) => (Number.isNaN(a - b) ? collate(a, b) : a - b);
    const rows = [...table.tBodies[0].rows].sort((a, b) => compare(key(a), key(b)) * (descending ? -1 : 1));
    for (const row of rows) table.tBodies[0].append(row);
  });
}

function showChosen() {
  for (const select of document.querySelectorAll("select[data-shows]")) {
    for (const panel of document.querySelectorAll(`[data-group="${select.dataset.shows}"]`)) {
      panel.hidden = panel.dataset.name !== select.value;
    }
  }
}
document.addEventListener("change", showChosen);
addEventListener("pageshow", showChosen); // after Back, a browser may put an earlier choice back without an event
showChosen();

addEventListener("beforeprint", () => {
  for (const details of document.querySelectorAll("details")) details.open = true;
});
