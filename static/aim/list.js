// Tick many conversations, and keep the filters' choices current.
"use strict";

const ticks = () => [...document.querySelectorAll("#results [name=conversation]")];

function countTicks() {
  const count = ticks().filter((box) => box.checked).length;
  document.getElementById("tick-count").textContent = `${count} ticked`;
  const all = document.getElementById("tick-page");
  if (all) Object.assign(all, { checked: count === ticks().length, indeterminate: count > 0 && count < ticks().length });
}

let lastTicked = null;
document.addEventListener("click", ({ target, shiftKey }) => {
  const boxes = ticks();
  if (target.matches("#tick-page")) {
    for (const box of boxes) box.checked = target.checked;
  } else if (boxes.includes(target)) {
    const ends = [target, shiftKey && boxes.includes(lastTicked) ? lastTicked : target].map((box) => boxes.indexOf(box));
    for (const box of boxes.slice(Math.min(...ends), Math.max(...ends) + 1)) box.checked = target.checked;
    lastTicked = target;
  }
  countTicks();
});
document.addEventListener("reset", () => setTimeout(countTicks));
document.addEventListener("htmx:afterSettle", countTicks);
addEventListener("pageshow", countTicks);

// An import can bring a new client or project. The filters lie outside of what is swapped.
document.addEventListener("htmx:beforeSwap", ({ detail: { target, serverResponse } }) => {
  if (target.id !== "results") return;
  const fresh = new DOMParser().parseFromString(serverResponse, "text/html");
  for (const select of document.querySelectorAll(".filters select")) {
    const { value } = select;
    const options = fresh.getElementById(select.id)?.options;
    if (!options || options.length === select.length) continue;
    select.replaceChildren(...options);
    select.value = value;
  }
});
