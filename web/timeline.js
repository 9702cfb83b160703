// The timeline as a tool: what is in view, what is selected, and the keys and gestures that change those.
/* global element, button, prose, rowsOf, formatTime, formatInstant, legend, showTip, hideTip, Painter, Overview, OVERVIEW_PARTS,
   LANE_HEIGHT, listenForGestures, partnerOf, longestBlockNamed, selectionView */
/* exported Timeline */

const LEAST_VIEW_NS = 100;
const KEYS_IN_WORDS = "Drag to move; pinch, Ctrl + wheel or double-click to zoom; click to select. Keys: `+` and `-` zoom, `0` shows all, " +
  "`↓` selects, arrows move, `f` fits the selection, `l` goes to its launch, `Esc` lets it go.";

class Timeline {
  /** @param {number} input @param {Lane[]} lanes */
  constructor(input, lanes) {
    const windows = rowsOf("timeline_windows", input);
    const overviews = rowsOf("timeline_overviews", input).map((row, i) => new Overview(row, lanes.filter((lane) => lane.section === i)));

    this.lanes = lanes;
    this.all = { start: windows[0].start_ns, end: Math.max(windows[0].end_ns, windows[0].start_ns + 1) };
    this.view = this.all;
    /** @type {Span | null} */
    this.mark = null;
    /** @type {Block | null} */
    this.chosen = null;
    /** @type {Block | null} */
    this.partner = null;
    this.pathOnly = false;
    this.canvas = Object.assign(element("canvas", "timeline"), { tabIndex: 0, role: "application", ariaLabel: "Timeline" });
    this.painter = new Painter(this.canvas, overviews, lanes);
    this.status = element("output");
    this.missing = element("p", "note missing");
    this.details = Object.assign(element("div", "selection"), { ariaLive: "polite" });
    this.element = element("div", "", this.toolbar(windows), this.canvas, this.details, this.missing,
      legend(OVERVIEW_PARTS.map((name) => [name])), element("p", "note", ...prose(KEYS_IN_WORDS)));
    this.listen();
  }

  /** @param {Row[]} windows */
  toolbar(windows) {
    const path = button("Critical path only", () => {
      this.pathOnly = !this.pathOnly;
      path.ariaPressed = String(this.pathOnly);
      this.draw();
    });

    path.ariaPressed = "false";
    return element("div", "toolbar",
      button("Zoom in", () => this.zoom(0.5)), button("Zoom out", () => this.zoom(2)),
      ...windows.map((each) => button(each.what, () => this.show(each.start_ns, each.end_ns))), path, this.status);
  }

  listen() {
    /** @type {Record<string, () => void>} */
    const keys = {
      "+": () => this.zoom(0.5), "=": () => this.zoom(0.5), "-": () => this.zoom(2), "0": () => this.zoom(Infinity),
      "ArrowLeft": () => this.stepAlong(-1), "ArrowRight": () => this.stepAlong(1),
      "ArrowUp": () => this.stepAcross(-1), "ArrowDown": () => this.stepAcross(1), "Enter": () => this.stepAcross(0),
      "f": () => this.chosen && this.frame(this.chosen.lane.span(this.chosen.index)),
      "l": () => this.goToPartner(), "Escape": () => this.select(null),
    };

    this.canvas.onkeydown = (event) => {
      if (!Object.hasOwn(keys, event.key) || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      keys[event.key]();
    };
    listenForGestures(this.canvas, {
      drag: (distance) => this.move(-distance / this.painter.width),
      zoom: (factor, x) => this.zoom(factor, this.painter.time(x)),
      tap: (event) => this.select(this.blockAt(event)),
      hover: (event) => this.describe(event),
    });
    this.canvas.onpointerleave = hideTip;
    new ResizeObserver(() => this.draw()).observe(this.canvas);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.draw());
    addEventListener("themechange", () => this.draw());
  }

  // ---- The view ----

  /** @param {number} start @param {number} end */
  show(start, end) {
    const length = Math.min(Math.max(end - start, LEAST_VIEW_NS), this.all.end - this.all.start);

    start = Math.min(Math.max(start, this.all.start), this.all.end - length);
    this.view = { start, end: start + length };
    hideTip();
    this.draw();
  }

  /** With some time on both sides. @param {Span} span */
  frame({ start, end }) {
    const margin = end > start ? (end - start) / 2 : (this.all.end - this.all.start) / 200;

    this.all = { start: Math.min(this.all.start, start), end: Math.max(this.all.end, end) };
    this.show(start - margin, end + margin);
  }

  /** @param {number} factor @param {number} fixed the instant that stays in its place */
  zoom(factor, fixed = this.middle()) {
    const length = this.view.end - this.view.start;
    const wanted = Math.min(Math.max(length * factor, LEAST_VIEW_NS), this.all.end - this.all.start);
    const start = fixed - (fixed - this.view.start) * wanted / length;

    this.show(start, start + wanted);
  }

  /** @param {number} share */
  move(share) {
    const shift = share * (this.view.end - this.view.start);

    this.show(this.view.start + shift, this.view.end + shift);
  }

  /** Of the selection, as far as that is in view; or else of the view. */
  middle() {
    const span = this.chosen?.lane.span(this.chosen.index) ?? this.view;
    const [start, end] = [Math.max(span.start, this.view.start), Math.min(span.end, this.view.end)];

    return start <= end ? (start + end) / 2 : (this.view.start + this.view.end) / 2;
  }

  draw() {
    const { start, end } = this.view;
    const lacking = [...new Set(this.lanes.filter((lane) => !lane.hasAllOf(this.view)).map((lane) => lane.what))];
    const command = `gpuwhy TRACE --from ${formatInstant(Math.max(0, start))} --to ${formatInstant(end + 1000)} -o page.html`;

    this.painter.draw(this);
    this.status.value = `${formatTime(end - start)} from ${formatInstant(start)}`;
    this.missing.replaceChildren(...(lacking.length ? prose(
      `The page had no room for all ${lacking.join(", ")}. Zoom in on a grey stretch, and run \`${command}\`.`) : []));
  }

  // ---- The selection ----

  /** A finger is less exact than a mouse. @param {PointerEvent} event */
  blockAt(event) {
    const lane = this.lanes.find((each) => event.offsetY >= each.top - 1 && event.offsetY <= each.top + LANE_HEIGHT + 1);
    const found = lane?.nearest(this.painter.time(event.offsetX));
    const slack = this.painter.time(event.pointerType === "touch" ? 12 : 3) - this.painter.time(0);

    return lane && found && found.distance <= slack && event.offsetX >= this.painter.left ? { lane, index: found.index } : null;
  }

  /** @param {PointerEvent} event */
  describe(event) {
    const block = this.blockAt(event);

    if (!block) return hideTip();
    const [label, { start, end }] = [block.lane.label(block.index), block.lane.span(block.index)];

    showTip(event, `${[...label.caption].slice(0, 200).join("")}\n${label.group} · ${formatTime(end - start)} at ${formatInstant(start)}`);
  }

  /** It is brought into view. @param {Block | null} block */
  select(block) {
    const span = block?.lane.span(block.index) ?? this.view;

    this.chosen = block;
    this.partner = block && partnerOf(block, this.lanes);
    this.details.replaceChildren(...(block ? selectionView(block, this.partner, () => this.goToPartner()) : []));
    this.all = { start: Math.min(this.all.start, span.start), end: Math.max(this.all.end, span.end) };
    const isInView = span.end >= this.view.start && span.start <= this.view.end;

    this.move(isInView ? 0 : (span.start - this.view.start) / (this.view.end - this.view.start) - 0.5);
  }

  goToPartner() {
    if (this.partner) this.select(this.partner);
    this.canvas.focus({ preventScroll: true });
  }

  /** With nothing selected, the view moves. @param {number} direction */
  stepAlong(direction) {
    if (!this.chosen) return this.move(0.2 * direction);
    const { lane, index } = this.chosen;

    this.select({ lane, index: Math.min(Math.max(index + direction, 0), lane.count - 1) });
  }

  /** With nothing selected, it begins in the first stream. @param {number} direction */
  stepAcross(direction) {
    const lanes = this.lanes.filter((lane) => lane.count);
    const lane = this.chosen ? lanes[lanes.indexOf(this.chosen.lane) + direction] : lanes.find((each) => each.kind === "stream") ?? lanes[0];

    if (lane) this.select({ lane, index: lane.nearest(this.middle()).index });
  }

  // ---- From the rest of the page ----

  /** A row with a time is marked there. One with a name leads to the longest block of that name. @type {Finder} */
  find = (row) => {
    const search = typeof row.start_ns !== "number" && typeof row.name === "string" ? longestBlockNamed(row.name, this.lanes) : null;

    return typeof row.start_ns === "number" || search ? () => {
      const block = search?.() ?? null;
      const end = row.end_ns ?? row.start_ns + (row.wall_ns ?? row.duration_ns ?? row.span_ns ?? row.median_ns ?? 0);

      this.mark = block ? null : { start: row.start_ns, end };
      this.frame(block?.lane.span(block.index) ?? { start: row.start_ns, end });
      this.select(block);
      this.element.scrollIntoView({ block: "start" });
      this.canvas.focus({ preventScroll: true });
    } : null;
  };
}
