// Work through suggestions by keyboard, and in bulk.
"use strict";

const cards = () => [...document.querySelectorAll(".suggestion")];
const cardOf = (span) => document.getElementById(`card-${span}`);
const bulk = () => document.getElementById("bulk");

// The current card's span, and the spans of each decision. They outlive Back and a reload.
const place = { current: null, decisions: [], ...history.state?.review };
const remember = () => history.replaceState({ ...history.state, review: place }, "");

function isOnScreen(card) {
  const { top, bottom } = card.getBoundingClientRect();
  return bottom > Math.max(0, bulk().getBoundingClientRect().bottom) + 24 && top < innerHeight - 24;
}

document.addEventListener("focusin", ({ target }) => {
  place.current = target.closest(".suggestion")?.dataset.span ?? place.current;
  remember();
});

// Decisions are sent one after another, so that an undo always follows what it takes back.
let sending = Promise.resolve();
function inTurn(send) {
  sending = sending.then(send).catch(() => {});
}

function post(values) {
  const csrfmiddlewaretoken = bulk().elements.csrfmiddlewaretoken.value;
  const shown = cards().map((card) => card.dataset.span).join();
  const address = bulk().getAttribute("action");
  return htmx.ajax("POST", address, { swap: "none", values: { csrfmiddlewaretoken, shown, ...values } });
}

let undoing = 0;
function undoLatest() {
  undoing++;
  inTurn(() => {
    const spans = place.decisions.at(-1);
    return spans ? post({ action: "undo", span: spans.join() }) : toast("There is nothing to undo.");
  });
  inTurn(() => undoing--);
}

document.addEventListener("submit", (event) => {
  if (event.submitter?.name !== "action") return;
  event.preventDefault();
  const form = new FormData(event.target);
  const values = { action: event.submitter.value, span: form.getAll("span").join(), every: form.get("every") ?? "" };
  if (event.target === bulk()) bulk().reset();
  inTurn(() => post(values));
});

document.addEventListener("decided", ({ detail: { action, spans } }) => {
  const others = (decision) => decision.filter((span) => !spans.includes(span));
  place.decisions = [...place.decisions.map(others), action === "undo" ? [] : spans].filter((each) => each.length);
  if (action === "undo" && spans.length) place.current = spans[0];
  remember();
  // A reload took the decided cards away, so only another one brings them back.
  if (action === "undo" && spans.length && !spans.some(cardOf)) location.reload();
});

document.addEventListener("click", (event) => {
  // The second click of a double click would land on the Undo that the first put there.
  if (event.detail > 1 && event.target.closest(".suggestion button")) event.preventDefault();
  if (event.target.closest("#undo")) undoLatest();
});
document.addEventListener("change", ({ target }) => {
  if (target.matches("#tick-page, .suggestion [type=checkbox]")) bulk().elements.every.checked = false;
  if (!target.matches("#tick-page, [name=every]")) return;
  for (const box of document.querySelectorAll(".suggestion [type=checkbox], #tick-page")) box.checked = target.checked;
});

function press(key) {
  // A key never acts on a card that cannot be seen. It picks one that can.
  const card = cardOf(place.current);
  if (!card || !isOnScreen(card)) return (cards().find(isOnScreen) ?? cards()[0]).focus();
  const control = card.querySelector(key === "x" ? "[type=checkbox]" : `[data-card-key="${key}"]`);
  control?.click();
  const step = key === "k" ? -1 : Number(key === "j" || Boolean(control && key !== "o"));
  cards()[cards().indexOf(card) + step]?.focus();
}

let byKeyboard = false;
addEventListener("pointerdown", () => (byKeyboard = false));
document.addEventListener("keydown", (event) => {
  const { key } = event;
  if (isTyping(event) || !/^[jkqadxuo]$/.test(key) || !bulk()) return;
  if (event.repeat && !"jk".includes(key)) return;
  byKeyboard = true;
  if (key === "u") undoLatest();
  // An undo goes back to its card, so a key that follows it waits for that.
  else if (undoing) inTurn(() => press(key));
  else press(key);
});

// Replacing a card loses the focus, and moves the cards below it.
document.addEventListener("htmx:afterSettle", () => {
  if (document.activeElement.matches("body, .suggestion")) cardOf(place.current)?.focus({ preventScroll: !byKeyboard });
});
addEventListener("pageshow", () => {
  const card = cardOf(place.current);
  (card ?? cards().find(isOnScreen))?.focus({ preventScroll: !card || card === cards()[0] });
});
