// Tables that sort and search, and the cards of findings.
/* global element, formatCell, formatShare, formatTime */
/* exported tableView, cardsView */

const FIRST_ROWS = 12;

/** @param {Value} a @param {Value} b @param {number} direction */
function compareValues(a, b, direction) {
  if (a === null || b === null) return Number(a === null) - Number(b === null);
  return direction * (a < b ? -1 : a > b ? 1 : 0);
}

/** @param {Table} table @param {Value[]} row @param {number} index */
function cellView(table, row, index) {
  const column = table.columns[index];
  const value = row[index];
  const cell = element("td", column.below ? "text wrap" : column.numeric ? "" : "text", formatCell(column, value));
  const fullName = column.name.startsWith("short_") ? row[table.columns.findIndex((each) => each.name === "name")] : null;

  cell.dataset.column = column.name;
  cell.title = String(fullName ?? value ?? "");
  if (column.bar && typeof value === "number") {
    cell.classList.add("bar");
    cell.style.setProperty("--share", `${100 * Math.min(value, 1)}%`);
  }
  return cell;
}

/** @param {Table} table */
function tableView(table, firstRows = FIRST_ROWS) {
  const shown = table.columns.flatMap((column, index) => (column.shown ? [index] : []));
  const state = { column: -1, direction: 1, limit: firstRows };
  const body = element("tbody");
  const search = element("input");
  const more = element("button", "more");

  function update() {
    const wanted = search.value.toLowerCase();
    const rows = table.rows.filter((row) =>
      !wanted || row.some((value) => typeof value === "string" && value.toLowerCase().includes(wanted)));

    if (state.column >= 0) rows.sort((a, b) => compareValues(a[state.column], b[state.column], state.direction));
    body.replaceChildren(...rows.slice(0, state.limit).map((row) =>
      element("tr", "", ...shown.map((index) => cellView(table, row, index)))));
    more.textContent = `Show ${rows.length - state.limit} more`;
    more.hidden = rows.length <= state.limit;
  }

  const headers = shown.map((index) => {
    const isText = !table.columns[index].numeric;
    const button = element("button", "", table.columns[index].title || table.columns[index].name);
    const header = element("th", isText ? "text" : "", button);

    button.dataset.column = table.columns[index].name;
    button.onclick = () => {
      state.direction = state.column === index ? -state.direction : isText ? 1 : -1;
      state.column = index;
      for (const other of headers) other.removeAttribute("aria-sort");
      header.setAttribute("aria-sort", state.direction > 0 ? "ascending" : "descending");
      update();
    };
    return header;
  });

  Object.assign(search, { type: "search", placeholder: "Search", ariaLabel: `Search ${table.name}`, oninput: update });
  search.hidden = table.rows.length <= 5;
  more.onclick = () => {
    state.limit = Infinity;
    update();
  };
  update();
  const view = element("div", "table",
    element("header", "", element("h3", "", table.title ?? table.name.replaceAll("_", " ")), search),
    element("div", "scroll", element("table", "", element("thead", "", element("tr", "", ...headers)), body)), more);

  view.dataset.table = table.name;
  if (table.total > table.rows.length) {
    view.append(element("p", "note", `The page has the first ${table.rows.length} of ${table.total} rows.`));
  }
  return view;
}

/** @param {Row[]} findings @param {((start: number, end: number) => void) | undefined} showPlace */
function cardsView(findings, showPlace) {
  return element("ol", "cards", ...findings.map((finding) => {
    const cost = finding.cost_ns === null ? "cost unknown"
      : `costs ${formatTime(finding.cost_ns)} · ${formatShare(finding.share ?? 0)}`;
    const lines = [["Why", finding.evidence], ["Where", finding.site], ["Try", finding.fix], ["Then", finding.prediction],
      ["Assumes", finding.gain_ns === null ? null : finding.assumes]].filter(([, text]) => text);
    const card = element("li", "",
      element("header", "", element("h3", "", finding.title), element("code", "", finding.id), element("b", "", cost)),
      element("dl", "", ...lines.flatMap(([label, text]) => [element("dt", "", label), element("dd", label, text)])));

    if (showPlace && finding.start_ns !== null) {
      const link = card.appendChild(element("button", "link", "Show on the timeline"));
      link.onclick = () => showPlace(finding.start_ns, finding.end_ns);
    }
    return card;
  }));
}
