// Upload files as soon as they are chosen, or dropped anywhere on the page.
"use strict";

const drop = document.getElementById("drop");
const chooser = drop.querySelector("[type=file]");
const sending = drop.querySelector("progress");

chooser.addEventListener("change", () => chooser.files.length && drop.requestSubmit());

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
  } else if (event.dataTransfer.files.length) {
    chooser.files = event.dataTransfer.files;
    drop.requestSubmit();
  }
});

// A chat without timestamps is dated by its file's time, which an upload alone does not carry.
drop.addEventListener("htmx:configRequest", ({ detail: { formData } }) => {
  for (const file of formData.getAll("files")) formData.append("modified", new Date(file.lastModified).toJSON());
  formData.set("zone", Intl.DateTimeFormat().resolvedOptions().timeZone ?? "");
});
drop.addEventListener("htmx:beforeSend", () => {
  sending.hidden = false;
  // Clear the choice, so that choosing the same file again counts as a change.
  chooser.value = "";
});
drop.addEventListener("htmx:xhr:progress", ({ detail }) => {
  if (detail.loaded < detail.total) sending.value = (100 * detail.loaded) / detail.total;
  else sending.removeAttribute("value");
});
drop.addEventListener("htmx:afterRequest", () => (sending.hidden = true));
