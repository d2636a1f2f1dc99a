// Lesions a neuron or cuts a connection, by writing it in its field of the form "Try it".

import { main, readForm, refresh } from "./live.js";

const STEPS = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 };

// The field, and not the picture, says what is off: a click may come before the last one's answer.
function toggle({ dataset }) {
  const field = document.getElementById(dataset.toggles);
  const item = JSON.parse(dataset.item);
  const listed = (text) => {
    const numbers = (text.match(/\d+/g) ?? []).map(Number);
    return Array.isArray(item) ? numbers.flatMap((from, at) => (at % 2 ? [] : [numbers.slice(at, at + 2)])) : numbers;
  };
  const written = (items) => JSON.stringify(items).replaceAll(",", ", ");
  const items = listed(field.value || field.placeholder);
  const others = items.filter((each) => String(each) !== String(item));
  const text = written(others.length < items.length ? others : [...items, item]);
  field.value = text === written(listed(field.placeholder)) ? "" : text;
  readForm(field.form);
  refresh(true);
}

main.addEventListener("click", ({ target, detail }) => {
  const part = target.closest("[data-toggles]");
  if (part && detail < 2) toggle(part);
});

main.addEventListener("keydown", (event) => {
  const part = event.target.closest("[data-toggles]");
  const step = STEPS[event.key];
  if (!part || event.altKey || !(step || [" ", "Enter"].includes(event.key))) return;
  event.preventDefault();
  if (!step) return void (event.repeat || toggle(part));
  const family = [...main.querySelectorAll(`[data-from="${part.dataset.from}"]`)];
  family.sort((a, b) => a.id.localeCompare(b.id, "en", { numeric: true }));
  family.at((family.indexOf(part) + step) % family.length).focus();
});
