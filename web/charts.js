// The budget bar, the steps, a diff's waterfall, and the ranks' heat map.
/* global element, svgElement, formatTime, formatShare, colourOf, legend, showTip, hideTip */
/* exported budgetChart, stepsChart, waterfallChart, heatMap, chart, label, AXIS_WIDTH */

const AXIS_WIDTH = 60;
const LEAST_STEP_PITCH = 3;
const MAX_WATERFALL_ROWS = 10;

/** @param {Row[]} budget */
function budgetChart(budget) {
  const bar = element("div", "budget", ...budget.map((row) => {
    const part = element("span", row.name.startsWith("idle") ? "hatched" : "");
    Object.assign(part.style, { width: `${100 * row.share}%`, backgroundColor: colourOf(row.name) });
    part.title = `${row.name}: ${formatTime(row.budget_ns)}`;
    return part;
  }));

  return element("div", "", bar,
    legend(budget.map((row) => [row.name, `${formatTime(row.budget_ns)} · ${formatShare(row.share ?? 0)}`])));
}

/**
 * It is drawn anew for each width, so that its text keeps its size.
 * @param {number} height @param {string} description @param {(width: number) => Node[]} draw
 */
function chart(height, description, draw) {
  const svg = svgElement("svg", { "width": "100%", height, "role": "img", "aria-label": description });
  const frame = element("div", "", svg);

  new ResizeObserver(() => svg.replaceChildren(...draw(frame.clientWidth))).observe(frame);
  return frame;
}

/** @param {number} x @param {number} y @param {number} width @param {number} height @param {string} fill @param {string} tip */
function box(x, y, width, height, fill, tip) {
  return svgElement("rect", { x, y, width: Math.max(width, 1), height, fill }, svgElement("title", {}, tip));
}

/** @param {number} x @param {number} y @param {string} anchor @param {string} text */
function label(x, y, anchor, text) {
  return svgElement("text", { x, y, "text-anchor": anchor }, text);
}

/** Where several steps share a bar, it is the longest of them. @param {Row[]} steps @param {number} bars */
function longestSteps(steps, bars) {
  const size = Math.ceil(steps.length / bars);

  return Array.from({ length: Math.ceil(steps.length / size) }, (_, i) =>
    steps.slice(i * size, (i + 1) * size).reduce((longest, step) => (step.wall_ns > longest.wall_ns ? step : longest)));
}

/** @param {Row[]} allSteps @param {number} width @param {number} height @param {number} longest @param {Finder} [find] */
function stepBars(allSteps, width, height, longest, find) {
  const steps = longestSteps(allSteps, Math.max(1, Math.floor((width - AXIS_WIDTH) / LEAST_STEP_PITCH)));
  const [top, bottom] = [10, height - 22];
  const scale = (bottom - top) / longest;
  const pitch = Math.min(64, (width - AXIS_WIDTH) / steps.length);
  const grid = [top, (top + bottom) / 2, bottom].flatMap((y) => [
    svgElement("line", { x1: AXIS_WIDTH, x2: width, y1: y, y2: y }),
    label(AXIS_WIDTH - 8, y + 4, "end", formatTime((bottom - y) / scale)),
  ]);

  return [...grid, ...steps.map((step, i) => {
    const [x, thickness] = [AXIS_WIDTH + (i + 0.1) * pitch, 0.8 * pitch];
    const tip = `step ${step.step}: ${formatTime(step.wall_ns)}, busy ${formatTime(step.busy_ns)}` + (step.note ? ` (${step.note})` : "");
    const bar = svgElement("g", { class: find ? "step leads" : "step" },
      box(x, bottom - step.wall_ns * scale, thickness, step.wall_ns * scale, colourOf("idle: host"), tip),
      box(x, bottom - step.busy_ns * scale, thickness, step.busy_ns * scale, colourOf("busy"), tip),
      ...(i % Math.ceil(44 / pitch) ? [] : [label(x + thickness / 2, bottom + 16, "middle", String(step.step))]));

    bar.onclick = () => find?.(step)?.();
    return bar;
  })];
}

/** One chart for each GPU, all to one scale. @param {Row[]} steps @param {Finder} [find] */
function stepsChart(steps, find) {
  /** @type {Map<string, Row[]>} */
  const byDevice = new Map();
  const longest = steps.reduce((most, step) => Math.max(most, step.wall_ns), 1);
  const key = legend([["busy"], ["idle"]]);

  for (const step of steps) {
    const name = `GPU ${step.device ?? 0} of process ${step.process ?? "?"}`;
    if (!byDevice.get(name)?.push(step)) byDevice.set(name, [step]);
  }
  const height = byDevice.size > 2 ? 90 : 152;

  key.querySelectorAll("i")[1].style.backgroundColor = colourOf("idle: host");
  return element("div", "steps", ...[...byDevice].flatMap(([name, own]) => [
    ...(byDevice.size > 1 ? [element("p", "note", name)] : []),
    chart(height, `Each step's busy and idle time on ${name}`, (width) => stepBars(own, width, height, longest, find)),
  ]), key, ...(steps.length / byDevice.size > 80 ? [element("p", "note", "Where steps share a bar, it is the longest of them.")] : []));
}

/** @param {Row} total @param {Row[]} categories */
function waterfallChart(total, categories) {
  const moves = categories.slice(0, MAX_WATERFALL_ROWS).map((row) => ({ name: row.category, delta: row.delta_ns }));
  const rest = moves.reduce((left, move) => left - move.delta, total.after_ns - total.before_ns);
  let level = total.before_ns;
  const bars = [
    { name: "before", from: 0, to: level, fill: "#7f8fa3", text: formatTime(level) },
    ...[...moves, { name: "the rest", delta: rest }].filter((move) => move.delta).map(({ name, delta }) => ({
      name, from: level, to: (level += delta), fill: colourOf(delta > 0 ? "idle: host" : "busy"), text: formatTime(delta, true),
    })),
    { name: "after", from: 0, to: total.after_ns, fill: "#7f8fa3", text: formatTime(total.after_ns) },
  ];
  const [left, pitch] = [100, 24];

  return chart(bars.length * pitch, "From the time before to the time after, by category", (width) => {
    const scale = (width - left - 64) / Math.max(1, ...bars.map((bar) => bar.to));

    return bars.flatMap((bar, i) => [
      label(left - 10, i * pitch + 15, "end", bar.name),
      box(left + Math.min(bar.from, bar.to) * scale, i * pitch + 2, Math.abs(bar.to - bar.from) * scale, pitch - 6, bar.fill, bar.text),
      label(left + Math.max(bar.from, bar.to) * scale + 8, i * pitch + 15, "start", bar.text),
    ]);
  });
}

/** @param {Row[]} waits */
function heatMap(waits) {
  const placesOf = (/** @type {string} */ key) =>
    new Map([...new Set(waits.map((row) => row[key]))].sort((a, b) => a - b).map((value, i) => [value, i]));
  const [ranks, sequences] = [placesOf("rank"), placesOf("sequence")];
  const longest = waits.reduce((most, row) => Math.max(most, row.wait_ns), 1);
  const cells = new Map(waits.map((row) => [`${sequences.get(row.sequence)},${ranks.get(row.rank)}`, row]));
  const canvas = Object.assign(element("canvas"), { width: sequences.size, height: ranks.size, role: "img" });
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  const names = [...ranks.keys()];

  for (const row of waits) {
    context.fillStyle = row.wait_ns ? `hsl(207 75% ${93 - 68 * Math.sqrt(row.wait_ns / longest)}%)` : colourOf("idle: host");
    context.fillRect(sequences.get(row.sequence) ?? 0, ranks.get(row.rank) ?? 0, 1, 1);
  }
  canvas.ariaLabel = "Each rank's wait in each collective";
  canvas.style.height = `${Math.min(26 * ranks.size, 512)}px`;
  canvas.onmouseleave = hideTip;
  canvas.onmousemove = (event) => {
    const x = Math.floor(event.offsetX / canvas.clientWidth * canvas.width);
    const row = cells.get(`${x},${Math.floor(event.offsetY / canvas.clientHeight * canvas.height)}`);
    showTip(event, row ? `collective ${row.sequence}, rank ${row.rank}: waited ${formatTime(row.wait_ns)}` : "took no part");
  };
  const labels = (names.length <= 24 ? names : [names[0], names.at(-1)]).map((rank) => element("span", "", `rank ${rank}`));

  return element("div", "", element("div", "heat", element("div", names.length <= 24 ? "each" : "", ...labels), canvas),
    element("p", "note", `A column for each of the ${sequences.size} collectives with the most waiting, in order. ` +
      `Orange came last; darker blue waited longer, up to ${formatTime(longest)}.`));
}
