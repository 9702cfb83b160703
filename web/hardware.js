// The roofline plot, and the modules as an icicle chart.
/* global element, svgElement, formatTime, formatShare, colourOf, legend, chart, label, AXIS_WIDTH */
/* exported rooflineChart, icicleChart */

const ROOFLINE_HEIGHT = 300;
const MAX_POINTS = 200;
const MIN_POINT_SHARE = 0.01; // of the largest
const ICICLE_ROW = 24;
const MIN_ICICLE_SHARE = 0.002;

/** A logarithmic axis over whole powers of ten. @param {number[]} values @param {number} from @param {number} to */
function logAxis(values, from, to) {
  const low = Math.floor(Math.log10(Math.min(...values)));
  const high = Math.max(low + 1, Math.ceil(Math.log10(Math.max(...values))));

  return {
    ticks: Array.from({ length: high - low + 1 }, (_, i) => Number(`1e${low + i}`)),
    at: (/** @type {number} */ value) => from + (to - from) * (Math.log10(value) - low) / (high - low),
  };
}

/** Only the operators with a share can be placed. @param {Row[]} roofline */
function rooflineChart(roofline) {
  const placed = roofline.filter((row) => row.peak_share && row.flops).sort((a, b) => b.gpu_ns - a.gpu_ns).slice(0, MAX_POINTS);
  const points = placed.filter((row) => row.gpu_ns >= MIN_POINT_SHARE * placed[0].gpu_ns)
    .map((row) => ({ row, intensity: row.flops / row.moved_bytes, rate: row.flops / row.gpu_ns / 1000 }));

  return points.length ? element("div", "roofline",
    chart(ROOFLINE_HEIGHT, "Each operator's rate against its arithmetic for each byte", (width) => rooflineMarks(points, width)),
    legend([["compute", "bound"], ["memory", "bound"]]),
    element("p", "note", "The lines are the GPU's limits. A larger dot took more time, and the smallest are left out.")) : null;
}

/** @param {{row: Row, intensity: number, rate: number}[]} points @param {number} width */
function rooflineMarks(points, width) {
  const bandwidth = points[0].row.peak_bytes_per_s / 1e12;
  const peaks = new Map(points.filter(({ row }) => row.peak_tflops_per_s).map(({ row }) => [row.precision, row.peak_tflops_per_s]));
  const bottom = ROOFLINE_HEIGHT - 36;
  const x = logAxis([...points.map((point) => point.intensity), ...[...peaks.values()].map((peak) => peak / bandwidth)], AXIS_WIDTH, width - 24);
  const [first, last] = [x.ticks[0], x.ticks[x.ticks.length - 1]];
  const highest = peaks.size ? Math.max(...peaks.values()) : last * bandwidth;
  const y = logAxis([...points.map((point) => point.rate), first * bandwidth, highest], bottom, 18);
  const roof = (/** @type {number[]} */ [x1, y1, x2, y2]) =>
    svgElement("line", { class: "roof", x1: x.at(x1), y1: y.at(y1), x2: x.at(x2), y2: y.at(y2) });
  const dots = points.map(({ row, intensity, rate }) => svgElement("circle", {
    cx: x.at(intensity), cy: y.at(rate), r: 3 + 9 * Math.sqrt(row.gpu_ns / points[0].row.gpu_ns), fill: colourOf(row.bound),
  }, svgElement("title", {}, `${row.name} ${row.short_shapes}\n${formatTime(row.gpu_ns)}, at ${formatShare(row.peak_share)} of the limit`)));

  return [
    ...y.ticks.flatMap((tick) => [svgElement("line", { x1: AXIS_WIDTH, x2: x.at(last), y1: y.at(tick), y2: y.at(tick) }),
      label(AXIS_WIDTH - 8, y.at(tick) + 4, "end", String(tick))]),
    ...x.ticks.map((tick) => label(x.at(tick), bottom + 16, "middle", String(tick))),
    label(AXIS_WIDTH, 10, "middle", "TFLOP/s"),
    label(x.at(last), bottom + 32, "end", "operations for each byte"),
    roof([first, first * bandwidth, highest / bandwidth, highest]),
    ...[...peaks].flatMap(([precision, peak]) => [roof([peak / bandwidth, peak, last, peak]), label(x.at(last), y.at(peak) - 5, "end", precision)]),
    ...dots,
  ];
}

/** The rows come as a tree, each before those inside it. @param {Row[]} modules */
function icicleChart(modules) {
  const total = modules.filter((row) => row.depth === 0).reduce((sum, row) => sum + row.gpu_ns, 0) || 1;
  const starts = [0];
  const shown = modules.filter((row) => row.gpu_ns >= MIN_ICICLE_SHARE * total);
  const view = element("div", "icicle", ...shown.map((row) => {
    const part = element("span", "", `${row.name} ${formatShare(row.share)}`);
    const start = starts[row.depth] ?? 0;

    starts[row.depth] = start + row.gpu_ns / total;
    starts[row.depth + 1] = start;
    Object.assign(part.style, { left: `${100 * start}%`, width: `${100 * row.gpu_ns / total}%`, top: `${row.depth * ICICLE_ROW}px` });
    part.title = `${row.path}: ${formatTime(row.gpu_ns)}`;
    return part;
  }));

  view.style.height = `${ICICLE_ROW * (1 + Math.max(0, ...shown.map((row) => row.depth)))}px`;
  return view;
}
