// Fills the form's fields from lists, files and pasted tables.

import { main, readForm, refreshSoon } from "./live.js";
import { succeeded } from "./server.js";

// The file that each field was last filled from, to be read again under other options.
const files = new WeakMap();

function setField(field, { value = field.value, note = "", refusal = "" }) {
  if (field.value !== value) field.value = value;
  field.form.elements[`note:${field.name}`].value = note;
  field.form.elements[`refusal:${field.name}`].value = refusal;
  readForm(field.form);
}

// Until a file has been read, its field holds a refusal, so that no other search can start in its place.
function fill(field, file, delay = 0) {
  const reading = Symbol();
  files.set(field, { file, reading });
  setField(field, { value: file.name, refusal: "This is still being read. If that lasts, give it again." });
  field.form.reading = (async () => {
    await new Promise((resolve) => setTimeout(resolve, delay));
    if (files.get(field)?.reading !== reading) return;
    const body = new FormData(field.form);
    body.append("file", file);
    const outcome = await succeeded(`/parts/read/${field.name}`, { method: "POST", body })
      .then((response) => response.json())
      .catch(({ message }) => ({ refusal: message }));
    if (files.get(field)?.reading !== reading) return;
    setField(field, outcome);
    refreshSoon(0);
  })();
}

// A field has one line, so the rows of a pasted table are read as a file's.
main.addEventListener("paste", (event) => {
  const text = event.clipboardData.getData("text");
  if (!event.target.dataset.takesFiles || !/^\s*[^\s[{].*[\r\n]+\s*\S/.test(text)) return;
  event.preventDefault();
  fill(event.target, new File([text], "pasted.csv"));
});

// This runs before the form is read.
main.addEventListener("input", ({ target }) => {
  const field = document.getElementById(target.dataset.fills);
  if (target.dataset.takesFiles) {
    files.delete(target);
    setField(target, {});
  } else if (field && target.type === "file") {
    fill(field, target.files[0]);
    target.value = "";
  } else if (field && target.matches("select")) {
    [field.value, target.value] = [target.value, ""];
    field.dispatchEvent(new Event("input", { bubbles: true }));
  } else if (files.has(field)) {
    fill(field, files.get(field).file, 400);
  } else if (field) {
    setField(field, { refusal: "Paste or choose the file again, to read it with these options." });
  }
}, true);

main.addEventListener("click", ({ target }) => {
  const field = document.getElementById(target.dataset.focuses);
  field?.closest("details")?.setAttribute("open", "");
  field?.focus();
  field?.scrollIntoView({ block: "center" });
});
