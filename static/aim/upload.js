// Upload files as soon as they are chosen, or dropped anywhere on the page.
"use strict";

const drop = document.getElementById("drop");
const chooser = drop.querySelector("[type=file]");
const sending = drop.querySelector("progress");

// The chooser holds only the latest choice, so files wait here while others are being sent.
const waiting = [];
function send(files) {
  waiting.push(...files);
  // Clear the choice, so that choosing the same file again counts as a change.
  chooser.value = "";
  if (waiting.length) drop.requestSubmit();
}
chooser.addEventListener("change", () => send(chooser.files));

document.addEventListener("dragover", (event) => {
  event.preventDefault();
  document.body.classList.add("dragging");
});
document.addEventListener("dragleave", () => document.body.classList.remove("dragging"));
document.addEventListener("drop", (event) => {
  event.preventDefault();
  document.body.classList.remove("dragging");
  const entries = [...event.dataTransfer.items].map((item) => item.webkitGetAsEntry?.());
  if (entries.some((entry) => entry?.isDirectory)) {
    toast("A folder cannot be dropped. Drop its files or a zip of it, or use aim import.", "error");
  } else {
    send(event.dataTransfer.files);
  }
});

drop.addEventListener("htmx:configRequest", ({ detail: { formData } }) => {
  formData.delete("files");
  for (const file of waiting.splice(0)) {
    formData.append("files", file);
    // A chat without timestamps is dated by its file's time, which an upload alone does not carry.
    formData.append("modified", new Date(file.lastModified).toJSON());
  }
  formData.set("zone", Intl.DateTimeFormat().resolvedOptions().timeZone ?? "");
});
drop.addEventListener("htmx:beforeSend", () => Object.assign(sending, { hidden: false, value: 0 }));
drop.addEventListener("htmx:xhr:progress", ({ detail }) => {
  if (detail.loaded < detail.total) sending.value = (100 * detail.loaded) / detail.total;
  else sending.removeAttribute("value");
});
drop.addEventListener("htmx:afterRequest", () => (sending.hidden = true));

// Leaving loses the files that have not reached the server. Those that have are imported anyway.
addEventListener("beforeunload", (event) => {
  if (waiting.length || (!sending.hidden && sending.hasAttribute("value"))) event.preventDefault();
});

// The server keeps each result until it is told that a page in view has shown it.
function reportSeen() {
  if (!document.hidden && document.querySelector("#uploads [name=upload]")) document.getElementById("seen").requestSubmit();
}
document.addEventListener("htmx:load", ({ target }) => target.matches("body, #uploads [hidden]") && reportSeen());
document.addEventListener("visibilitychange", reportSeen);
