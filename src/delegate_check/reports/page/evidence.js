"use strict";
const one = (selector) => document.querySelector(selector);
const all = (selector) => [...document.querySelectorAll(selector)];
const fields = all("#filters select, #search");
const rows = all("tbody[data-status]").map((element) => ({ element, text: searchable(element) }));

// What a row says, without the labels and commands that every row has.
function searchable(row) {
  const walker = document.createTreeWalker(row, NodeFilter.SHOW_TEXT);
  const texts = [];
  while (walker.nextNode()) {
    if (!walker.currentNode.parentElement.closest(".repeat, .command, .next, dt")) texts.push(walker.currentNode.data);
  }
  return texts.join(" ").toLowerCase();
}

// Each entry of the history keeps its own filters, so Back and a reload bring them back.
function filter() {
  const state = Object.fromEntries(fields.map(({ id, value }) => [id, value]));
  state.status = one("[name=status]:checked").value;
  history.replaceState(state, "");
  const { search, ...wanted } = state;
  const words = search.toLowerCase().split(/\s+/);
  for (const { element, text } of rows) {
    const fits = Object.entries(wanted).every(([key, value]) => !value || element.dataset[key] === value);
    element.hidden = !fits || !words.every((word) => text.includes(word));
  }
  for (const section of all(".subject")) section.hidden = !section.querySelector("tbody:not([hidden])");
  for (const cell of all("#grid [data-subject]")) cell.hidden = wanted.subject && cell.dataset.subject !== wanted.subject;
  for (const link of all("#grid a")) link.classList.toggle("faint", rowOf(link.hash).hidden);
  for (const part of all("#grid tbody tr, #grid .scroll, #grid")) part.hidden = !part.querySelector("a:not(.faint)");
  const shown = rows.filter(({ element }) => !element.hidden).length;
  one("#shown").value = shown === rows.length ? "" : `${shown} of ${rows.length} shown`;
}

function setFilters(state) {
  for (const field of fields) field.value = state[field.id] ?? "";
  (all("[name=status]").find(({ value }) => value === state.status) ?? one("[name=status]")).checked = true;
  filter();
}

// `#subject/claim`, or `#claim` for the first subject that has it.
function rowOf(hash) {
  const name = hash.slice(1);
  return document.getElementById(name)?.closest("tbody") ?? rows.find(({ element }) => element.dataset.claim === name)?.element;
}

function markLinkedRow() {
  const row = rowOf(location.hash);
  one(".linked")?.classList.remove("linked");
  row?.classList.add("linked");
  row?.querySelector(".story")?.setAttribute("open", "");
  return row;
}

// A link leads to its row even if a filter hides that, as when a blocked claim names its cause.
function follow() {
  filter();
  const row = markLinkedRow();
  if (row?.hidden) setFilters({});
  row?.scrollIntoView();
  row?.querySelector(".id").focus({ preventScroll: true });
}

function arrive() {
  if (!history.state) return follow();
  setFilters(history.state);
  markLinkedRow();
}

async function copy(button) {
  const code = button.previousElementSibling;
  getSelection().selectAllChildren(code);
  try {
    await navigator.clipboard.writeText(code.textContent);
    button.textContent = "Copied";
  } catch {
    button.textContent = "Selected";
  }
  setTimeout(() => (button.textContent = "Copy"), 1500);
}

one("#filters").addEventListener("input", filter);
one("#expand").addEventListener("click", ({ target }) => {
  const open = target.textContent === "Expand all";
  for (const story of all(".story")) story.open = open;
  target.textContent = open ? "Collapse all" : "Expand all";
});
one("#theme").ariaPressed = matchMedia("(prefers-color-scheme: dark)").matches;
one("#theme").addEventListener("click", ({ target }) => {
  const dark = target.ariaPressed !== "true";
  target.ariaPressed = dark;
  document.documentElement.dataset.theme = dark ? "dark" : "light";
});
addEventListener("click", (event) => {
  if (event.target.matches(".copy")) copy(event.target);
  const link = event.target.closest("a");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  history.pushState(null, "", link.hash);
  follow();
});
addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== one("#search") && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    one("#search").focus();
  }
});
addEventListener("popstate", arrive);

let openedForPrint = [];
addEventListener("beforeprint", () => {
  openedForPrint = all(".story:not([open]), .repeat:not([open])");
  for (const details of openedForPrint) details.open = true;
});
addEventListener("afterprint", () => {
  for (const details of openedForPrint) details.open = false;
});

for (const control of all("#filters, #theme, .copy")) control.hidden = false;
arrive();
