
const endOf = (node) => node.started + node.duration;
const endedWorker = (node) => node.word === "CRASH" || node.word === "TIMEOUT";

function workersOf(nodes) {
  const workers = new Map();
  for (const node of nodes) {
    if (!node.ran || !node.leaf) continue;
    const key = node.worker ?? "main";
    if (!workers.has(key)) workers.set(key, { name: key, spans: [], end: 0 });
    const worker = workers.get(key);
    worker.spans.push(node);
    worker.end = Math.max(worker.end, endOf(node));
  }
  for (const worker of workers.values()) {
    worker.spans.sort((one, other) => one.started - other.started);
    worker.start = worker.spans[0].started;
  }
  return [...workers.values()].sort((one, other) => one.start - other.start);
}

// A worker that replaces another goes on in its lane, so a thousand crashes still fit on a screen.
function lanesOf(workers, processes) {
  const lanes = [];
  for (const worker of workers) {
    const free = lanes.filter((lane) => lane.at(-1).end <= worker.start);
    const afterCrash = free.find((lane) => endedWorker(lane.at(-1).spans.at(-1)));
    const lane = afterCrash ?? (lanes.length >= processes ? free[0] : undefined);
    if (lane) lane.push(worker);
    else lanes.push([worker]);
  }
  return lanes;
}

function busyTime(spans) {
  let [busy, reached] = [0, 0];
  for (const span of spans) {
    busy += Math.max(0, endOf(span) - Math.max(reached, span.started));
    reached = Math.max(reached, endOf(span));
  }
  return busy;
}

class Timeline {
  constructor(nodes, run, onSelect) {
    const workers = workersOf(nodes);
    this.whole = workers.reduce((end, worker) => Math.max(end, worker.end), run.duration) || 1;
    this.onSelect = onSelect;
    this.lanes = lanesOf(workers, run.processes).map((lane) => this.addLane(lane));
    byId("timeline").hidden = !workers.length;
    byId("unzoom").addEventListener("click", () => this.zoom(0, this.whole));
    [this.from, this.to] = [0, this.whole];
    new ResizeObserver(() => this.draw()).observe(byId("lanes"));
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.draw());
  }

  addLane(workers) {
    const spans = workers.flatMap((worker) => worker.spans);
    const restarts = workers.slice(1).map((worker) => worker.start);
    const lane = { spans, restarts, canvas: element("canvas", "") };
    const names = workers.slice(0, 50).map((worker) => worker.name).join(", ");
    const label = element("span", "workers", `worker${restarts.length ? "s" : ""} ${names}`);
    const idle = `${Math.round(100 * Math.max(0, 1 - busyTime(spans) / this.whole))}% idle`;
    const use = element("span", "use", restarts.length ? `${idle}, ${plural(restarts.length, "restart")}` : idle);
    for (const part of [label, use]) part.title = part.textContent;
    byId("lanes").append(element("div", "lane", label, lane.canvas, use));
    this.listen(lane);
    return lane;
  }

  listen(lane) {
    const { canvas } = lane;
    const tip = byId("tip");
    const timeAt = (x) => this.from + Math.min(1, Math.max(0, x / canvas.clientWidth)) * (this.to - this.from);
    let pressedAt = null;
    canvas.addEventListener("pointerdown", (event) => {
      pressedAt = event.offsetX;
      canvas.setPointerCapture(event.pointerId);
    });
    canvas.addEventListener("pointermove", (event) => {
      if (pressedAt !== null) {
        this.drawLane(lane, [pressedAt, event.offsetX]);
        return;
      }
      const node = this.spanAt(lane, timeAt(event.offsetX));
      tip.textContent = node ? `${node.word} ${node.id} (${seconds(node.duration)})` : "idle";
      tip.hidden = false;
      tip.style.left = `${Math.max(0, Math.min(event.clientX, innerWidth - tip.offsetWidth - 8))}px`;
      tip.style.top = `${event.clientY + 16}px`;
    });
    canvas.addEventListener("pointerup", (event) => {
      if (pressedAt === null) return;
      const times = [timeAt(pressedAt), timeAt(event.offsetX)];
      const dragged = Math.abs(event.offsetX - pressedAt) > 4;
      pressedAt = null;
      const node = this.spanAt(lane, times[1]);
      if (dragged) this.zoom(Math.min(...times), Math.max(...times));
      else if (node) this.onSelect(node);
    });
    canvas.addEventListener("pointerleave", () => {
      tip.hidden = true;
      pressedAt = null;
    });
  }

  // A failure wins over the passes that share its pixels, as it does in the drawing.
  spanAt(lane, time) {
    const slack = (2 * (this.to - this.from)) / lane.canvas.clientWidth;
    const near = lane.spans.filter((span) => span.started - slack <= time && time <= endOf(span) + slack);
    const exact = near.findLast((span) => span.started <= time && time <= endOf(span));
    return near.find((span) => span.word !== "PASS") ?? exact ?? near[0];
  }

  zoom(from, to) {
    [this.from, this.to] = [from, Math.max(to, from + 1e-5)];
    byId("unzoom").hidden = from === 0 && to === this.whole;
    this.draw();
  }

  mark(node) {
    this.selected = node;
    this.draw();
  }

  draw() {
    for (const lane of this.lanes) this.drawLane(lane);
    const step = (this.to - this.from) / 4;
    const digits = Math.min(6, Math.max(0, 1 - Math.floor(Math.log10(step))));
    const tick = (index) => element("span", "", `${(this.from + index * step).toFixed(digits)} s`);
    byId("axis").replaceChildren(...[0, 1, 2, 3, 4].map(tick));
  }

  drawLane({ canvas, spans, restarts }, dragged) {
    const [width, height] = [canvas.clientWidth, canvas.clientHeight];
    [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    const style = getComputedStyle(canvas);
    const color = (name) => style.getPropertyValue(`--${name}`) || style.getPropertyValue("--other");
    const xOf = (time) => ((time - this.from) / (this.to - this.from)) * width;
    const bars = (name, wanted, thinnest) => {
      pen.fillStyle = color(name);
      let paintedTo = -Infinity;
      for (const span of spans) {
        if (span.started > this.to || endOf(span) < this.from || !wanted(span)) continue;
        const [left, right] = [Math.max(0, xOf(span.started)), Math.min(width, xOf(endOf(span)))];
        if (right < paintedTo) continue;
        const length = Math.max(thinnest, right - left - (right - left > 4 ? 1 : 0));
        pen.fillRect(left, 5, length, height - 7);
        paintedTo = left + length - 0.5;
      }
    };
    bars("passed", (span) => span.word === "PASS" && span.counted, 1.5);
    bars("hook", (span) => span.word === "PASS" && !span.counted, 1.5);
    for (const name of ["skipped", "aborted", "flaky", "failed", "crashed"]) {
      bars(name, (span) => span.word !== "PASS" && colorOf(span) === name, 3);
    }
    pen.fillStyle = pen.strokeStyle = color("text");
    for (const x of restarts.map(xOf)) pen.fill(new Path2D(`M${x - 4} 0h8l-4 7z`));
    if (spans.includes(this.selected)) {
      const left = xOf(this.selected.started);
      pen.strokeRect(left - 1, 4, Math.max(3, xOf(endOf(this.selected)) - left) + 1, height - 5);
    }
    pen.globalAlpha = 0.25;
    if (dragged) pen.fillRect(dragged[0], 0, dragged[1] - dragged[0], height);
  }
}
