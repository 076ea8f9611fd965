"use strict";

const form = document.getElementById("filters");
const findings = [...document.querySelectorAll("#findings li")].map((item) => ({
  item,
  entries: [...item.querySelectorAll(".entry")].map((entry) => ({
    entry,
    text: entry.querySelector("summary").textContent.toLowerCase() +
      [...entry.querySelectorAll(".facts dd")].map((x) => ` ${x.textContent.toLowerCase()}`).join(""),
  })),
}));

function filter() {
  const { search, ...chosen } = Object.fromEntries(new FormData(form));
  const words = search.toLowerCase().split(/\s+/);
  const fits = ({ entry, text }) =>
    words.every((word) => text.includes(word)) &&
    Object.entries(chosen).every(([name, x]) => !x || entry.dataset[name].split("|").includes(x));
  let shown = 0;
  for (const { item, entries } of findings) {
    item.hidden = !entries.some(fits);
    shown += !item.hidden;
    // Where only a linked entry fits, show which.
    const alike = item.querySelector(".alike");
    if (alike) alike.open = !item.hidden && !fits(entries[0]);
    for (const each of entries.slice(1)) each.entry.hidden = alike.open && !fits(each);
  }
  const expected = document.getElementById("expected");
  if (expected) {
    expected.hidden = !expected.querySelector("li:not([hidden])");
    expected.open = Boolean(search) || Object.values(chosen).includes("expected");
  }
  document.getElementById("shown").textContent = `${shown} of ${findings.length} shown`;
}

async function copy(button) {
  const snippet = button.parentElement.nextElementSibling;
  try {
    await navigator.clipboard.writeText(snippet.textContent);
    button.textContent = "Copied";
  } catch {
    getSelection().selectAllChildren(snippet);
    button.textContent = "Selected";
  }
  setTimeout(() => (button.textContent = "Copy"), 2000);
}

function openLinked() {
  const entry = document.getElementById(location.hash.slice(1));
  for (let each = entry?.closest("details"); each; each = each.parentElement.closest("details")) {
    each.open = true;
  }
  entry?.scrollIntoView();
}

form.addEventListener("input", filter);
form.addEventListener("reset", () => setTimeout(filter));
form.addEventListener("submit", (event) => event.preventDefault());
document.addEventListener("click", ({ target }) => {
  if (target.matches("button")) copy(target);
  if (target.matches("a[data-op]")) {
    form.reset();
    form.elements.op.value = target.dataset.op;
    form.elements.library.value = target.dataset.library;
  }
});
addEventListener("hashchange", openLinked);
filter();
openLinked();
