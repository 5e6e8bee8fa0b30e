"use strict";

// By element id, so that they outlive a refresh.
const sorts = new Map();
const filters = new Map();
const picks = new Map();
const byName = new Intl.Collator(undefined, { numeric: true }).compare;

// A number, a name, or null for a score that is undefined.
function sortKey(cell) {
  const text = (cell.dataset.value ?? cell.textContent).trim();
  if (cell.tagName === "TH") return text;
  if (text === "\u2013") return null;
  const number = Number(text.replace("\u2212", "-").replace(/[,%]/g, ""));
  return Number.isNaN(number) ? text : number;
}

function sortRows(table, { column, descending }) {
  for (const header of table.tHead.rows[0].cells) {
    const order = descending ? "descending" : "ascending";
    if (header.cellIndex === column) header.setAttribute("aria-sort", order);
    else header.removeAttribute("aria-sort");
  }
  const keyed = [...table.tBodies[0].rows].map((row) => [sortKey(row.cells[column]), row]);
  keyed.sort(([a], [b]) => {
    if (a === null || b === null) return (a === null) - (b === null);
    return (typeof a === "number" ? a - b : byName(a, b)) * (descending ? -1 : 1);
  });
  table.tBodies[0].append(...keyed.map(([, row]) => row));
}

function filterRows(panel, text) {
  for (const row of panel.querySelectorAll("tbody tr")) {
    row.hidden = !row.cells[0].textContent.toLowerCase().includes(text.trim().toLowerCase());
  }
}

// A menu is named after the attribute in which each row lists what it belongs to.
function pickRows(menu, value) {
  // An option may have gone since it was picked.
  menu.value = [...menu.options].some((option) => option.value === value) ? value : "";
  picks.set(menu.id, menu.value);
  const panel = menu.closest(".panel");
  const menus = [...panel.querySelectorAll("select")].filter((own) => own.value);
  for (const row of panel.querySelectorAll("tbody tr")) {
    const has = (own) => JSON.parse(row.dataset[own.name]).includes(JSON.parse(own.value));
    row.hidden = !menus.every(has);
  }
  panel.querySelector(".none-chosen").hidden = !!panel.querySelector("tbody tr:not([hidden])");
}

function arrangeTables(page) {
  for (const [choices, apply] of [[sorts, sortRows], [filters, filterRows], [picks, pickRows]]) {
    for (const [id, choice] of choices) {
      const element = page.getElementById(id);
      if (element) apply(element, choice);
    }
  }
}

document.addEventListener("click", ({ target }) => {
  const header = target.closest(".sortable thead th");
  if (!header) return;
  const table = header.closest("table");
  const descending = header.getAttribute("aria-sort") === "ascending";
  sorts.set(table.id, { column: header.cellIndex, descending });
  sortRows(table, sorts.get(table.id));
});

document.addEventListener("input", ({ target }) => {
  if (target.closest("form")) return;
  if (target.matches("select")) return pickRows(target, target.value);
  const panel = target.closest(".panel");
  filters.set(panel.id, target.value);
  filterRows(panel, target.value);
});
