"use strict";
// Filters, links and keys for evidence.html. The page shows everything without this script.

/** @typedef {{ filters?: Record<string, string>, leftBy?: number }} Visit What an entry of the history keeps. */

/** @param {string} selector @param {ParentNode} within */
const all = (selector, within = document) => /** @type {HTMLElement[]} */ ([...within.querySelectorAll(selector)]);
/** @param {string} selector Matches an element that every page has. */
const one = (selector) => all(selector)[0];

const bar = one("#filters");
const fields = /** @type {HTMLInputElement[]} */ (all("#filters select, #search"));
const statuses = /** @type {HTMLInputElement[]} */ (all("[name=status]"));
const links = /** @type {HTMLAnchorElement[]} */ (all("a"));
const cells = links.filter((link) => link.closest("#grid"));
const rows = all("[data-status]").map((element) => ({ element, text: searchable(element) }));

/** What a row says, without the labels and commands that every row has. @param {HTMLElement} row */
function searchable(row) {
  const walker = document.createTreeWalker(row, NodeFilter.SHOW_TEXT);
  const texts = [];
  while (walker.nextNode()) {
    const node = walker.currentNode;
    if (!node.parentElement?.closest(".repeat, .command, .next, dt")) texts.push(node.textContent);
  }
  return texts.join(" ").toLowerCase();
}

/** Back and a reload bring back what is remembered. @param {Visit} changes */
function remember(changes) {
  history.replaceState({ ...history.state, ...changes }, "");
}

function filter() {
  const filters = Object.fromEntries(fields.map(({ id, value }) => [id, value]));
  filters.status = statuses.find(({ checked }) => checked)?.value ?? "";
  remember({ filters });
  const { search, status, ...wanted } = filters;
  const words = search.toLowerCase().split(/\s+/);
  for (const { element, text } of rows) {
    const data = element.dataset;
    // Failed also takes the rows that fail the gate in another way, such as by a stale baseline entry.
    const hasStatus = !status || data.status === status || (status === "failed" && "failing" in data);
    const fits = Object.entries(wanted).every(([key, value]) => !value || data[key] === value);
    element.hidden = !hasStatus || !fits || !words.every((word) => text.includes(word));
  }
  for (const part of all("#unmatched")) part.hidden = status !== "failed";
  for (const fold of all(".folded")) {
    const count = all("li:not([hidden])", fold).length;
    fold.hidden = !count;
    all(".count", fold)[0].textContent = String(count);
  }
  for (const section of all(".subject")) section.hidden = !section.querySelector("tbody:not([hidden])");
  filterGrid(wanted.subject);
  const shown = rows.filter(({ element }) => !element.hidden).length;
  one("#shown").textContent = shown === rows.length ? "" : `${shown} of ${rows.length} shown`;
  bar.classList.toggle("active", Object.values(filters).some(Boolean));
  measureBar();
}

/** @param {string | undefined} subject */
function filterGrid(subject) {
  for (const part of all("#grid [data-subject]")) part.hidden = Boolean(subject) && part.dataset.subject !== subject;
  for (const cell of cells) cell.classList.toggle("faint", Boolean(targetOf(cell.hash)?.hidden));
  for (const part of all("#grid tbody tr, #grid .scroll, #grid")) part.hidden = !part.querySelector("a:not(.faint)");
  const visible = cells.filter((cell) => !cell.closest("[hidden]"));
  setTabStop(visible.find((cell) => cell.getAttribute("tabindex") === "0") ?? visible[0]);
}

/** @param {Record<string, string>} filters */
function setFilters(filters) {
  for (const field of fields) field.value = filters[field.id] ?? "";
  (statuses.find(({ value }) => value === filters.status) ?? statuses[0]).checked = true;
  filter();
}

// The bar wraps onto more lines as the window narrows, and what is scrolled to must clear it.
function measureBar() {
  const height = getComputedStyle(bar).position === "sticky" ? bar.offsetHeight : 0;
  document.documentElement.style.setProperty("--bar-height", `${height}px`);
}

/** The grid is one tab stop. @param {HTMLElement | undefined} chosen */
function setTabStop(chosen) {
  for (const cell of cells) cell.tabIndex = cell === chosen ? 0 : -1;
}

/** Up and down lead on into the next suite's table. @param {HTMLElement} cell @param {string} key */
function neighbour(cell, key) {
  /** @param {ParentNode} line */
  const cellsOf = (line) => all("td:not([hidden]) a", line);
  /** @param {HTMLElement} link */
  const column = (link) => link.closest("td")?.cellIndex ?? 0;
  const lines = all("#grid tbody tr:not([hidden])");
  const index = lines.findIndex((line) => line.contains(cell));
  const beside = cellsOf(lines[index]);
  /** @param {HTMLElement | undefined} line */
  const nearestIn = (line) =>
    line && cellsOf(line).sort((a, b) => Math.abs(column(a) - column(cell)) - Math.abs(column(b) - column(cell)))[0];
  /** @type {Record<string, HTMLElement | undefined>} */
  const moves = {
    ArrowLeft: beside[beside.indexOf(cell) - 1],
    ArrowRight: beside[beside.indexOf(cell) + 1],
    ArrowUp: nearestIn(lines[index - 1]),
    ArrowDown: nearestIn(lines[index + 1]),
    Home: nearestIn(lines[0]),
    End: nearestIn(lines.at(-1)),
  };
  return key in moves ? (moves[key] ?? cell) : undefined;
}

/** `#subject/claim`, `#claim` for the first subject that has it, or another part's id. @param {string} hash */
function targetOf(hash) {
  const name = hash.slice(1);
  return (name && document.getElementById(name)) || rows.find(({ element }) => element.dataset.claim === name)?.element;
}

function markTarget() {
  const target = targetOf(location.hash);
  for (const marked of all(".linked")) marked.classList.remove("linked");
  target?.classList.add("linked");
  (target?.querySelector(".story") ?? target?.closest("details"))?.setAttribute("open", "");
  return target;
}

/** @param {HTMLElement | undefined} part */
function focusOn(part) {
  if (part) (all(".id", part)[0] ?? part).focus({ preventScroll: true });
}

// A link leads to its row even if a filter hides that, as when a blocked claim names its cause.
function follow() {
  filter();
  const target = markTarget();
  if (!target) return;
  if (target.hidden) setFilters({});
  target.scrollIntoView();
  focusOn(target);
}

function arrive() {
  /** @type {Visit} */
  const visit = history.state ?? {};
  if (!visit.filters) return follow();
  setFilters(visit.filters);
  const target = markTarget();
  // Later, because a browser moves the focus to the address's target after this event.
  setTimeout(() => focusOn(links[visit.leftBy ?? -1] ?? target));
}

/** @param {HTMLElement} button */
async function copy(button) {
  const code = /** @type {HTMLElement} */ (button.previousElementSibling);
  getSelection()?.selectAllChildren(code);
  try {
    await navigator.clipboard.writeText(code.textContent ?? "");
    button.textContent = "Copied";
  } catch {
    button.textContent = "Selected";
  }
  setTimeout(() => (button.textContent = "Copy"), 1500);
}

bar.addEventListener("input", () => {
  filter();
  const first = all("#unmatched:not([hidden]), .subject tbody:not([hidden])")[0];
  (bar.classList.contains("active") && first ? first : bar).scrollIntoView({ block: first ? "start" : "nearest" });
});
one("#expand").addEventListener("click", () => {
  const open = one("#expand").textContent === "Expand all";
  for (const details of all(".story, .tried, .unjudged")) details.toggleAttribute("open", open);
  one("#expand").textContent = open ? "Collapse all" : "Expand all";
});
one("#theme").ariaPressed = String(matchMedia("(prefers-color-scheme: dark)").matches);
one("#theme").addEventListener("click", () => {
  const dark = one("#theme").ariaPressed !== "true";
  one("#theme").ariaPressed = String(dark);
  document.documentElement.dataset.theme = dark ? "dark" : "light";
});
addEventListener("click", (event) => {
  const target = /** @type {HTMLElement} */ (event.target);
  if (target.matches(".copy")) copy(target);
  const link = target.closest("a");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  remember({ leftBy: links.indexOf(link) });
  history.pushState(null, "", link.hash);
  follow();
});
addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const target = /** @type {HTMLElement} */ (event.target);
  const search = one("#search");
  const next = event.key === "/" ? search : target.matches("#grid a") && neighbour(target, event.key);
  if (!next || target === search) return;
  event.preventDefault();
  next.focus();
});
for (const cell of cells) cell.addEventListener("focus", () => setTabStop(cell));
addEventListener("popstate", arrive);
addEventListener("resize", measureBar);

/** @type {HTMLElement[]} */
let openedForPrint = [];
addEventListener("beforeprint", () => {
  openedForPrint = all(":is(.story, .repeat, .unjudged, .verdict details):not([open])");
  for (const details of openedForPrint) details.toggleAttribute("open", true);
});
addEventListener("afterprint", () => {
  for (const details of openedForPrint) details.toggleAttribute("open", false);
});

for (const control of all("#filters, #theme, .copy")) control.hidden = false;
arrive();
