"use strict";

const live = document.body.classList.contains("live");
const byName = new Intl.Collator(undefined, { numeric: true }).compare;

// Sorts and filters last for the tab. They are kept by model and table, whatever the window.
const model = new URLSearchParams(location.search).get("model");
const choiceKey = (element) => `${location.pathname} ${model} ${element.id.replace(/^(model-\d+)-\d+/, "$1")}`;
const choices = new Map(savedChoices());
// By element id.
const picks = new Map();

function savedChoices() {
  try {
    return JSON.parse(sessionStorage.getItem("f1mon"));
  } catch {
    return null; // The browser's settings forbid storage.
  }
}

function choose(element, choice) {
  choices.set(choiceKey(element), choice);
  arrangeTables(document);
  try {
    sessionStorage.setItem("f1mon", JSON.stringify([...choices]));
  } catch {
    // It still lasts until the page is left.
  }
}

// A number, a name, or null for a score that is undefined.
function sortKey(cell) {
  if (cell.tagName === "TH") return nameOf(cell.parentElement);
  const text = (cell.dataset.value ?? cell.textContent).trim();
  if (text === "\u2013") return null;
  const number = Number(text.replace("\u2212", "-").replace(/[,%]/g, ""));
  return Number.isNaN(number) ? text : number;
}

const nameOf = (row) => row.dataset.name ?? row.dataset.key;

function sortRows(table, { title, descending }) {
  const headers = [...table.tHead.rows[0].cells];
  const column = headers.findIndex((header) => header.textContent === title);
  if (column < 0) return;
  for (const header of headers) header.removeAttribute("aria-sort");
  headers[column].setAttribute("aria-sort", descending ? "descending" : "ascending");
  const rows = [...table.tBodies[0].rows];
  const keyed = rows.map((row) => [sortKey(row.cells[column]), row]);
  keyed.sort(([a], [b]) => {
    if (a === null || b === null) return (a === null) - (b === null);
    return (typeof a === "number" ? a - b : byName(a, b)) * (descending ? -1 : 1);
  });
  const sorted = keyed.map(([, row]) => row);
  if (sorted.some((row, place) => row !== rows[place])) table.tBodies[0].append(...sorted);
}

// Ł and Ø do not decompose, but they sort as the letters that people type for them.
const byBase = new Intl.Collator("en", { sensitivity: "base" }).compare;
const PLAIN_LETTERS = [..."ABCDEFGHIJKLMNOPQRSTUVWXYZ", "AE", "OE"];
const plain = (letter) => PLAIN_LETTERS.find((other) => byBase(letter, other) === 0) ?? letter;

// Without case, accents, widths, spaces, or the marks that join letters and emoji.
function folded(text) {
  const bare = text.normalize("NFKD").toUpperCase().replace(/[\p{M}\p{Cf}\s]/gu, "");
  return bare.replace(/(?![A-Z])\p{Script=Latin}/gu, plain);
}

function filterRows(panel, text) {
  const input = panel.querySelector("input[type=search]");
  if (!input) return;
  if (input.value !== text) input.value = text;
  const rows = [...panel.querySelectorAll("tbody tr")];
  for (const row of rows) row.hidden = !folded(nameOf(row)).includes(folded(text));
  panel.querySelector(".no-match").hidden = rows.some((row) => !row.hidden);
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
  for (const [selector, apply] of [["table.sortable", sortRows], [".panel[id]", filterRows]]) {
    for (const element of page.querySelectorAll(selector)) {
      if (choices.has(choiceKey(element))) apply(element, choices.get(choiceKey(element)));
    }
  }
  for (const [id, value] of picks) {
    const menu = page.getElementById(id);
    if (menu) pickRows(menu, value);
  }
}

document.addEventListener("click", ({ target }) => {
  const header = target.closest(".sortable thead th");
  if (!header) return;
  const descending = header.getAttribute("aria-sort") === "ascending";
  choose(header.closest("table"), { title: header.textContent, descending });
});

document.addEventListener("input", ({ target }) => {
  if (target.matches(".choices select")) pickRows(target, target.value);
  if (target.matches("[type=search]")) choose(target.closest(".panel"), target.value);
});

// Back shows a page as it was left, with the dates that were typed for the next one.
addEventListener("pageshow", () => document.getElementById("picker")?.reset());

arrangeTables(document);
