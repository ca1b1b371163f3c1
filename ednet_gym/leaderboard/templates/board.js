"use strict";
// The web address holds the filters and the sort order. Every view is already in the page as a
// template, with its lines of CSV, so this script computes no figures.
const form = document.querySelector("form");
const view = document.getElementById("view");
const selects = [...form.elements];
const TEXT_COLUMNS = ["name", "tuning_budget"];
const ASCENDING_FIRST = [...TEXT_COLUMNS, "rank", "regret", "error"];
const words = new Intl.Collator("en", { numeric: true });
const entryRows = (parent) => [...parent.querySelectorAll("tr[data-csv]")];

function show() {
  const asked = new URLSearchParams(location.search);
  for (const select of selects) {
    const choices = [...select.options].map((option) => option.value);
    select.selectedIndex = Math.max(choices.indexOf(asked.get(select.name)), 0);
  }
  const { task, students, division = "all" } = Object.fromEntries(new FormData(form));
  const key = students ? `${task} ${students}` : task;
  const template = document.querySelector(`[data-view="${key}"]`);
  const scrolled = view.querySelector(".scroll").scrollLeft;
  document.getElementById("opening").textContent = template.dataset.opening;
  view.replaceChildren(template.content.cloneNode(true));
  view.querySelector(".scroll").scrollLeft = scrolled;
  for (const group of view.querySelectorAll("[data-group]")) {
    if (division !== "all" && group.dataset.group !== division) group.remove();
  }
  // An entry's page hands this query back, so that its link to the board keeps the filters.
  for (const link of view.querySelectorAll("tbody a")) link.search = location.search;
  const table = view.querySelector("table");
  const sorted = [...table.tHead.rows[0].cells].find((th) => th.dataset.key === asked.get("sort"));
  if (sorted) sort(table, sorted, asked.get("order") === "ascending");
  offerCsv(table);
}

// Each group is sorted by itself, and cells without a value go last.
function sort(table, header, ascending) {
  const isText = TEXT_COLUMNS.includes(header.dataset.key);
  const value = (row) => row.cells[header.cellIndex].dataset.value;
  const compare = (first, second) => {
    const [a, b] = [value(first), value(second)];
    if (a === undefined || b === undefined) return (a === undefined) - (b === undefined);
    return (ascending ? 1 : -1) * (isText ? words.compare(a, b) : a - b);
  };
  for (const group of table.tBodies) group.append(...entryRows(group).sort(compare));
  header.setAttribute("aria-sort", ascending ? "ascending" : "descending");
}

function offerCsv(table) {
  const link = document.getElementById("csv");
  const text = [table, ...entryRows(table)].map((row) => `${row.dataset.csv}\n`).join("");
  const chosen = selects.filter((select) => select.selectedIndex > 0).map((select) => select.value);
  link.href = `data:text/csv;charset=utf-8,${encodeURIComponent(text)}`;
  link.download = `${[link.dataset.board, ...chosen].join("-")}.csv`;
}

// Change these keys in the address and show the result. A value of null removes its key.
function go(changes) {
  const address = new URL(location.href);
  for (const [key, value] of Object.entries(changes)) {
    if (value === null) address.searchParams.delete(key);
    else address.searchParams.set(key, value);
  }
  history.pushState(null, "", address);
  show();
}

form.addEventListener("change", ({ target }) => {
  go({ [target.name]: target.selectedIndex ? target.value : null });
  const caption = view.querySelector("figcaption b").textContent;
  const count = entryRows(view).length;
  document.getElementById("announcement").textContent = `${caption}: ${count} entries`;
});
view.addEventListener("click", ({ target }) => {
  const header = target.closest("th[data-key]");
  if (!header) return;
  const [key, order] = [header.dataset.key, header.getAttribute("aria-sort")];
  const ascending = order ? order === "descending" : ASCENDING_FIRST.includes(key);
  go({ sort: key, order: ascending ? "ascending" : "descending" });
  view.querySelector("[aria-sort] button").focus({ preventScroll: true });
});
// The browser counts a heading as visible even while the fixed column of names covers it.
view.addEventListener("focusin", ({ target }) => {
  if (!target.matches("th:not(.name) button:focus-visible")) return;
  const scroller = view.querySelector(".scroll");
  scroller.style.scrollPaddingLeft = `${view.querySelector("thead .name").offsetWidth}px`;
  target.scrollIntoView({ block: "nearest", inline: "nearest" });
});
addEventListener("popstate", show);
form.hidden = false;
show();
