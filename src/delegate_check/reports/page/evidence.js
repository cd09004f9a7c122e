"use strict";
const one = (selector) => document.querySelector(selector);
const all = (selector) => [...document.querySelectorAll(selector)];
const rows = all("tbody[data-status]").map((element) => ({ element, text: element.textContent.toLowerCase() }));

function filter() {
  const wanted = {
    status: one("[name=status]:checked").value,
    level: one("#level").value,
    against: one("#against")?.value,
  };
  const words = one("#search").value.toLowerCase().split(/\s+/);
  for (const { element, text } of rows) {
    const fits = Object.entries(wanted).every(([key, value]) => !value || element.dataset[key] === value);
    element.hidden = !fits || !words.every((word) => text.includes(word));
  }
  for (const section of all(".subject")) section.hidden = !section.querySelector("tbody:not([hidden])");
  const shown = rows.filter(({ element }) => !element.hidden).length;
  one("#shown").value = shown === rows.length ? "" : `${shown} of ${rows.length} shown`;
}

// A link leads to its row even if a filter hides that, as when a blocked claim names its cause.
function reveal(hash) {
  const row = /^#row-\d+$/.test(hash) && one(hash);
  if (!row) return;
  if (row.hidden) {
    one("[name=status]").checked = true;
    for (const field of all("#filters select, #search")) field.value = "";
    filter();
  }
  row.querySelector(".story")?.setAttribute("open", "");
  row.scrollIntoView();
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
addEventListener("click", ({ target }) => {
  if (target.matches(".copy")) copy(target);
  if (target.matches("a")) reveal(target.hash);
});
addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== one("#search") && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    one("#search").focus();
  }
});
addEventListener("hashchange", () => reveal(location.hash));

let openedForPrint = [];
addEventListener("beforeprint", () => {
  openedForPrint = all(".story:not([open]), .repeat:not([open])");
  for (const details of openedForPrint) details.open = true;
});
addEventListener("afterprint", () => {
  for (const details of openedForPrint) details.open = false;
});

for (const control of all("#filters, #theme, .copy")) control.hidden = false;
filter();
reveal(location.hash);
