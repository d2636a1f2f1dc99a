// Keeps a page true to its address. Controls only change the address, and the page is then fetched again.

import { morph, morphChildren } from "./morph.js";
import { pageOf, request } from "./server.js";

export const main = document.querySelector("main");
// It changes at once with each key, and the browser's own follows.
export const address = new URL(location);
// After work that took a time t, a running search is left alone for this many t.
const REST = 25;
// Proxies refuse long addresses, so a longer form stands behind a "#", and is posted.
const MAX_QUERY = 2000;
// Stopping work costs its worker a new start, so what is no longer wanted may run for this long.
const PATIENCE_MS = 4000;
// The abort controller, the start and the key of each part that is being fetched.
const loading = new Map();
let timer, typing, fetching, shown, turn = 0;

if (address.hash.includes("=")) address.search = address.hash.slice(1);
address.hash = "";

export function tell(text, id) {
  const banner = document.getElementById(id);
  banner.hidden = !text;
  if (banner.firstChild.textContent !== text) banner.firstChild.textContent = text;
}

// Returns the page at an address, or nothing if it cannot be had just now.
async function fetched(source, options) {
  try {
    const response = await request(source, options);
    const page = Object.assign(await pageOf(response), { status: response.status });
    if (page.status === 503) throw new Error(page.querySelector(".reason").textContent);
    tell("", "notice");
    return page;
  } catch ({ message }) {
    if (!options?.signal?.aborted) tell(message, "notice");
  }
}

function fetchedPage(isQuick) {
  const headers = isQuick ? { "Evowalk-Quick": "yes" } : {};
  const isLong = address.pathname === "/new" && address.search.length > MAX_QUERY;
  const wanted = isLong ? address.href.replace("?", "#") : address.href;
  if (location.href !== wanted && wanted.length < 1e6) history.replaceState(history.state, "", wanted);
  if (!isLong) return fetched(address.href, { headers });
  return fetched("/new?draft", { headers, method: "POST", body: address.searchParams });
}

function showPart(part, page, { part: source, key }) {
  // One that was refused for now is asked for again.
  if (page.status !== 429) part.shown = { source, key };
  morphChildren(part, page.body);
}

const isSlow = (part) => part.matches(".slow");

// A part has an address of its own, and is fetched again when its key changes.
async function load(part) {
  const [wanted, start, controller] = [{ ...part.dataset }, Date.now(), new AbortController()];
  const rests = main.dataset.pace === "fast" && !isSlow(part) && part.shown?.source === wanted.part && start < part.restsUntil;
  if (loading.has(part) || rests) return;
  if (part.shown?.key === wanted.key) return void (part.ariaBusy = null);
  part.ariaBusy = "true";
  if (isSlow(part) && document.body.matches(".playing")) return;
  loading.set(part, { controller, start, key: wanted.key });
  const page = await fetched(wanted.part, { signal: controller.signal });
  loading.delete(part);
  part.ariaBusy = null;
  delete part.dataset.seconds;
  if (!page) return controller.signal.aborted && part.isConnected ? load(part) : undefined;
  // The first time includes compiling, and says nothing of the next.
  part.restsUntil = Date.now() + (part.shown ? Math.min(REST * (Date.now() - start), 60000) : 0);
  showPart(part, page, wanted);
  if (page.status !== 429) await loadParts();
}

function loadParts() {
  for (const [part, { controller }] of loading) if (!part.isConnected) controller.abort();
  const parts = [...main.querySelectorAll("[data-part]")];
  const quick = parts.filter((part) => !isSlow(part)).map(load);
  // What the person waits for has the processor first.
  const isWaiting = [...loading.keys()].some((part) => !isSlow(part));
  for (const part of parts.filter(isSlow)) {
    if (!isWaiting) load(part);
    else if (part.shown?.key !== part.dataset.key) part.ariaBusy = "true";
  }
  return Promise.all(quick);
}

// A search that goes on by itself changes its headline and its best together.
async function fetchBestAhead(fresh) {
  const [part, next] = [main.querySelector("#best"), fresh.querySelector("#best")?.dataset];
  const page = part?.shown && next && next.key !== part.shown.key && (await fetched(next.part));
  return page ? () => showPart(part, page, next) : undefined;
}

// An urgent refresh answers the person. A quick one leaves out the server's check of a form, which follows.
export async function refresh(isUrgent, isQuick) {
  const ownTurn = ++turn;
  clearTimeout(timer);
  if (!isQuick) await fetching;
  if (ownTurn !== turn) return;
  const [asked, start] = [address.href, Date.now()];
  const follows = isUrgent || main.dataset.pace || shown !== asked;
  const page = (isUrgent || !document.hidden) && (await (fetching = follows ? fetchedPage(isQuick) : fetched("/status")));
  const fresh = page && follows && page.querySelector("main");
  const showBest = fresh && !isUrgent ? await fetchBestAhead(fresh) : undefined;
  if (ownTurn !== turn) return;
  if (fresh && asked === address.href) {
    shown = isQuick ? undefined : asked;
    document.title = page.title;
    morph(main, fresh);
    if (isUrgent) for (const [part, work] of loading) work.isOutdated = work.key !== part.dataset.key;
    showBest?.();
  }
  const isRunning = main.dataset.pace === "fast";
  const rest = page && main.dataset.pace ? Math.min(REST * (Date.now() - start), 10000) : 0;
  timer = setTimeout(refresh, Math.max(isRunning || shown !== asked || !page ? 1000 : 3000, rest));
  await loadParts();
}

// `changes` has a list of values for each parameter.
export function setAddress(changes) {
  for (const [name, values] of Object.entries(changes)) {
    address.searchParams.delete(name);
    for (const value of values) if (value !== "") address.searchParams.append(name, value);
  }
}

export function refreshSoon(milliseconds, isQuick) {
  clearTimeout(typing);
  typing = setTimeout(refresh, milliseconds, true, isQuick);
}

export function readForm(form) {
  const given = new FormData(form);
  const names = [...form.elements].map((each) => each.name).filter(Boolean);
  if (form.method === "post") address.pathname = form.getAttribute("action");
  setAddress({ page: [], ...Object.fromEntries(names.map((name) => [name, given.getAll(name)])) });
}

main.addEventListener("input", ({ target }) => {
  if (!target.name || !target.form?.matches("[data-live]")) return;
  for (const name of target.dataset.clears?.split(" ") ?? []) target.form.elements[name].value = "";
  readForm(target.form);
  refreshSoon(target.matches("select, [type=checkbox]") ? 0 : 200, target.matches(".kind select"));
});

main.addEventListener("click", (event) => {
  const link = event.target.closest("a");
  const { takes, sets } = link?.dataset ?? {};
  // A link that was drawn before the last tick still takes it along.
  if (takes) link.search = new URLSearchParams([...new FormData(link.closest("form"))].filter(([name]) => name === takes));
  if (!sets || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  for (const name of sets.split(" ")) {
    setAddress({ [name]: new URL(link.href).searchParams.getAll(name) });
    // At once, or else the next key would bring back what was undone.
    const field = document.getElementById("try")?.elements[name];
    if (field) field.value = address.searchParams.get(name) ?? "";
  }
  refresh(true);
});

setInterval(() => {
  for (const [part, { start, controller, isOutdated }] of loading) {
    (part.querySelector(":scope > .loading") ?? part).setAttribute("data-seconds", Math.round((Date.now() - start) / 1000));
    if (isOutdated && Date.now() - start > PATIENCE_MS) controller.abort();
  }
}, 1000);

// A frame is as tall as its page.
main.addEventListener("load", ({ target }) => {
  const root = target.contentDocument?.documentElement;
  if (root) new ResizeObserver(() => (target.height = root.offsetHeight + 1)).observe(root);
}, true);

export async function open() {
  document.addEventListener("visibilitychange", () => refresh());
  // The browser would restore the scrolling before the page has its content.
  history.scrollRestoration = "manual";
  const top = history.state;
  document.addEventListener("scrollend", () => history.replaceState(scrollY, ""));
  await refresh(true, true);
  if (top && !scrollY) scrollTo(0, top);
}
