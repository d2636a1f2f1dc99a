// The slider of a search's generations, and the button that plays them back.

import { main, refresh, refreshSoon, setAddress } from "./live.js";

const slider = () => main.querySelector("#generation");
let playing, timer;

function setPlaying(turn) {
  playing = turn;
  clearTimeout(timer);
  document.body.classList.toggle("playing", Boolean(turn));
  return turn;
}

// At the slider's end the page follows the search.
export function showGeneration(index) {
  setPlaying(null);
  setAddress({ generation: index < Number(slider()?.max) ? [index] : [] });
  refreshSoon(60);
}

// The first generations change most, so they stay longest, and a young search is waited for.
export async function play(index, turn = setPlaying(Symbol())) {
  const start = Date.now();
  setAddress({ generation: [index] });
  await refresh(true);
  if (playing !== turn) return;
  const last = Number(slider()?.max ?? 0);
  if (index >= last && (index > 20 || main.dataset.pace !== "fast")) return showGeneration(Infinity);
  const next = Math.min(index + 1 + Math.floor(index / 100) * 2, last);
  // Safari lets an address change ten times a second.
  timer = setTimeout(play, Math.max(120, 4000 / (index + 4)) - (Date.now() - start), next, turn);
}

main.addEventListener("input", ({ target }) => {
  if (target === slider()) showGeneration(target.valueAsNumber);
});

main.addEventListener("click", ({ target }) => {
  if (!target.closest("#play")) return;
  if (playing) setPlaying(null);
  else play(slider().value === slider().max ? 0 : slider().valueAsNumber);
});
