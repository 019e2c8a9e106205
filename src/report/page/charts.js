// Charts over the run's time axis. They share one cursor, and are drawn afresh when their width changes.

const axis = data.axis;
const intervalStart = (interval) => Math.min(axis.end, axis.begin + interval * axis.step);
const intervalAt = (time) => Math.max(0, Math.min(axis.intervals - 1, Math.floor((time - axis.begin) / axis.step)));
const intervalText = (interval) => `${moment(intervalStart(interval))} to ${moment(intervalStart(interval + 1))}`;
const shareOfAxis = (time) => Math.max(0, Math.min(1, (time - axis.begin) / (axis.end - axis.begin)));
const groupColour = (group) => `group${group}`;
const plots = [];

/** The least of 1, 2, 5, 10, 20 and so on, at any scale, that is not below `least`. */
function roundStep(least) {
  const decade = 10 ** Math.floor(Math.log10(least));
  return decade * [1, 2, 5, 10].find((digit) => digit * decade >= least * 0.999999);
}

function timeTicks(most) {
  const least = (axis.end - axis.begin) / most;
  const clockSteps = [15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400];
  const step = least <= 10 ? roundStep(least) : clockSteps.find((s) => s >= least) ?? 86400 * roundStep(least / 86400);
  const first = Math.ceil(axis.begin / step);
  return Array.from({ length: Math.floor(axis.end / step + 1e-9) - first + 1 }, (_, i) => (first + i) * step);
}

/** A box with a time axis under it. `draw(plot)` returns the SVG elements within. */
class Plot {
  static top = 8;
  static bottom = 20;

  constructor(label, height, draw) {
    this.height = height;
    this.draw = draw;
    this.cursor = html("div", { class: "cursor", hidden: "" });
    this.node = html("div", { class: "plot", role: "img", "aria-label": label });
    plots.push(this);
  }

  x(time) { return this.left + shareOfAxis(time) * (this.right - this.left); }
  timeOf(event) {
    const x = event.clientX - this.node.getBoundingClientRect().left;
    return axis.begin + (axis.end - axis.begin) * (x - this.left) / (this.right - this.left);
  }
  depthOf(event) { return event.clientY - this.node.getBoundingClientRect().top - Plot.top; }

  render(width) {
    this.left = width < 560 ? 58 : 84;
    this.right = width - 6;
    this.underlay = null;
    const floor = Plot.top + this.height;
    const upright = (time, kind) => svg("line", { class: kind, x1: this.x(time), x2: this.x(time), y1: Plot.top, y2: floor + 3 });
    const ticks = timeTicks(Math.max(2, (this.right - this.left) / 80));
    const labels = ticks.map((time) =>
      svg("text", { x: this.x(time), y: floor + 15, "text-anchor": this.x(time) > width - 24 ? "end" : "middle" }, instant(time)));
    const content = this.draw(this);
    const picture = svg("svg", { width, height: floor + Plot.bottom },
                        !this.underlay && ticks.map((time) => upright(time, "grid")), labels, content,
                        axis.resumes.map((time) => upright(time, "resume")));
    this.node.replaceChildren(...[this.underlay, picture, this.cursor].filter(Boolean));
  }
}

function renderPlots() {
  const widths = plots.map((plot) => plot.node.clientWidth);
  plots.forEach((plot, i) => plot.render(widths[i]));
}

function showCursor(time) {
  for (const plot of plots) {
    plot.cursor.style.left = `${plot.x(time)}px`;
    plot.cursor.hidden = false;
  }
}

/** The corners of a line that holds each value for its interval. */
function corners(plot, values, y) {
  return values.flatMap((value, i) => [
    ...(value === values[i - 1] ? [] : [[plot.x(intervalStart(i)), y(value)]]),
    ...(value === values[i + 1] ? [] : [[plot.x(intervalStart(i + 1)), y(value)]]),
  ]).map((point) => point.map((coordinate) => coordinate.toFixed(2)).join());
}

/**
 * Stacked `layers`, each { name, colour, values }, and perhaps a dashed `limit` of the same form.
 * The arrow keys move its cursor too.
 */
function areaChart({ label, layers, limit, height = 84, isBytes = false }) {
  const tops = [Array(axis.intervals).fill(0)];
  for (const layer of layers) tops.push(layer.values.map((value, i) => value + tops.at(-1)[i]));
  const highest = Math.max(1, ...tops.at(-1), ...(limit?.values ?? []));
  const unit = isBytes ? 1024 ** byteUnit(highest) : 1;
  const step = Math.max(1, unit * roundStep(highest / unit / (height / 22)));
  const y = (value) => Plot.top + height * (1 - value / highest);
  // The highest value is the one that readers look for, so it has a label, and a round level gives way to it.
  const roundLevels = Array.from({ length: Math.ceil(highest / step) }, (_, i) => i * step);
  const levels = [...roundLevels.filter((level) => y(level) - y(highest) > 14), highest];

  const plot = new Plot(label, height, () => [
    levels.map((level) => [
      svg("line", { class: "grid", x1: plot.left, x2: plot.right, y1: y(level), y2: y(level) }),
      svg("text", { x: plot.left - 6, y: y(level), dy: 4, "text-anchor": "end" }, (isBytes ? bytes : compact)(level)),
    ]),
    layers.map((layer, i) => svg("polygon", {
      class: "layer",
      fill: `var(--${layer.colour})`,
      points: [...corners(plot, tops[i + 1], y), ...corners(plot, tops[i], y).reverse()].join(" "),
    })),
    limit && svg("polyline", { class: "limit", points: corners(plot, limit.values, y).join(" ") }),
  ]);

  let interval = 0;
  const show = (point) => {
    showCursor((intervalStart(interval) + intervalStart(interval + 1)) / 2);
    showTip(point, intervalText(interval), [...layers, limit].filter(Boolean).map((series) =>
      [[key(series.colour, series.shape), series.name], (isBytes ? bytes : number)(series.values[interval])]));
  };
  onHover(plot.node, (event) => {
    interval = intervalAt(plot.timeOf(event));
    show(event);
  });
  plot.node.tabIndex = 0;
  plot.node.addEventListener("blur", hideTip);
  plot.node.addEventListener("keydown", (event) => {
    const move = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!move) return;
    event.preventDefault();
    interval = Math.max(0, Math.min(axis.intervals - 1, interval + move * (event.shiftKey ? 10 : 1)));
    const box = plot.node.getBoundingClientRect();
    show({ clientX: box.left + plot.x(intervalStart(interval)), clientY: box.top });
  });
  return plot.node;
}

const limitLine = (name, values) => ({ name, values, colour: "text", shape: "dashed" });
const steady = (value) => Array(axis.intervals).fill(value);
