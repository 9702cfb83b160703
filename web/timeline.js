// The zoomable timeline: an overview of each GPU, its streams and idle time, and the host's threads.
/* global element, rowsOf, formatTime, colourOf, legend, showTip, hideTip */
/* exported Timeline */

/** @typedef {{name: string, kind: string, top: number, height: number, numbers: number[][]}} Lane */

const LANE_NAMES_WIDTH = 150;
const RULER_HEIGHT = 26;
const OVERVIEW_PARTS = ["busy", "idle: host", "idle: launch", "idle: queued", "idle: unknown"];

/** Blocks become [start, duration, label]; an overview is [start, bin], then each bin's thousandths. @param {Row[]} rows */
function unpackLanes(rows) {
  let top = RULER_HEIGHT;

  return rows.filter((row) => row.blocks).map((row) => {
    /** @type {number[][]} */
    const numbers = row.blocks.slice(0, -1).split(";").map((/** @type {string} */ block) => block.split(",").map(Number));
    const height = row.kind === "overview" ? 44 : 18;

    for (let i = 1; row.kind !== "overview" && i < numbers.length; i++) numbers[i][0] += numbers[i - 1][0];
    top += (row.lane && row.kind === "host" ? 8 : 2) + height;
    return { name: row.lane, kind: row.kind, top: top - height, height, numbers };
  });
}

class Timeline {
  /** @param {number} input */
  constructor(input) {
    const [all, ...windows] = rowsOf("timeline_windows", input);

    this.lanes = unpackLanes(rowsOf("timeline_lanes", input));
    this.labels = rowsOf("timeline_labels", input);
    this.windows = windows;
    this.all = { start: all.start_ns, end: Math.max(all.end_ns, all.start_ns + 1) };
    this.view = this.all;
    this.canvas = Object.assign(element("canvas", "timeline"), { tabIndex: 0, role: "img" });
    this.canvas.ariaLabel = "Timeline. Plus and minus zoom, the arrow keys move, and 0 shows all.";
    this.context = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext("2d"));
    this.status = element("output");
    this.element = element("div", "", this.toolbar(), this.canvas, legend(OVERVIEW_PARTS.map((name) => [name])));
    this.listen();
  }

  toolbar() {
    const button = (/** @type {string} */ text, /** @type {() => void} */ onclick) =>
      Object.assign(element("button", "", text), { onclick });

    return element("div", "toolbar",
      button("Zoom in", () => this.zoom(0.5, 0.5)), button("Zoom out", () => this.zoom(2, 0.5)),
      button("All", () => this.show(this.all.start, this.all.end)),
      ...this.windows.map((each) => button(`Detail: ${each.what}`, () => this.show(each.start_ns, each.end_ns))),
      this.status, element("span", "note", "Drag to move; Ctrl + wheel or double-click to zoom"));
  }

  listen() {
    const { canvas } = this;
    const placeOf = (/** @type {MouseEvent} */ event) => (event.offsetX - LANE_NAMES_WIDTH) / this.width();
    /** @type {Record<string, () => void>} */
    const keys = {
      "+": () => this.zoom(0.5, 0.5), "=": () => this.zoom(0.5, 0.5), "-": () => this.zoom(2, 0.5),
      "ArrowLeft": () => this.move(-0.2), "ArrowRight": () => this.move(0.2), "0": () => this.zoom(Infinity, 0),
    };

    canvas.onkeydown = (event) => {
      if (!Object.hasOwn(keys, event.key) || event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      keys[event.key]();
    };
    canvas.onwheel = (event) => {
      if (!event.ctrlKey && !event.metaKey) return; // the page must still scroll
      event.preventDefault();
      this.zoom(Math.exp(event.deltaY / 200), placeOf(event));
    };
    canvas.ondblclick = (event) => this.zoom(0.25, placeOf(event));
    canvas.onmouseleave = hideTip;
    canvas.onmousemove = (event) => event.buttons ? this.move(-event.movementX / this.width()) : this.point(event, placeOf(event));
    new ResizeObserver(() => this.draw()).observe(this.element);
    matchMedia("(prefers-color-scheme: dark)").onchange = () => this.draw();
    addEventListener("themechange", () => this.draw());
  }

  width() {
    return Math.max(1, this.canvas.clientWidth - LANE_NAMES_WIDTH);
  }

  /** @param {number} start @param {number} end */
  show(start, end) {
    const length = Math.min(Math.max(end - start, 100), this.all.end - this.all.start);

    start = Math.min(Math.max(start, this.all.start), this.all.end - length);
    this.view = { start, end: start + length };
    this.draw();
  }

  /** With some time on both sides. @param {number} start @param {number} end */
  reveal(start, end) {
    this.show(start - (end - start) / 2, end + (end - start) / 2);
    this.canvas.scrollIntoView({ block: "center" });
    this.canvas.focus();
  }

  /** @param {number} factor @param {number} place the share of the width that stays still */
  zoom(factor, place) {
    const length = this.view.end - this.view.start;
    const wanted = Math.min(length * factor, this.all.end - this.all.start);
    const start = this.view.start + place * (length - wanted);

    this.show(start, start + wanted);
  }

  /** @param {number} share */
  move(share) {
    const shift = share * (this.view.end - this.view.start);

    this.show(this.view.start + shift, this.view.end + shift);
  }

  /** @param {number} time */
  x(time) {
    return LANE_NAMES_WIDTH + (time - this.view.start) / (this.view.end - this.view.start) * this.width();
  }

  /** @param {MouseEvent} event @param {number} place */
  point(event, place) {
    const length = this.view.end - this.view.start;
    const [time, slack] = [this.view.start + place * length, length / this.width()];
    const lane = this.lanes.find((each) => event.offsetY >= each.top && event.offsetY < each.top + each.height);
    const block = lane?.kind === "overview" ? undefined
      : lane?.numbers.find(([start, duration]) => time >= start && time <= start + Math.max(duration, slack));

    if (!block) return hideTip();
    const { text, group } = this.labels[block[2]];
    showTip(event, `${text}\n${group} · ${formatTime(block[1])} at ${formatTime(block[0])}`);
  }

  /** @param {Lane} lane */
  drawOverview(lane) {
    const [[start, bin], ...bins] = lane.numbers;

    bins.forEach((shares, i) => {
      const [left, right] = [Math.floor(this.x(start + i * bin)), Math.floor(this.x(start + (i + 1) * bin))];
      let y = lane.top + lane.height;

      shares.forEach((share, part) => {
        this.context.fillStyle = colourOf(OVERVIEW_PARTS[part]);
        this.context.fillRect(left, y, right - left, -lane.height * share / 1000);
        y -= lane.height * share / 1000;
      });
    });
  }

  /** @param {Lane} lane */
  drawBlocks(lane) {
    const { context } = this;

    for (const [start, duration, labelIndex] of lane.numbers) {
      if (start > this.view.end || start + duration < this.view.start) continue;
      const left = this.x(Math.max(start, this.view.start));
      const width = this.x(Math.min(start + duration, this.view.end)) - left;
      const { text, group } = this.labels[labelIndex];

      context.fillStyle = colourOf(group);
      context.fillRect(left, lane.top, width > 3 ? width - 1 : Math.max(width, 0.02), lane.height);
      if (width > 36) {
        context.fillStyle = ["gemm", "conv", "moe", "optimizer", "communication", "idle: host"].includes(group) ? "#fff" : "#111";
        context.fillText(text.slice(0, Math.floor((width - 8) / 6.3)), left + 4, lane.top + 13, width - 6);
      }
    }
  }

  /** @param {string} ink @param {number} height */
  drawRuler(ink, height) {
    const { context } = this;
    const rough = (this.view.end - this.view.start) / (this.width() / 110);
    const power = 10 ** Math.floor(Math.log10(Math.max(rough, 1)));
    const step = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
    const unit = [1e9, 1e6, 1e3, 1].findIndex((size) => this.view.end >= size || size === 1);

    for (let time = Math.ceil(this.view.start / step) * step; time < this.view.end; time += step) {
      context.fillStyle = "#8883";
      context.fillRect(this.x(time), 6, 1, height);
      context.fillStyle = ink;
      context.fillText(`${Number((time / 1000 ** (3 - unit)).toFixed(9))} ${["s", "ms", "µs", "ns"][unit]}`, this.x(time) + 4, 16);
    }
    for (const each of this.windows) {
      context.fillStyle = "#56b4e955";
      context.fillRect(this.x(each.start_ns), RULER_HEIGHT - 6, Math.max(3, this.x(each.end_ns) - this.x(each.start_ns)), height);
    }
  }

  draw() {
    const { canvas, context } = this;
    const height = Math.max(RULER_HEIGHT, ...this.lanes.map((lane) => lane.top + lane.height)) + 4;
    const ink = getComputedStyle(canvas).color;

    canvas.style.height = `${height}px`;
    Object.assign(canvas, { width: canvas.clientWidth * devicePixelRatio, height: height * devicePixelRatio });
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = "11px system-ui, sans-serif";
    this.drawRuler(ink, height);
    for (const lane of this.lanes) {
      if (lane.kind === "overview") this.drawOverview(lane);
      else this.drawBlocks(lane);
    }
    context.clearRect(0, 0, LANE_NAMES_WIDTH, height);
    context.fillStyle = ink;
    for (const lane of this.lanes) context.fillText(lane.name, 0, lane.top + lane.height / 2 + 4, LANE_NAMES_WIDTH - 6);
    this.status.value = `${formatTime(this.view.end - this.view.start)} from ${formatTime(this.view.start)}`;
  }
}
