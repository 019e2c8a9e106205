// The timeline by node: a bar for each attempt in a small run, and a map of how busy nodes were in a large one.

const rowName = (row) =>
  row.nodes > 1 ? `${row.name} to ${row.lastName} (${counted(row.nodes, "node")})` : row.name + (row.host ? ` on ${row.host}` : "");
const unusableEntry = { name: "unusable", colour: "bad", shape: "hatched" };

/** As many of the rows' names as there is room for. Each row has a `top` and a `height`. */
function rowLabels(plot, rows) {
  let free = -Infinity;
  return rows.map((row) => {
    const middle = Plot.top + row.top + row.height / 2;
    if (middle < free) return null;
    free = middle + 13;
    return svg("text", { x: plot.left - 6, y: middle, dy: 4, "text-anchor": "end" },
               shortened(row.name, Math.floor((plot.left - 6) / 6.4)));
  });
}

const hatching = () =>
  svg("pattern", { id: "hatching", width: 5, height: 5, patternUnits: "userSpaceOnUse", patternTransform: "rotate(45)" },
      svg("rect", { width: 5, height: 5, fill: "var(--idle)" }), svg("rect", { width: 1.5, height: 5, fill: "var(--bad)" }));

const band = (plot, from, to, top, height, attributes) =>
  svg("rect", { x: plot.x(from), width: plot.x(to) - plot.x(from), y: Plot.top + top, height, ...attributes });

function attemptDetails(attempt, row) {
  const { outcome, exitCode } = attempt;
  return [
    ["Outcome", outcome + (outcome === "failed" && exitCode ? `, exit code ${exitCode}` : "")],
    ["Attempt", String(attempt.attempt)],
    ["Node", `${rowName(row)}, ${counted(attempt.slots, "slot")}`],
    ["Waited", duration(attempt.start - attempt.ready)],
    ["Started at", moment(attempt.start)],
    ["Ran for", duration(attempt.end - attempt.start)],
  ];
}

function stayDetails(stay) {
  const details = [["Joined at", moment(stay.joined)]];
  if (stay.broke < stay.left) details.push(["Unusable from", moment(stay.broke)]);
  if (stay.left <= axis.end) details.push(["Left at", moment(stay.left)]);
  if (stay.cause && stay.broke <= axis.end) details.push(["Cause", stay.cause]);
  return details;
}

function attemptTimeline({ rows }) {
  const lanes = rows.reduce((sum, row) => sum + row.lanes, 0);
  const laneHeight = Math.max(1, Math.min(18, 400 / lanes));
  const gap = rows.length > 40 ? 1 : 3;
  let height = 0;
  for (const row of rows) {
    Object.assign(row, { top: height, height: row.lanes * laneHeight });
    height += row.height + gap;
    row.attempts = row.attempts.map(([job, group, task, attempt, ready, start, end, outcome, exitCode, slots, pieces]) =>
      ({ job, group, task, attempt, ready, start, end, outcome, exitCode, slots, pieces }));
  }
  const wentWrong = (attempt) => !["succeeded", "running"].includes(attempt.outcome);
  const details = new WeakMap();
  const described = (node, describe) => (details.set(node, describe), node);

  const stayBands = (plot, row, stay) =>
    [[stay.joined, stay.broke, "var(--idle)"], [stay.broke, stay.left, "url(#hatching)"]].map(([from, to, fill]) =>
      described(band(plot, from, to, row.top, row.height, { fill }),
                () => [rowName(row), [["Slots", number(row.slots)], ...stayDetails(stay)]]));
  const bars = (plot, row, attempt) => attempt.pieces.map((lane, i) => {
    if (i % 2 === 1) return null;
    const width = Math.max(0.75, plot.x(attempt.end) - plot.x(attempt.start));
    const bar = band(plot, attempt.start, attempt.end, row.top + lane * laneHeight, attempt.pieces[i + 1] * laneHeight, {
      width,
      class: `attempt ${attempt.outcome} ${width > 3 && laneHeight > 2 ? "apart" : ""}`,
      fill: `var(--${wentWrong(attempt) ? "bad" : groupColour(attempt.group)})`,
    });
    return described(bar, () => [`${attempt.job}, task ${attempt.task}`, attemptDetails(attempt, row)]);
  });
  const plot = new Plot("Each attempt, by node and time", height - gap, () => [
    hatching(),
    rowLabels(plot, rows),
    rows.map((row) => svg("g", {}, row.stays.map((stay) => stayBands(plot, row, stay)),
                          row.attempts.map((attempt) => bars(plot, row, attempt)))),
  ]);
  onHover(plot.node, (event) => {
    if (!details.has(event.target)) return hideTip();
    showCursor(plot.timeOf(event));
    showTip(event, ...details.get(event.target)());
  });

  const entries = [
    ...data.overTime.groups.map((group, i) => ({ name: group.name, colour: groupColour(i) })),
    rows.some((row) => row.attempts.some(wentWrong)) && { name: "did not succeed", colour: "bad" },
    { name: "idle", colour: "idle" },
    rows.some((row) => row.stays.some((stay) => stay.broke < stay.left)) && unusableEntry,
  ];
  return {
    about: "Each bar is one attempt, as high as the slots that it held.",
    figure: captioned("by-node", counted(rows.length, "node"), legend(entries.filter(Boolean)), plot.node),
  };
}

/** A pixel for each percentage. Any use at all can be told from none. */
function shadesOfUse() {
  const style = getComputedStyle(document.documentElement);
  const context = html("canvas", { width: 101, height: 1 }).getContext("2d");
  context.fillStyle = style.getPropertyValue("--idle");
  context.fillRect(0, 0, 101, 1);
  context.fillStyle = style.getPropertyValue("--group0");
  for (let busy = 1; busy <= 100; ++busy) {
    context.globalAlpha = (100 + 9 * busy) / 1000;
    context.fillRect(busy, 0, 1, 1);
  }
  return new Uint32Array(context.getImageData(0, 0, 101, 1).data.buffer);
}

/** One pixel for each row and interval, which the browser stretches. */
function useMap(plot, rows) {
  const canvas = html("canvas", { width: axis.intervals, height: rows.length });
  const context = canvas.getContext("2d");
  const shades = shadesOfUse();
  const image = context.createImageData(canvas.width, canvas.height);
  new Uint32Array(image.data.buffer).set(rows.flatMap((row) => row.busy.map((busy) => shades[busy] ?? 0)));
  context.putImageData(image, 0, 0);
  // The last interval may be short, so the canvas juts out and is cut.
  const width = (plot.right - plot.left) * axis.intervals * axis.step / (axis.end - axis.begin);
  canvas.style.cssText = `left: ${plot.left}px; top: ${Plot.top}px; width: ${width}px; height: ${plot.height}px;
                          clip-path: inset(0 ${width - (plot.right - plot.left)}px 0 0)`;
  return canvas;
}

/** One path over the cells that `chosen` picks, each as high as the share of its row that it returns. */
function cellMarks(plot, rows, chosen, attributes) {
  const outline = rows.flatMap((row) => row.busy.map((_, i) => {
    const height = chosen(row, i) * row.height;
    if (!height) return "";
    const [from, to] = [i, i + 1].map((edge) => plot.x(intervalStart(edge)).toFixed(1));
    return `M${from} ${Plot.top + row.top + row.height}H${to}v${-height.toFixed(1)}H${from}z`;
  }));
  return svg("path", { d: outline.join(""), ...attributes });
}

function useTimeline({ rows, nodes, nodesInARow }) {
  const [absent, unusable] = [-1, -2];
  const rowHeight = Math.max(3, Math.min(28, Math.floor(400 / rows.length)));
  rows.forEach((row, i) => Object.assign(row, { top: i * rowHeight, height: rowHeight }));
  const mostWrong = Math.max(0, ...rows.map((row) => Math.max(0, ...row.wentWrong)));
  const plot = new Plot("How busy each node was over time", rows.length * rowHeight, () => {
    plot.underlay = useMap(plot, rows);
    return [
      hatching(),
      rowLabels(plot, rows),
      cellMarks(plot, rows, (row, i) => (row.busy[i] === unusable ? 1 : 0), { fill: "url(#hatching)" }),
      cellMarks(plot, rows, (row, i) => Math.sqrt((row.wentWrong[i] ?? 0) / mostWrong) * 0.6, { fill: "var(--bad)" }),
      rowHeight > 8 && rows.slice(1).map((row) => band(plot, axis.begin, axis.end, row.top, 1, { fill: "var(--card)" })),
    ];
  });
  onHover(plot.node, (event) => {
    const row = rows[Math.floor(plot.depthOf(event) / rowHeight)];
    if (!row) return hideTip();
    const interval = intervalAt(plot.timeOf(event));
    const busy = row.busy[interval];
    showCursor(plot.timeOf(event));
    showTip(event, rowName(row), [
      ["Time", intervalText(interval)],
      busy >= 0 ? ["Slots in use", `${busy}%`] : ["State", busy === absent ? "not in the pool" : "unusable"],
      ...(row.wentWrong[interval] ? [["Attempts that did not succeed", number(row.wentWrong[interval])]] : []),
    ]);
  });

  const entries = [
    { name: "0 to 100% of slots in use", colour: "group0", shape: "ramp" },
    mostWrong > 0 && { name: "attempts that did not succeed", colour: "bad" },
    rows.some((row) => row.busy.includes(unusable)) && unusableEntry,
  ];
  const rowsAre = nodesInARow > 1 ? `each row is up to ${number(nodesInARow)} nodes of one pool, and ` : "";
  return {
    about: `Aggregated: ${rowsAre}each cell is the mean over ${duration(axis.step)}.`,
    figure: captioned("by-node", counted(nodes, "node"), legend(entries.filter(Boolean)), plot.node),
  };
}
