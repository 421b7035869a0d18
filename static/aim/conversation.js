// Keep the transcript current, jump within it, and show the chosen range.
"use strict";

const transcript = document.getElementById("transcript");
const range = document.getElementById("range");
// Just below the line to which a jump scrolls a row.
const READING_LINE = 168;

// A running chat must not disturb a form that is being filled in, so its window waits for it.
function refreshWindows(isOwnChange) {
  for (const part of document.querySelectorAll("[data-outdated]")) {
    if (isOwnChange || !part.querySelector(".adjust")) htmx.trigger(part, "refresh");
  }
}
document.addEventListener("transcript-changed", ({ detail, target }) => {
  for (const part of document.querySelectorAll(".window, #prompts .part")) {
    if (part.dataset.start <= detail.last && part.dataset.stop > detail.first) part.dataset.outdated = "";
  }
  if (target.matches(".adjust")) target.dataset.saved = "";
  refreshWindows(!target.matches("[data-poll]"));
});

// A swap must not fold what was unfolded, untick what was ticked, lose an open form, or move what
// is being read.
let beforeSwap = null;
transcript.addEventListener("htmx:beforeSwap", ({ target }) => {
  const below = "backwards" in target.dataset ? target.nextElementSibling : null;
  beforeSwap = {
    open: [...target.querySelectorAll("details[open], :checked")].map((element) => element.id),
    forms: [...target.querySelectorAll(".adjusting:has(.adjust:not([data-saved]))")],
    below,
    top: below?.getBoundingClientRect().top,
  };
});
document.addEventListener("htmx:afterSwap", () => {
  if (!beforeSwap) return;
  const { open, forms, below, top } = beforeSwap;
  beforeSwap = null;
  for (const element of open.map((id) => id && document.getElementById(id))) {
    if (element) element[element.matches("details") ? "open" : "checked"] = true;
  }
  for (const form of forms) document.getElementById(form.id)?.replaceWith(form);
  if (below) scrollBy(0, below.getBoundingClientRect().top - top);
  showRange();
});

document.addEventListener("click", (event) => {
  const closer = event.target.closest("[data-empties]");
  const jump = event.target.closest("#map a, #outline li a, #prompts a");
  if (closer) {
    event.preventDefault();
    document.getElementById(closer.dataset.empties).replaceChildren();
    refreshWindows(false);
  } else if (jump && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    const address = new URL(jump.getAttribute("href"), location.href);
    if (transcript.matches(".as-agent")) address.searchParams.set("view", "agent");
    if (!reveal(address.hash.slice(1))) location.assign(address);
  }
});

function showRange() {
  const rows = [...transcript.querySelectorAll(".row")];
  const ticked = rows.map((row) => row.querySelector(".gutter input").checked);
  const [first, last] = [ticked.indexOf(true), ticked.lastIndexOf(true)];
  rows.forEach((row, index) => row.classList.toggle("chosen", first <= index && index <= last));
}
transcript.addEventListener("change", showRange);
range.addEventListener("reset", () => setTimeout(showRange));
range.addEventListener("htmx:afterRequest", () => range.reset());
// The range's buttons come after the whole transcript, which is too far to reach by Tab.
document.addEventListener("keydown", (event) => {
  if (isTyping(event) || event.repeat || !transcript.querySelector(".gutter :checked")) return;
  range.querySelector(`[aria-keyshortcuts="${CSS.escape(event.key)}"]`)?.click();
});

function showPlace() {
  const box = transcript.getBoundingClientRect();
  const top = Math.min(Math.max(box.top + 24, READING_LINE), innerHeight - 1);
  const row = document.elementFromPoint(box.left + 12, top)?.closest("[data-position]");
  const map = document.querySelector("#map svg");
  if (row && map) map.querySelector(".here").setAttribute("transform", `translate(${(1000 * row.dataset.position) / map.dataset.count})`);
  if (row) showPrompt(Number(row.dataset.position));
}

// Mark the prompt that is being read in the outline, and keep it in view there.
function showPrompt(position) {
  const list = document.getElementById("prompts");
  const current = [...(list?.querySelectorAll("[data-start]") ?? [])].findLast((each) => each.dataset.start <= position);
  if (!current || current.ariaCurrent) return;
  list.querySelector("[aria-current]")?.removeAttribute("aria-current");
  current.ariaCurrent = "location";
  if (!list.matches(":hover, :focus-within")) list.scrollTop = current.offsetTop - list.clientHeight / 3;
}
document.addEventListener("htmx:afterSettle", ({ target }) => target.closest("#prompts") && showPlace());
addEventListener("scroll", showPlace, { passive: true });
document.addEventListener("htmx:oobAfterSwap", showPlace);
