const table = document.getElementById("cores");
for (const heading of table.tHead.rows[0].cells) {
  heading.addEventListener("click", () => {
    const descending = heading.getAttribute("aria-sort") !== "descending";
    for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
    const key = (row) => row.cells[heading.cellIndex].textContent.replaceAll(",", "");
    const compare = new Intl.Collator("en", { numeric: true }).compare;
    const rows = [...table.tBodies[0].rows].sort((a, b) => compare(key(a), key(b)) * (descending ? -1 : 1));
    for (const row of rows) table.tBodies[0].append(row);
  });
}
for (const select of document.querySelectorAll("select[data-shows]")) {
  const show = () => {
    for (const panel of document.querySelectorAll(`[data-group="${select.dataset.shows}"]`)) {
      panel.hidden = panel.dataset.name !== select.value;
    }
  };
  select.addEventListener("change", show);
  show();
}
