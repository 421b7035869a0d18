// The Memory page: decide on candidates by keyboard, and keep the page still while it changes.
"use strict";

const rows = () => [...document.querySelectorAll(".undecided")];
// The ids of the rows that were decided by key, so that undo can walk back through them.
const decided = [];
let unfolded = [];

function isInSight(row) {
  const box = row?.getBoundingClientRect();
  return box && box.bottom > 0 && box.top < innerHeight;
}

function focusRow(row) {
  row?.closest("details")?.setAttribute("open", "");
  row?.focus();
}

document.addEventListener("keydown", (event) => {
  if (isTyping(event) || !/^[jkaduo]$/.test(event.key)) return;
  const all = rows();
  // A key never acts on a row that has been scrolled out of sight.
  const row = [event.target.closest(".undecided")].find(isInSight);
  const step = { j: 1, k: -1 }[event.key];
  if (step) return focusRow(row ? all[all.indexOf(row) + step] : all.find(isInSight) ?? all[0]);
  // A key that is held down decides once, and undo waits for the decision that it is to undo.
  if (event.repeat) return;
  if (event.key === "u" && document.querySelector(".undecided .htmx-request")) return;
  const control = (within) => within?.querySelector(`[data-row-key="${event.key}"]`);
  const chosen = control(row) ?? (event.key === "u" ? control(document.getElementById(decided.pop())) : null);
  if (!chosen) return;
  const its = chosen.closest(".undecided");
  chosen.click();
  if (event.key === "u") return focusRow(its);
  decided.push(its.id);
  focusRow(all[all.indexOf(its) + 1]);
});

// The second click of a double click would hit whatever has moved under the pointer.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("#memory button")) event.preventDefault();
});

document.addEventListener("htmx:beforeSwap", () => {
  unfolded = [...document.querySelectorAll("details[id][open]")].map((fold) => fold.id);
});
document.addEventListener("htmx:afterSwap", () => {
  for (const id of unfolded) document.getElementById(id)?.setAttribute("open", "");
});

if (!location.hash) rows()[0]?.focus({ preventScroll: true });
