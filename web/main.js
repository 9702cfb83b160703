// Lays the page out: the verdict and the findings, then the pictures, then every table.
/* global DATA, element, section, tablesNamed, rowsOf, tableView, cardsView, budgetChart, stepsChart, waterfallChart,
   heatMap, rooflineChart, icicleChart, Timeline */

// These are shown as cards or pictures, or repeat a fuller table.
const SHOWN_ABOVE = ["budget", "top_findings", "layer_ops", "diff"];
const LAYER_ROWS = 24;

/** @param {Table} table @param {string} className */
function paragraphs(table, className) {
  const column = table.columns.findIndex((each) => each.shown);
  const namesCommand = table.columns.findIndex((each) => each.name === "names_command");

  return table.rows.filter((row) => !row[namesCommand]).map((row) => element("p", className, String(row[column])));
}

/** @param {Table[]} tables @param {string} report */
function notesOf(tables, report) {
  return tables.filter((table) => table.layout === "prose" && table.report === report).flatMap((table) => paragraphs(table, "note"));
}

/** @param {number} input @param {Table[]} tables @param {Timeline | null} timeline */
function pictures(input, tables, timeline) {
  const [budget, steps, waits, [total]] = ["budget", "steps", "collective_waits", "diff_total"].map((name) => rowsOf(name, input));
  const [roofline, modules] = [rooflineChart(rowsOf("roofline", input)), rowsOf("modules", input)];

  return [
    ...(budget.length ? [section("Where the time went", budgetChart(budget), ...notesOf(tables, "summary"))] : []),
    ...(total ? [section("From before to after", waterfallChart(total, rowsOf("diff_categories", input)),
      ...tablesNamed("diff", input).map((table) => tableView(table)))] : []),
    ...(waits.length ? [section("Who waited for whom", heatMap(waits))] : []),
    ...(timeline ? [section("Timeline", timeline.element, ...notesOf(tables, "timeline"))] : []),
    ...(steps.length > 1 ? [section("Step times", stepsChart(steps))] : []),
    ...(roofline ? [section("Against the GPU's limits", roofline, ...notesOf(tables, "roofline"))] : []),
    ...(modules.length ? [section("Modules", icicleChart(modules), ...notesOf(tables, "modules"))] : []),
    ...tablesNamed("layer_ops", input).map((table) => section("One layer", tableView(table, LAYER_ROWS))),
  ];
}

/** Tables are only built once their report is opened. @param {Table[]} tables */
function reportViews(tables) {
  const hasKernels = tables.some((table) => table.name === "kernels");
  const grids = tables.filter((table) =>
    table.layout === "grid" && !SHOWN_ABOVE.includes(table.name) && !(hasKernels && table.report === "summary"));
  const reports = [...new Set(grids.map((table) => table.report ?? table.name))];

  return reports.map((report) => {
    const view = element("details", "", element("summary", "", report));
    const fill = () => {
      if (view.children.length > 1 || !view.open) return;
      view.append(...grids.filter((table) => (table.report ?? table.name) === report).map((table) => tableView(table)),
        ...notesOf(tables, report));
    };

    view.ontoggle = fill;
    view.open = reports.length <= 3 || report === "kernels";
    fill();
    return view;
  });
}

/** @param {number} input */
function inputView(input) {
  const tables = DATA.tables.filter((table) => table.input === input);
  const source = DATA.inputs[input];
  const timeline = tablesNamed("timeline_lanes", input).length ? new Timeline(input) : null;
  const findings = rowsOf(tablesNamed("findings", input).length ? "findings" : "top_findings", input);
  const reports = reportViews(tables);

  return element("article", "",
    element("p", "source", source ? `${source.path.split("/").at(-1)} · ${source.description}` : DATA.headline ?? ""),
    ...tables.filter((table) => table.layout === "verdict").flatMap((table) => paragraphs(table, "verdict")),
    ...(tablesNamed("budget", input).length ? [] : notesOf(tables, "summary")),
    ...(findings.length ? [section("Findings", cardsView(findings, timeline?.reveal.bind(timeline)))] : []),
    ...pictures(input, tables, timeline),
    ...(reports.length ? [section("Tables", ...reports)] : []));
}

function themeButton() {
  const button = element("button", "", "Light / dark");

  button.onclick = () => {
    const isDark = getComputedStyle(document.documentElement).colorScheme === "dark";
    document.documentElement.dataset.theme = isDark ? "light" : "dark";
    dispatchEvent(new Event("themechange"));
  };
  return button;
}

document.title = `gpuwhy · ${DATA.headline ?? DATA.inputs[0]?.path.split("/").at(-1) ?? ""}`;
document.body.append(element("main", "",
  element("header", "top", element("h1", "", "gpuwhy"), themeButton()),
  ...[...new Set(DATA.tables.map((table) => table.input))].map(inputView),
  ...(DATA.warnings.length ? [section("Warnings", ...DATA.warnings.map(({ message }) => element("p", "warning", message)))] : [])));
