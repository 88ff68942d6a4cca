// What the page of a comparison shows.

for (const tensor of tensors) {
  tensor.role = tensor.role?.replace("_", " ");
  tensor.error = errorOf(tensor);
}
const rounding = tensors[data.rounding];
const isBlamed = (tensor) => tensor === first;

const STATUSES = { fail: "Fails", unpaired: "Unpaired", negligible: "Noise", pass: "Matches" };
const PLOTTED = ["pass", "negligible", "fail"];
const MARKS = [
  { tensor: rounding !== first && rounding, kind: "rounding", title: "rounding begins", drop: 18 },
  { tensor: first, kind: "first", title: "first divergence" },
];
const COLUMNS = [
  { ...metric("#", "position", count, 1), style: "number quiet" },
  { title: "Tensor", value: field("name"), style: "name", cell: nameOf },
  metric("Step", "step", String, 1),
  ...(ranked ? [metric("Rank", "rank", String, 1)] : []),
  { title: "Role", value: field("role"), style: "quiet" },
  { title: "Status", value: (t) => Object.keys(STATUSES).indexOf(t.status), cell: statusOf },
  { ...metric("Relative L2", "error"), cell: errorCell },
  metric("Max abs", "max_abs_error"),
  metric("Cosine", "cosine", (value) => value.toFixed(6), 1),
  { title: "Type", value: (t) => (t.candidate ?? t.reference)?.[0], style: "quiet" },
  { title: "Source", value: (t) => t.source?.place, style: "quiet", cell: sourceOf },
];

const percent = (share) => `${Math.floor(share * 1e4) / 100}%`; // Never rounds up to 100%.
const ifAny = (value) => value > 0 && count(value);
const DETAILS = [
  ["Tolerance", "tolerance", scientific],
  ["Error of the update", "update_error", scientific],
  ["Unequal elements", "differing", count],
  ["Worst element", "worst_index", (index) => `[${index.join(", ")}]`],
  ["RMSE", "rmse", scientific],
  ["Mean abs error", "mean_abs_error", scientific],
  ["Max relative error", "max_relative_error", scientific],
  ["Mean relative error", "mean_relative_error", scientific],
  ["Within 0.001", "within_0_001", percent],
  ["Within 0.005", "within_0_005", percent],
  ["KL divergence", "kl", scientific],
  ["NaN in reference", "reference_nans", ifAny],
  ["NaN in candidate", "candidate_nans", ifAny],
  ["Inf in reference", "reference_infs", ifAny],
  ["Inf in candidate", "candidate_infs", ifAny],
];
const FACTS = [
  ["Reason", "reason", String],
  ["Cause", "cause", String],
  ["Note", "note", String],
  ["Inputs", "inputs", String],
  ["Reference", "reference", (file) => file.join(" in ")],
  ["Candidate", "candidate", (file) => file.join(" in ")],
  ["Source", "source", (source) => !source.excerpt && source.place],
];

/** A failure that the finite elements do not show, such as a NaN, is the largest error of all. */
function errorOf(tensor) {
  const error = tensor.update_error || tensor.relative_l2;
  if (tensor.status !== "fail") return error;
  const hasNan = tensor.reference_nans || tensor.candidate_nans;
  const infinitiesDiffer = tensor.reference_infs !== tensor.candidate_infs;
  return hasNan || infinitiesDiffer ? Infinity : error || Infinity;
}

function statusOf(tensor) {
  const remark = tensor === first ? "first" : (tensor.origin ?? (tensor.note && "note"));
  const word = STATUSES[tensor.status];
  return element("span", `status ${tensor.status}`, word, remark && element("small", "", remark));
}

function errorCell(tensor) {
  if (tensor.reference_nans || tensor.candidate_nans) return "NaN";
  if (!tensor.reference !== !tensor.candidate) return "missing";
  return tensor.relative_l2 === null ? "" : scientific(tensor.error);
}

function drawLimits(plot) {
  // A tensor that another rule judged does not break the line.
  let last = plot.shown.find((tensor) => tensor.tolerance !== null)?.tolerance;
  if (last === undefined) return;
  const y = (tolerance) => (tolerance ? plot.y(tolerance) : HEIGHT - MARGIN.bottom - LANE);
  const levels = runs(plot.shown, (tensor) => (last = tensor.tolerance ?? last));
  const d = levels.map((run) => `M${plot.x(run.start)} ${y(run.value)}H${plot.x(run.end)}`);
  plot.add("path", { class: "tolerance", d: d.join("") });
  const length = (run) => run.end - run.start;
  const { value: usual, start } = levels.reduce((a, b) => (length(b) > length(a) ? b : a));
  const text = usual ? `tolerance ${Number(usual.toPrecision(3)).toExponential()}` : "exact";
  plot.add("text", { class: "halo", x: plot.x(start) + 4, y: y(usual) - 6 }, text);
}

