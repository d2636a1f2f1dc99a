// The buttons that change something, and the downloads. If one fails, the page stays and says why.

import { main, refresh, tell } from "./live.js";
import { succeeded } from "./server.js";

// An action lasts this long at least, so that a double click's second half finds it under way.
const DOUBLE_CLICK_MS = 500;
const newMark = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
let isActing = false, mark = newMark();

async function attempt(control, work) {
  if (control.ariaBusy) return;
  const name = control.textContent.trim();
  control.ariaBusy = "true";
  tell("", "refusal");
  try {
    await work();
  } catch ({ message }) {
    control.closest("dialog")?.close();
    // A form says beside its fields what is wrong with them.
    if (control.closest(".composer")) await refresh(true);
    const fault = main.querySelector("[data-focuses]");
    if (fault) fault.click();
    else tell(`"${name}" did not work. ${message}`, "refusal");
  }
  control.ariaBusy = null;
}

async function send(form) {
  const pause = new Promise((resolve) => setTimeout(resolve, DOUBLE_CLICK_MS));
  await form.reading;
  const body = new URLSearchParams([...new FormData(form), ["once", mark]]);
  const [response] = await Promise.all([succeeded(form.action, { method: "POST", body }), pause]);
  if (!response.redirected) return void refresh(true);
  mark = newMark();
  location.assign(response.url);
  // The browser may come back to this very page.
  await new Promise((resolve) => addEventListener("pageshow", resolve, { once: true }));
}

async function download(link) {
  const response = await succeeded(link.href);
  const [, name] = response.headers.get("Content-Disposition").match(/filename="?([^";]*)/);
  const href = URL.createObjectURL(await response.blob());
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(URL.revokeObjectURL, 60000, href);
}

main.addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.method !== "dialog") event.preventDefault();
  if (form.method !== "post" || isActing) return;
  isActing = true;
  await attempt(form.querySelector("button:not([type=button])"), () => send(form));
  isActing = false;
});

main.addEventListener("click", async (event) => {
  const link = event.target.closest("a[download]:not([href^='data:'])");
  const { opens, copies } = event.target.closest("button")?.dataset ?? {};
  if (link) {
    event.preventDefault();
    if (event.detail < 2) attempt(link, () => download(link));
  } else if (opens) {
    document.getElementById(opens).showModal();
  } else if (copies) {
    const code = document.getElementById(copies);
    getSelection().selectAllChildren(code);
    await navigator.clipboard?.writeText(code.textContent);
  }
});

document.querySelector("#refusal button").addEventListener("click", () => tell("", "refusal"));
