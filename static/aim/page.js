// What every page does: toasts, menus, copying, local times. Pages also work without it.
"use strict";

// The server filters by day in the zone in which dates are shown.
document.cookie = `aim_zone=${Intl.DateTimeFormat().resolvedOptions().timeZone}; path=/; max-age=31536000; samesite=lax`;

function toast(text, level = "success") {
  const note = Object.assign(document.createElement("p"), { className: `toast ${level}`, textContent: text });
  document.getElementById("toasts").replaceChildren(note);
}

function isTyping(event) {
  return event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input:not([type=checkbox]), select, textarea");
}

// The source is an element's "#id", or a URL to fetch.
async function textToCopy(source) {
  if (source.startsWith("#")) return document.querySelector(source).textContent;
  const response = await fetch(source);
  if (!response.ok || response.redirected) throw new Error(response.statusText);
  return response.text();
}

function reportFailure(text) {
  // Failed polls are silent, or the toast would come back every second.
  return (event) => event.detail.elt.matches("[hx-trigger=poll]") || toast(text(event.detail.xhr), "error");
}

// Show the response only if it is our server's plain sentence, not a proxy's error page.
function explanation(xhr) {
  return xhr.status === 503 && xhr.getResponseHeader("Content-Type")?.startsWith("text/plain") && xhr.responseText;
}

document.addEventListener("htmx:sendError", reportFailure(() => "The server does not answer. Is aim serve running?"));
document.addEventListener("htmx:responseError", reportFailure((xhr) => explanation(xhr) || `That did not work (${xhr.status}). Reload the page and try again.`));

document.addEventListener("htmx:load", (event) => {
  for (const time of event.target.querySelectorAll("time:not([data-relative])")) {
    const timeStyle = "clock" in time.dataset ? "short" : undefined;
    time.textContent = new Date(time.dateTime).toLocaleString([], { dateStyle: "medium", timeStyle });
  }
});

document.addEventListener("click", async (event) => {
  for (const menu of document.querySelectorAll(".menu[open]")) {
    if (!menu.contains(event.target) || event.target.closest("a")) menu.open = false;
  }
  const button = event.target.closest("[data-copy]");
  if (!button) return;
  try {
    // Safari allows the write only if it starts within the click, so it gets a promise.
    const text = textToCopy(button.dataset.copy).then((words) => new Blob([words], { type: "text/plain" }));
    await navigator.clipboard.write([new ClipboardItem({ "text/plain": text })]);
    toast("Copied.");
  } catch {
    toast("It could not be copied. Select or download it instead.", "error");
  }
});

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") document.querySelector(".menu[open]")?.removeAttribute("open");
  const field = event.key === "/" && !isTyping(event) && document.querySelector("[data-key='/']");
  if (field) {
    event.preventDefault();
    field.focus();
  }
});

// Scroll to a message. A tool result has no row of its own, so unfold the call that holds it.
function reveal(id) {
  const target = document.getElementById(id) ?? document.querySelector(`[data-message="${CSS.escape(id)}"]`);
  const fold = target?.closest("details") ?? (target?.matches(".tool") && target.querySelector("details"));
  if (fold) fold.open = true;
  target?.scrollIntoView();
  return Boolean(target);
}
addEventListener("load", () => location.hash && reveal(location.hash.slice(1)));

// Skip a poll during another request: its answer has the same news, and needs its button in place.
function poll() {
  const asking = document.querySelector("[data-poll]");
  if (!asking) return;
  if (!document.hidden && !document.querySelector(".htmx-request")) htmx.trigger(asking, "poll");
  setTimeout(poll, asking.dataset.poll);
}
document.addEventListener("htmx:responseError", ({ detail: { elt, xhr } }) => {
  if (xhr.status !== 404 || !elt.matches("[data-poll]")) return;
  // What the page shows was deleted, so it must neither go on asking nor offer to act on it.
  const gone = Object.assign(document.createElement("h1"), { textContent: "This has been deleted." });
  document.getElementById("main").replaceChildren(gone);
});
// The first poll comes early, but a page that polls rarely need not be loaded twice at once.
addEventListener("load", () => setTimeout(poll, Math.max(500, (document.querySelector("[data-poll]")?.dataset.poll ?? 0) / 4)));
