// Open a search hit at its match, and come back to the same place in the results.
"use strict";

// The parameters are those of conversations/search/links.py.
const hit = new URLSearchParams(location.search);
// Other words are marked this many characters around the first match, as far as a snippet reaches.
const MARKED_AROUND = 300;
let isHitShown = false;

// Rendered Markdown has lost its signs, so a loose pattern takes only the words, in any case.
function occurrences(mark, text) {
  const escaped = mark.trim().replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&").replace(/\s+/g, "\\s+");
  const loose = mark.match(/[\p{L}\p{N}]+/gu)?.join("[^\\p{L}\\p{N}]*");
  if (!loose) return [];
  const exact = [...text.matchAll(new RegExp(escaped, "g"))];
  const found = exact.length ? exact : [...text.matchAll(new RegExp(loose, "giu"))];
  return found.map((match) => [match.index, match.index + match[0].length]);
}

// Wrap a stretch of an element's text in marks, one for each text node, and return the first.
function wrap(element, [start, end]) {
  const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  const ranges = [];
  for (let offset = 0; offset < end && walker.nextNode(); offset += walker.currentNode.length) {
    const node = walker.currentNode;
    if (offset + node.length <= start || node.parentElement.closest("mark, summary")) continue;
    const range = new Range();
    range.setStart(node, Math.max(0, start - offset));
    range.setEnd(node, Math.min(node.length, end - offset));
    if (range.toString().trim()) ranges.push(range);
  }
  const marks = ranges.map(() => document.createElement("mark"));
  ranges.forEach((range, index) => range.surroundContents(marks[index]));
  return marks[0];
}

// Mark the hit's words in its block, and return the mark of the first match.
function markHit(block) {
  const text = block.textContent;
  const found = hit.getAll("mark").map((mark) => occurrences(mark, text));
  const first = found[0]?.[Number(hit.get("skip"))] ?? found.flat()[0];
  if (!first) return null;
  const mark = wrap(block, first);
  for (const [start, end] of found.flat()) {
    const isInsideWord = /^[a-z]{2}$/i.test(text.slice(start - 1, start + 1)) && /[a-z]/.test(text[start]);
    if (Math.abs(start - first[0]) < MARKED_AROUND && !isInsideWord) wrap(block, [start, end]);
  }
  return mark;
}

function unfold(element) {
  for (let fold = element.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
}

// This runs again after each swap: a long block is fetched first, and a running chat is redrawn.
function showHit() {
  const key = CSS.escape(`${hit.get("at")}-${hit.get("block")}`);
  // Long prose is there twice: its beginning, and the place for all of it.
  const block = [...document.querySelectorAll(`[data-block="${key}"]`)].at(-1);
  if (!block || "marked" in block.dataset) return;
  if (!isHitShown) unfold(block);
  const link = block.querySelector(":scope > a[hx-get]:first-child");
  if (link) {
    // Output fetches itself when it is unfolded.
    if (!isHitShown && !link.matches("[hx-trigger], .htmx-request")) link.click();
    return;
  }
  block.dataset.marked = "";
  const mark = markHit(block);
  if (isHitShown) return;
  isHitShown = true;
  if (mark) unfold(mark);
  (mark ?? block).scrollIntoView({ block: mark ? "center" : "start" });
}
if (hit.has("block")) {
  addEventListener("load", () => {
    showHit();
    document.addEventListener("htmx:afterSettle", showHit);
  });
}

// Pages are not cached, so Back loads the results again. Its own entry remembers the link.
document.addEventListener("click", ({ target }) => {
  const link = target.closest("#results a:not([hx-get])");
  const left = link && { href: link.getAttribute("href"), top: link.getBoundingClientRect().top };
  if (left) history.replaceState({ ...history.state, left }, "");
});
addEventListener("pageshow", () => {
  const { left, ...others } = history.state ?? {};
  if (!left) return;
  history.replaceState(others, "");
  const links = [...document.querySelectorAll(`#results a[href="${CSS.escape(left.href)}"]`)];
  const distance = (link) => Math.abs(link.getBoundingClientRect().top - left.top);
  const [link] = links.sort((a, b) => distance(a) - distance(b));
  link?.focus({ preventScroll: true });
  if (link) scrollBy(0, link.getBoundingClientRect().top - left.top);
});
