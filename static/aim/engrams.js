// The engram library: long pastes, and ticks that outlast a new search or page.
"use strict";

// A search is sent in the address, which has a limit. A stack trace has its error at one end.
const HEAD = 2000;
const TAIL = 4000;

document.addEventListener("htmx:configRequest", ({ detail }) => {
  const text = detail.parameters.q;
  if (text?.length > HEAD + TAIL) {
    detail.parameters.q = `${text.slice(0, HEAD)}\n${text.slice(-TAIL)}`.toWellFormed();
  }
});

// By engram id, what the person chose: the version that they ticked, or null for a tick taken away.
const choices = new Map(JSON.parse(sessionStorage.getItem("ticked engrams")));

function saveChoices() {
  sessionStorage.setItem("ticked engrams", JSON.stringify([...choices]));
}

function showChoices() {
  const form = document.getElementById("selection");
  if (!form) return;
  const boxes = new Map([...document.querySelectorAll(".ticked [name=engram]")].map((box) => [box.value, box]));
  for (const [id, box] of boxes) box.checked = choices.has(id) ? choices.get(id) !== null : box.defaultChecked;

  form.querySelectorAll(".elsewhere").forEach((field) => field.remove());
  const elsewhere = [...choices].filter(([id, seen]) => seen && !boxes.has(id));
  for (const [id, seen] of elsewhere) {
    for (const [name, value] of [["engram", id], ["seen", seen]]) {
      form.append(Object.assign(document.createElement("input"), { type: "hidden", className: "elsewhere", name, value }));
    }
  }
  const untick = document.getElementById("untick");
  untick.hidden = !elsewhere.length;
  untick.textContent = `${elsewhere.length} more selected. Clear`;
}

document.addEventListener("htmx:load", showChoices);

document.addEventListener("change", ({ target }) => {
  if (!target.matches(".ticked [name=engram]")) return;
  choices.set(target.value, target.checked ? target.closest(".ticked").querySelector("[name=seen]").value : null);
  saveChoices();
});

document.addEventListener("click", ({ target }) => {
  if (target.id !== "untick") return;
  choices.clear();
  saveChoices();
  showChoices();
});

document.addEventListener("submit", ({ target }) => {
  if (target.id === "selection") sessionStorage.removeItem("ticked engrams");
});
