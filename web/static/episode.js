// Plays the episode on the page: draws the walker or the task's frames, moves the cursor over its charts, and lights its neurons.

const [WIDTH, HEIGHT, GROUND, LEG, HIP] = [640, 300, 250, 135, 300];
let isPaused = matchMedia("(prefers-reduced-motion: reduce)").matches;
let text, episode, row = 0, frames = 0;

function drawWalker(canvas, { walk, leg }, at) {
  const pixels = Math.round(canvas.clientWidth * devicePixelRatio);
  const scale = pixels / WIDTH;
  if (canvas.width !== pixels) [canvas.width, canvas.height] = [pixels, HEIGHT * scale];
  const pen = canvas.getContext("2d", { alpha: false });
  const styles = getComputedStyle(canvas);
  const use = (name) => (pen.fillStyle = pen.strokeStyle = styles.getPropertyValue(`--${name}`));
  const line = (width, ...points) => {
    pen.lineWidth = width;
    pen.beginPath();
    for (const point of points) pen.lineTo(...point);
    pen.stroke();
  };
  const oval = (x, y, across, up = across) => {
    pen.beginPath();
    pen.ellipse(x, y, across, up, 0, 0, 7);
    pen.fill();
  };
  pen.setTransform(scale, 0, 0, scale, 0, 0);
  use("sky");
  pen.fillRect(0, 0, WIDTH, HEIGHT);
  pen.lineCap = pen.lineJoin = "round";
  pen.font = "13px system-ui, sans-serif";

  const x = walk.x[at];
  const travelled = (x / leg) * LEG;
  for (const [name, height, speed] of [["far", 75, 0.12], ["near", 36, 0.35]]) {
    use(name);
    pen.beginPath();
    for (let column = 0; column <= WIDTH; column += 8) {
      const turn = (column + travelled * speed) / 90 + height;
      pen.lineTo(column, GROUND - height * (0.7 + 0.3 * Math.sin(turn) + 0.15 * Math.sin(2.3 * turn)));
    }
    pen.lineTo(WIDTH, GROUND);
    pen.lineTo(0, GROUND);
    pen.fill();
  }
  use("ground");
  pen.fillRect(0, GROUND, WIDTH, HEIGHT);
  use("muted");
  pen.textAlign = "center";
  const gap = 10 ** Math.round(Math.log10(leg / 15));
  for (let mark = Math.floor((x - 3 * leg) / gap); mark < (x + 3 * leg) / gap; mark++) {
    const column = HIP + ((mark * gap - x) / leg) * LEG;
    line(1, [column, GROUND + 1], [column, GROUND + (mark % 10 ? 6 : 16)]);
    if (mark % 10 === 0) pen.fillText(Number((mark * gap).toPrecision(9)), column, GROUND + 33);
  }

  // The model has no height for a lifted foot or a fallen body. These shares are for the eye.
  const phase = walk.fallen[at] ? "fall" : walk.foot_down[at] ? "stance" : "swing";
  const height = (walk.hip_height[at] / leg) * LEG;
  const lift = phase === "swing" ? 0.2 : 0;
  const reach = Math.max(-WIDTH, Math.min(WIDTH, ((walk.foot_x[at] - x) / leg) * LEG)) * (1 - lift);
  const hip = [HIP, GROUND - height * (phase === "fall" ? 0.7 : 1)];
  const ankle = [HIP + reach, GROUND - 5 - lift * height];
  const thigh = Math.min(1, (0.45 * LEG) / Math.hypot(reach, ankle[1] - hip[1]));
  pen.save();
  pen.translate(...hip);
  if (phase === "fall") pen.rotate(-0.3 * Math.sign(reach));
  use("hull");
  oval(0, -18, 72, 31);
  use("card");
  oval(46, -22, 9);
  use("ink");
  oval(49, -22, 4.5);
  pen.restore();
  use("muted");
  line(5, hip, ankle);
  use(phase);
  line(14, hip, hip.map((start, axis) => start + (ankle[axis] - start) * thigh));
  line(10, [ankle[0] - 8, ankle[1]], [ankle[0] + 18, ankle[1]]);
  oval(...hip, 12);
  pen.font = "600 16px system-ui, sans-serif";
  pen.textAlign = "right";
  pen.fillText(phase, WIDTH - 16, 28);
  use("card");
  oval(...hip, 4.5);
  use("ink");
  pen.textAlign = "left";
  pen.fillText(`distance ${x.toFixed(1)}`, 16, 28);
}

function pointAt(holder, at) {
  for (const cursor of holder.querySelectorAll(".cursor")) {
    for (const end of ["x1", "x2"]) cursor.setAttribute(end, `${(100 * at) / Math.max(1, episode.rows - 1)}%`);
  }
  for (const disc of holder.querySelectorAll("[data-neuron]")) {
    disc.setAttribute("fill-opacity", episode.outputs[disc.dataset.neuron - 1]?.[at] ?? 0);
  }
}

// Returns the frames of the episode on show: all of them if they have come, and else the first few.
function filmIn(holder) {
  const part = holder.querySelector("#film");
  const isCurrent = part?.shown && part.shown.key === part.dataset.key;
  const source = (isCurrent && part.querySelector("[data-film]")) || holder.querySelector("#screen");
  if (source.filmText !== source.dataset.film) {
    source.film = JSON.parse((source.filmText = source.dataset.film));
    source.film.images = source.film.frames.map((src) => Object.assign(new Image(), { src }));
  }
  return source.film;
}

function drawFilm(canvas, { images, stride, last }, step) {
  const image = step >= last ? images.at(-1) : images[Math.floor(step / stride)];
  if (!image?.naturalWidth) return;
  if (canvas.width !== image.width || canvas.height !== image.height) [canvas.width, canvas.height] = [image.width, image.height];
  canvas.getContext("2d").drawImage(image, 0, 0);
  canvas.hidden = false;
}

function frame() {
  // Drawing takes from the processor that a running search may need, and charts cost the most.
  const isSparing = document.querySelector("main").dataset.pace === "fast";
  const seconds = isPaused ? 0.5 : isSparing ? 1 / 10 : 1 / 30;
  setTimeout(frame, 1000 * seconds);
  const holder = document.querySelector("[data-episode]");
  if (!holder || document.hidden) return;
  const button = holder.querySelector("#animate");
  const label = isPaused ? "Animate" : "Freeze";
  if (button.textContent !== label) button.textContent = label;
  if (text !== holder.dataset.episode) episode = JSON.parse((text = holder.dataset.episode));
  row = (row + (isPaused ? 0 : seconds * episode.rate)) % episode.rows;
  const canvas = holder.querySelector("canvas");
  // The last row stands for the episode's end, which thinning may have skipped.
  const step = row >= episode.rows - 1 ? Infinity : episode.first + Math.floor(row) * episode.stride;
  if (episode.walk) drawWalker(canvas, episode, Math.floor(row));
  else if (canvas) drawFilm(canvas, filmIn(holder), step);
  if (!isSparing || frames++ % 5 === 0) pointAt(holder, Math.floor(row));
}

document.addEventListener("click", ({ target }) => {
  if (target.id === "animate") isPaused = !isPaused;
});
frame();
