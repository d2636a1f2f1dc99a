// Shows a chart's values under the pointer. A drag zooms in, and a click on a search's chart seeks.

import { main, refresh, setAddress } from "./live.js";
import { showGeneration } from "./playback.js";

const [readout, band] = ["readout", "band"].map((id) => document.getElementById(id));
const LEAST_DRAG = 8;
let drag;

// The inverse of `Axis.place`.
function valueAt(plot, clientX) {
  const { left, width } = plot.getBoundingClientRect();
  const [low, high, isLog, shift] = JSON.parse(plot.dataset.axis);
  const scaled = low + (high - low) * Math.min(Math.max((clientX - left) / width, 0), 1);
  return isLog ? 10 ** scaled - shift : scaled;
}

function nearestPoint({ dataset }, x) {
  const xs = dataset.xs.split(" ").map(Number);
  const at = xs.reduce((best, each, place) => (Math.abs(each - x) < Math.abs(xs[best] - x) ? place : best), 0);
  const y = dataset.ys.split(" ")[at];
  return { x: xs[at].toLocaleString("en"), y: y && Number.isFinite(Number(y)) ? y : "–" };
}

function row(text, className = "") {
  return Object.assign(document.createElement("div"), { textContent: text, className });
}

function point({ target, clientX }) {
  const plot = drag?.plot ?? target.closest?.(".plot[data-axis]");
  readout.hidden = band.hidden = !plot;
  if (!plot) return;
  const paths = [...plot.querySelectorAll("path")].reverse();
  const points = paths.map((path) => nearestPoint(path, valueAt(plot, clientX)));
  const isShared = points.every(({ x }) => x === points[0].x);
  readout.replaceChildren(
    row(`${plot.dataset.label} ${isShared ? points[0]?.x : ""}`),
    ...paths.map(({ dataset, classList }, place) => {
      const { x, y } = points[place];
      return row(`${dataset.name}: ${y}${isShared ? "" : ` at ${x}`}`, classList[0]);
    }),
  );
  const { top, height } = plot.getBoundingClientRect();
  const [from, to] = [clientX, drag?.from ?? clientX].sort((a, b) => a - b);
  band.style.cssText = `left: ${from}px; width: ${to - from + 1}px; top: ${top}px; height: ${height}px`;
  const left = clientX + readout.offsetWidth + 30 < innerWidth ? clientX + 12 : clientX - readout.offsetWidth - 12;
  readout.style.cssText = `left: ${Math.max(left, 0)}px; top: ${top}px`;
}

main.addEventListener("pointerdown", (event) => {
  const plot = event.target.closest(".plot[data-axis]");
  drag = plot && event.button === 0 ? { plot, from: event.clientX } : null;
  point(event);
});

addEventListener("pointermove", point);

addEventListener("pointerup", ({ clientX }) => {
  if (!drag) return;
  const { plot, from } = drag;
  drag = null;
  readout.hidden = band.hidden = Math.abs(clientX - from) >= LEAST_DRAG;
  const ends = [from, clientX].map((each) => valueAt(plot, each)).sort((a, b) => a - b);
  if (band.hidden) {
    const whole = [Math.floor(ends[0]), Math.ceil(ends[1])];
    setAddress({ [plot.dataset.zooms]: [plot.dataset.zooms === "steps" ? ends.map((end) => end.toFixed(3)) : whole] });
    refresh(true);
  } else if (plot.closest(".seek")) {
    showGeneration(Math.round(ends[0]));
  }
});

for (const name of ["pointercancel", "scroll"]) {
  addEventListener(name, () => {
    drag = null;
    readout.hidden = band.hidden = true;
  });
}
