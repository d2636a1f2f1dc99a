// Keeps a page true to its address. Controls only change the address; the page is then fetched again,
// and what differs is changed in place, so that focus and scrolling stay.

const main = document.querySelector("main");
const notice = document.querySelector("#notice");
// After work that took a time t, a running search is left alone for this many t.
const REST = 25;
// These are set here, and not by the page that is fetched.
const KEPT = ["open", "aria-busy", "width", "height"];
let timer, playing, playerTimer;

function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && !KEPT.includes(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) === value) continue;
    old.setAttribute(name, value);
    if (old.type === "range" && !old.matches(":active")) old.value = fresh.getAttribute("value");
  }
  if (!fresh.dataset?.part) morphChildren(old, fresh);
}

function morphChildren(old, fresh) {
  let place = old.firstChild;
  for (const child of [...fresh.childNodes]) {
    const twin = child.id ? [...old.children].find((each) => each.id === child.id) : !place?.id && place;
    if (twin && twin.nodeName === child.nodeName) {
      if (twin === place) place = place.nextSibling;
      else old.insertBefore(twin, place);
      morph(twin, child);
    } else {
      old.insertBefore(child, place);
    }
  }
  while (place) {
    const gone = place;
    place = place.nextSibling;
    gone.remove();
  }
}

function tell(text) {
  notice.hidden = !text;
  if (notice.textContent !== text) notice.textContent = text;
}

// Returns the page at an address, or nothing if it cannot be had just now.
async function fetched(address) {
  try {
    const response = await fetch(address);
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    const isAway = [401, 503].includes(response.status);
    tell(isAway ? page.querySelector(".reason").textContent : "");
    return isAway ? null : page;
  } catch {
    tell("Disconnected: the dashboard is not answering. This page will go on when it returns.");
  }
}

// A slow part has an address of its own, and is fetched again when that or its key changes.
async function load(part, isUrgent) {
  const wanted = () => part.dataset.part + part.dataset.key;
  if (part.ariaBusy || part.shown === wanted() || (!isUrgent && Date.now() < part.restsUntil)) return;
  const [key, start] = [wanted(), Date.now()];
  part.ariaBusy = "true";
  const page = await fetched(part.dataset.part);
  part.ariaBusy = null;
  if (!page) return;
  // The first time includes compiling, and says nothing of the next.
  part.restsUntil = Date.now() + (part.shown ? Math.min(REST * (Date.now() - start), 60000) : 0);
  part.shown = key;
  morphChildren(part, page.body);
  await loadParts(isUrgent);
}

function loadParts(isUrgent) {
  return Promise.all([...main.querySelectorAll("[data-part]")].map((part) => load(part, isUrgent)));
}

async function refresh(isUrgent) {
  const [address, start] = [location.href, Date.now()];
  const follows = isUrgent || main.dataset.pace;
  const page = (isUrgent || !document.hidden) && (await fetched(follows ? address : "/status"));
  if (page && follows && address === location.href) {
    document.title = page.title;
    morph(main, page.querySelector("main"));
    showPlaying();
  }
  clearTimeout(timer);
  const isRunning = main.dataset.pace === "fast";
  const rest = page ? Math.min(REST * (Date.now() - start), 10000) : 0;
  timer = setTimeout(refresh, Math.max(isRunning || !page ? 1000 : 3000, rest));
  await loadParts(isUrgent || !isRunning);
}

function setAddress(changes) {
  const address = new URL(location);
  for (const [name, values] of Object.entries(changes)) {
    address.searchParams.delete(name);
    for (const value of values) if (value !== "") address.searchParams.append(name, value);
  }
  history.replaceState(null, "", address);
}

const slider = () => main.querySelector("#generation");

// At the slider's end the page follows the search.
function showGeneration(index) {
  setAddress({ generation: index < Number(slider()?.max) ? [index] : [] });
  return refresh(true);
}

function showPlaying() {
  const button = main.querySelector("#play");
  if (button) button.textContent = playing ? "Pause" : "Play back";
}

function stop() {
  playing = null;
  clearTimeout(playerTimer);
  showPlaying();
}

// The first generations change most, so they stay longest, and a young search is waited for.
async function play(index, turn = (playing = Symbol())) {
  const shown = Date.now();
  setAddress({ generation: [index] });
  await refresh(true);
  if (playing !== turn) return;
  const last = Number(slider()?.max ?? 0);
  if (index >= last && (index > 20 || main.dataset.pace !== "fast")) {
    stop();
    return showGeneration(Infinity);
  }
  const next = Math.min(index + 1 + Math.floor(index / 100) * 2, last);
  // Safari lets an address change ten times a second.
  const stay = Math.max(120, 4000 / (index + 4)) - (Date.now() - shown);
  playerTimer = setTimeout(play, stay, next, turn);
}

// A field takes what the server reads from a file, and any fault shows beside it.
async function fill(field, file) {
  const body = new FormData(field.form);
  body.append("file", file);
  const response = await fetch(`/parts/read/${field.name}`, { method: "POST", body });
  const text = await response.text();
  if (response.ok) {
    const { value, note } = JSON.parse(text);
    field.value = value;
    field.form.elements[`note:${field.name}`].value = note;
    field.dispatchEvent(new Event("input", { bubbles: true }));
  } else {
    const page = new DOMParser().parseFromString(text, "text/html");
    document.getElementById(`${field.id}-fault`).textContent = page.body.textContent;
  }
}

// A field has one line, so the rows of a pasted table are read as a file's.
main.addEventListener("paste", (event) => {
  const text = event.clipboardData.getData("text");
  if (!event.target.matches(":has(+ [data-fills])") || !/^\s*[^\s[{].*[\r\n]+\s*\S/.test(text)) return;
  event.preventDefault();
  fill(event.target, new File([text], "pasted.csv"));
});

let typing;
main.addEventListener("input", ({ target, isTrusted }) => {
  // A note on a file no longer holds once its field is edited by hand.
  const note = target.form?.elements[`note:${target.name}`];
  if (note && isTrusted) note.value = "";
  if (target.dataset.fills) {
    return fill(document.getElementById(target.dataset.fills), target.files[0]).finally(() => (target.value = ""));
  }
  if (!target.form?.matches("[data-live]")) return;
  clearTimeout(typing);
  if (target === slider()) {
    stop();
    typing = setTimeout(showGeneration, 60, target.valueAsNumber);
    return;
  }
  const given = new FormData(target.form);
  const names = [...target.form.elements].map((each) => each.name).filter(Boolean);
  typing = setTimeout(() => {
    setAddress({ page: [], ...Object.fromEntries(names.map((name) => [name, given.getAll(name)])) });
    refresh(true);
  }, target.matches("select, [type=checkbox]") ? 0 : 200);
});

main.addEventListener("submit", (event) => {
  if (event.target.method === "get") event.preventDefault();
});

main.addEventListener("click", async (event) => {
  const button = event.target.closest("button");
  const plot = event.target.closest(".seek .plot");
  if (plot) {
    const { left, width } = plot.getBoundingClientRect();
    stop();
    showGeneration(Math.max(0, Math.round(((event.clientX - left) / width) * slider().max)));
  } else if (button?.id === "play") {
    if (playing) stop();
    else play(slider().value === slider().max ? 0 : slider().valueAsNumber);
  } else if (button?.dataset.opens) {
    document.getElementById(button.dataset.opens).showModal();
  } else if (button?.dataset.copies) {
    const code = document.getElementById(button.dataset.copies);
    getSelection().selectAllChildren(code);
    await navigator.clipboard?.writeText(code.textContent);
  }
});

// A frame is as tall as its page.
main.addEventListener("load", ({ target }) => {
  const root = target.contentDocument?.documentElement;
  if (root) new ResizeObserver(() => (target.height = root.offsetHeight + 1)).observe(root);
}, true);
document.addEventListener("visibilitychange", () => refresh());

const playsAtOnce = new URL(location).searchParams.has("play");
setAddress({ token: [], play: [] });
main.querySelector("[aria-invalid=true]")?.focus();
if (playsAtOnce) play(0);
else loadParts(true);
timer = setTimeout(refresh, 1000);
