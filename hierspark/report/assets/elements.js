// Reads the data from contents.py, and defines the formats and DOM elements that the other scripts use.
// A classifier is its position in `run.names`. Text enters the page only as text nodes, never as HTML.

const read = (id) => JSON.parse(document.getElementById(id).textContent);
const records = (columns) =>
  (Object.values(columns)[0] ?? []).map((_, at) =>
    Object.fromEntries(Object.entries(columns).map(([name, values]) => [name, values[at]])));
const unique = (values) => [...new Set(values)];
const where = (rows, wanted) =>
  rows.filter((row) => Object.entries(wanted).every(([key, value]) => row[key] === value));

const run = read("contents-data");
const tables = Object.fromEntries(Object.entries(run.tables).map(([name, table]) => [name, records(table)]));
const classifiersAndBaselines = unique(tables.metrics.map((row) => row.classifier));
const classifiers = classifiersAndBaselines.filter((at) => at < run.classifierCount);
const metricRow = (classifier, metric) => where(tables.metrics, { classifier, metric })[0] ?? {};

const PALETTE = ["#2563b0", "#d9730d", "#0f8f7e", "#8e4fc2", "#c93d7b", "#6c8a14", "#8a5a3c", "#1d9fd1"];
const colourOf = (at) => (at < run.classifierCount ? PALETTE[at % PALETTE.length] : "#98a2af");
const nameOf = (at) => run.names[at];

const hasPenalties = run.mainRisk === "business_risk";
const TITLES = new Map(Object.entries({
  ...(hasPenalties && { business_risk: "Business risk" }),
  calibrated_risk: "Calibrated risk", accuracy: "Accuracy", h_f1: "Hierarchical F1",
  ...Object.fromEntries((run.topK ?? []).map((metric) => [metric, metric.replace(/top_(\d+)_/, "Top-$1 ")])),
}));
const titleOf = (metric) => TITLES.get(metric) ?? metric.replace(/^top_(\d+)_/, "Top-$1 ");

function number(value) {
  if (typeof value !== "number") return String(value ?? "–");
  const size = Math.abs(value);
  if (size >= 1e7 || (size > 0 && size < 1e-4)) return value.toExponential(1);
  return value.toFixed(size > 0 && size < 0.01 ? 4 : 3);
}
const count = (value) => value?.toLocaleString("en") ?? "–";
const plural = (amount, noun) => `${count(amount)} ${noun}${amount === 1 ? "" : "s"}`;
const percent = (value) => (value == null ? "–" : `${(100 * value).toFixed(1)}%`);
const signed = (value) => (value > 0 ? "+" : "") + number(value);
const range = (row) => (row.low == null ? "" : `${number(row.low)} to ${number(row.high)}`);
const estimateText = (row) => number(row.value) + (range(row) && ` (${range(row)})`);

// Creates an element from a tag and classes, such as "p.note". False and null children are left out.
function element(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const created = document.createElement(tag);
  created.classList.add(...classes);
  created.append(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return created;
}

const note = (...text) => element("p.note", text);
const button = (selector, text, onclick) => Object.assign(element(selector, text), { onclick });
const estimate = (row) => [number(row.value), element("small", range(row))];

function swatch(colour, text) {
  const dot = element("span.dot");
  dot.style.background = colour;
  return element("span", dot, text);
}
const tag = (at) => swatch(colourOf(at), nameOf(at));
const legend = (shown) => element("div.legend", shown.map(tag));

// Each column is [heading, the cell of a row, whether it is a number].
function table(rows, columns) {
  const line = (cell, content) => element("tr", columns.map((column) =>
    element(column[2] ? `${cell}.number` : cell, content(column))));
  return element("div.scroll", element("table",
    element("thead", line("th", (column) => column[0])),
    element("tbody", rows.map((row) => line("td", (column) => column[1](row))))));
}

// Buttons, or a menu if there are many, to choose among `options`. Below them is `show(option)`.
function switched(options, label, show) {
  const view = element("div");
  const buttons = options.map((option, at) => button("button", label(option), () => choose(at)));
  function choose(chosen) {
    buttons.forEach((control, at) => control.setAttribute("aria-pressed", at === chosen));
    view.querySelectorAll(".js-plotly-plot").forEach((plot) => Plotly.purge(plot));
    view.replaceChildren(element("div", show(options[chosen])));
  }
  choose(0);
  if (options.length <= 8) return [options.length > 1 && element("div.switch", buttons), view];
  const menu = element("select", options.map((option) => element("option", label(option))));
  menu.onchange = () => choose(menu.selectedIndex);
  return [element("div.switch", menu), view];
}
