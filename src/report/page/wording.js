// Numbers in words, and the making of elements. Text only ever becomes a text node, so a name is never markup.

const data = JSON.parse(document.getElementById("data").textContent);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const child of children.flat(3)) if (child || child === 0) node.append(child);
  return node;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const wholeFormat = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const shortFormat = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const compactFormat = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

const number = (value) => (value >= 100 ? wholeFormat : shortFormat).format(value);
const compact = (value) => (value < 10000 ? number(value) : compactFormat.format(value));
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const percent = (share) => `${shortFormat.format(100 * share)}%`;
const shortened = (text, most) => {
  const letters = [...text];
  const head = Math.floor((most - 1) / 2);
  return letters.length <= most ? text : [...letters.slice(0, head), "…", ...letters.slice(head + 1 - most)].join("");
};

const byteUnit = (value) => Math.min(6, Math.floor(Math.log2(Math.max(1, value)) / 10));
function bytes(value) {
  const unit = byteUnit(value);
  return `${number(value / 1024 ** unit)} ${["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"][unit]}`;
}

/** To about three digits, as the summary gives it: "12.5 ms", "3m 20s", "2d 4h". */
function duration(seconds) {
  if (seconds === 0) return "0 s";
  if (seconds < 999.5e-6) return `${shortFormat.format(seconds * 1e6)} µs`;
  if (seconds < 999.5e-3) return `${shortFormat.format(seconds * 1e3)} ms`;
  if (seconds < 59.95) return `${shortFormat.format(seconds)} s`;
  const least = seconds < 3599.5 ? 1 : seconds < 86370 ? 60 : 3600;
  return instant(Math.round(seconds / least) * least);
}

/** With every unit that it needs, so that neighbours on an axis differ: "1h 2m 30s". */
function instant(seconds) {
  const trimmed = (value) => Number(value.toFixed(6));
  if (seconds > 0 && seconds < 1) return `${trimmed(seconds * 1e3)} ms`;
  if (seconds < 60) return `${trimmed(seconds)} s`;
  const parts = [];
  let rest = trimmed(seconds);
  for (const [length, unit] of [[86400, "d"], [3600, "h"], [60, "m"]]) {
    if (rest >= length) parts.push(number(Math.floor(rest / length)) + unit);
    rest %= length;
  }
  if (trimmed(rest) > 0) parts.push(`${trimmed(rest)}s`);
  return parts.join(" ");
}

/** An instant of the run, as finely as the charts can tell instants apart. */
function moment(seconds) {
  const least = Math.min(1, 10 ** Math.floor(Math.log10(data.axis.step)));
  return instant(Math.round(seconds / least) * least);
}

const key = (colour, shape = "") => html("span", { class: `key ${shape}`, style: `--key: var(--${colour})` });
const legend = (entries) =>
  html("div", { class: "legend" },
       entries.map((entry) => html("span", { title: entry.name }, key(entry.colour, entry.shape), shortened(entry.name, 44))));
const captioned = (id, title, aside, ...content) =>
  html("figure", { id }, html("figcaption", {}, html("h3", {}, title), aside), content);

const tip = document.getElementById("tip");

/** Each row is a label and a value. */
function showTip(point, title, rows) {
  tip.replaceChildren(html("strong", {}, title),
                      ...rows.map(([label, value]) => html("div", {}, html("span", {}, label), html("b", {}, value))));
  tip.hidden = false;
  const beside = (at, size, room) => Math.max(4, at + size + 18 > room ? at - size - 14 : at + 14);
  tip.style.left = `${beside(point.clientX, tip.offsetWidth, document.documentElement.clientWidth)}px`;
  tip.style.top = `${beside(point.clientY, tip.offsetHeight, innerHeight)}px`;
}

function hideTip() {
  tip.hidden = true;
  for (const cursor of document.querySelectorAll(".cursor")) cursor.hidden = true;
}
addEventListener("scroll", hideTip);

/** A finger has no hover, so a touch shows the details and leaves them. */
function onHover(node, show) {
  node.addEventListener("pointermove", show);
  node.addEventListener("pointerdown", show);
  node.addEventListener("pointerleave", (event) => event.pointerType === "touch" || hideTip());
}
