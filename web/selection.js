// What is known of a selected block, and the way from an op to its launch and back.
/* global element, button, countUpTo, formatTime, formatInstant */
/* exported partnerOf, longestBlockNamed, selectionView */

/** An op's launch, or the first op that a call launched; null if the page has none. @param {Block} block @param {Lane[]} lanes */
function partnerOf({ lane, index }, lanes) {
  const link = lane.links[index];

  for (const other of link ? lanes : []) {
    const found = lane.kind === "stream"
      ? (other.thread && other.thread === lane.label(index).thread ? countUpTo(other.links, link) - 1 : -1)
      : (other.kind === "stream" ? other.links.findIndex((each, i) => each === link && other.label(i).thread === lane.thread) : -1);

    if (found >= 0 && other.links[found] === link) return { lane: other, index: found };
  }
  return null;
}

/** A table has the middle of a very long name cut out. @param {string} name @returns {(label: Label) => boolean} */
function isNamed(name) {
  const [head, tail] = name.split("…");

  return (label) => {
    const own = label.name ?? label.text;
    return own === name || (tail !== undefined && own.startsWith(head) && own.endsWith(tail));
  };
}

/** What finds it, or null if no block has that name. @param {string} name @param {Lane[]} allLanes */
function longestBlockNamed(name, allLanes) {
  const test = isNamed(name);
  const sheets = [...new Set(allLanes.filter((lane) => ["stream", "host"].includes(lane.kind)).map((lane) => lane.labels))];
  const labels = sheets.find((each) => each.some(test));

  return labels ? () => {
    const chosen = labels.map(test);
    let best = { lane: allLanes[0], index: 0, duration: -1 };

    for (const lane of allLanes.filter((each) => each.labels === labels)) {
      for (let index = 0; index < lane.count; index++) {
        const duration = lane.cover.ends[index] - lane.cover.starts[index];
        if (chosen[lane.labelOf[index]] && duration > best.duration) best = { lane, index, duration };
      }
    }
    return best;
  } : null;
}

/** Where the clipboard is barred, as in a notebook, the name is selected for the user to copy. @param {HTMLElement} name */
function copyButton(name) {
  const copy = button("Copy the name", async () => {
    getSelection()?.selectAllChildren(name);
    try {
      await navigator.clipboard.writeText(name.textContent ?? "");
      copy.textContent = "Copied";
    } catch {
      copy.textContent = "Selected; press Ctrl+C";
    }
  });

  return copy;
}

/** @param {Block} block @param {Block | null} partner */
function launchInWords({ lane, index }, partner) {
  const { launch } = lane.label(index);

  if (lane.kind !== "stream") return partner && partner.lane.label(partner.index).caption;
  if (!launch) return "not recorded";
  if (!partner) return `${launch}, which is not on this timeline`;
  const call = partner.lane.span(partner.index);

  return `${launch} at ${formatInstant(call.start)}, ${formatTime(lane.span(index).start - call.start)} before it began`;
}

/** @param {Block} block @param {Block | null} partner @param {() => void} goToPartner */
function selectionView(block, partner, goToPartner) {
  const [label, { start, end }] = [block.lane.label(block.index), block.lane.span(block.index)];
  const isOp = block.lane.kind === "stream";
  const name = element("code", "name", label.name ?? label.text);
  const lines = [
    ["Time", `${formatTime(end - start)} at ${formatInstant(start)} · ${label.group}`], ["Size", label.launchShape],
    [isOp ? "Launch" : "Launched", launchInWords(block, partner)], ["Operator", label.operation], ["Shapes", label.shapes],
    ["Module", label.module], ["Site", label.site], ["Limit", label.limit], ["Critical path", isOp ? label.path ?? "not on it" : null],
  ];

  return [name,
    element("dl", "", ...lines.flatMap(([term, text]) => (term && text ? [element("dt", "", term), element("dd", term, text)] : []))),
    element("div", "toolbar", copyButton(name), ...(partner ? [button(isOp ? "Go to its launch" : "Go to its op", goToPartner)] : []))];
}
