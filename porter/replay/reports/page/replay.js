// What the page of a replay shows.

const WRONG = ["fail", "inherited"];
for (const tensor of tensors) {
  // A fault with no finite size, such as a NaN, is the largest error of all.
  if (WRONG.includes(tensor.status)) tensor.error ||= Infinity;
}
const faults = new Set(data.faults.map((position) => tensors[position]));
const isBlamed = (tensor) => faults.has(tensor);

const RINGS = 20; // More would hide the plot.
const STATUSES = {
  fail: "Wrong",
  inherited: "Same fault",
  unpinned: "Not checked",
  skipped: "Not judged",
  pass: "Right",
};
const PLOTTED = ["pass", "skipped", "inherited", "fail"];
const MARKS = [...faults]
  .slice(0, RINGS)
  .map((tensor, n) => ({ tensor, kind: "first", title: n ? "" : "first fault" }))
  .reverse();
const COLUMNS = [
  { ...metric("#", "position", count, 1), style: "number quiet" },
  { title: "Tensor", value: field("name"), style: "name", cell: nameOf },
  metric("Step", "step", String, 1),
  ...(ranked ? [metric("Rank", "rank", String, 1)] : []),
  { title: "Kind", value: field("role"), style: "quiet" },
  { title: "Status", value: (t) => Object.keys(STATUSES).indexOf(t.status), cell: statusOf },
  metric("Error", "error"),
  metric("Allowed", "tolerance"),
  metric("Score", "score", scoreOf),
  { title: "Held to", value: field("precision"), style: "quiet" },
  { title: "Source", value: (t) => t.source?.place, style: "quiet", cell: sourceOf },
];
const DETAILS = [];
const FACTS = [
  ["Reason", "reason", String],
  ["Fault", "fault", String],
  ["Op", "op", String],
  ["Type", "type", String],
  ["Layer", "layer", String],
  ["Lines", "lines", String],
  ["Source", "source", (source) => !source.excerpt && source.place],
  ["Called by", "stack", String],
];

function statusOf({ status }) {
  return element("span", `status ${status}`, STATUSES[status]);
}

function scoreOf(score) {
  if (score >= 1e6) return scientific(score);
  return score < 100 ? score.toFixed(2) : count(Math.round(score));
}

/** Shade the area under each allowance. Where tensors share a pixel, the widest one shows. */
function drawLimits(plot) {
  const floor = HEIGHT - MARGIN.bottom;
  const tops = new Map(); // By the pixel at which a column begins.
  plot.shown.forEach(({ tolerance }, n) => {
    const x = Math.round(plot.x(n));
    const top = tolerance === null ? floor : tolerance ? plot.y(tolerance) : floor - LANE;
    tops.set(x, Math.min(top, tops.get(x) ?? floor));
  });
  const outline = [...tops].map(([x, top]) => `H${x}V${Math.round(top)}`).join("");
  const d = `M${MARGIN.left} ${floor}${outline}H${plot.right}V${floor}Z`;
  plot.add("path", { class: "allowance", d });
}

