// The tensors, and what the plot and the table share. Users' text enters only as text nodes.
// Each kind of page has a script of its own, which follows this one. It completes each tensor's
// `error`, `tolerance` and `role`, and defines what the plot and the table show: COLUMNS, FACTS,
// DETAILS, PLOTTED, MARKS, drawLimits and isBlamed.

const $ = (selector) => document.querySelector(selector);

const data = JSON.parse($("#data").textContent);
const ranked = data.rows.some((row) => row[data.keys.indexOf("rank")]);
const blank = Object.fromEntries(data.keys.map((key) => [key, null]));
const tensors = data.rows.map((row, index) => {
  const tensor = { ...blank };
  // JSON has no infinity, so it comes as {number: "Infinity"}.
  row.forEach((value, n) => (tensor[data.keys[n]] = value?.number ? Number(value.number) : value));
  tensor.position = index + 1;
  tensor.source = data.sources[tensor.source];
  tensor.place = [ranked && `rank ${tensor.rank}`, tensor.step !== null && `step ${tensor.step}`]
    .filter(Boolean)
    .join(", ");
  return tensor;
});
const first = tensors[data.first];

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.filter((child) => child || child === 0));
  return node;
}

/** A long name, which wraps after its slashes. */
function breakable(name) {
  const parts = name.replaceAll("/", "/\n").split("\n");
  return element("code", "", ...parts.flatMap((part) => [part, element("wbr")]));
}

const count = new Intl.NumberFormat("en").format;

function scientific(value) {
  if (value === Infinity) return "∞";
  return value ? value.toExponential(2).replace("e+", "e") : String(value);
}

function excerptOf(source) {
  if (!source?.excerpt) return "";
  const [start, lines] = source.excerpt;
  const rows = lines.map((text, n) =>
    element(start + n === source.line ? "mark" : "span", "", element("i", "", start + n), text),
  );
  const caption = element("figcaption", "", source.place);
  return element("figure", "", caption, element("pre", "", element("code", "", ...rows)));
}

// `value` is what a column sorts by. `direction` is that of the first click: the worst comes first.
const field = (key) => (tensor) => tensor[key];
const metric = (title, key, format = scientific, direction = -1) => ({
  title,
  style: "number",
  value: field(key),
  cell: (tensor) => (tensor[key] === null ? "" : format(tensor[key])),
  direction,
});

