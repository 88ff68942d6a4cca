// The table. It sorts every tensor but draws one page, so that its speed does not depend on size.

const PAGE = 100;
const LEAD = 3; // The rows that are shown before one that the table turns to.
const byName = new Intl.Collator("en", { numeric: true }).compare;
const columns = COLUMNS.filter((it) => tensors.some((tensor) => !isBlank(it.value(tensor))));

class Table {
  constructor() {
    this.column = columns[0];
    this.direction = 1;
    this.opened = new Set();
    for (const column of columns) {
      const heading = element("th", column.style, element("button", "", column.title));
      heading.onclick = () => this.sortBy(column);
      $("thead tr").append(heading);
    }
    $("#previous").onclick = () => this.turnTo(this.start - PAGE);
    $("#next").onclick = () => this.turnTo(this.start + PAGE);
  }

  sortBy(column) {
    this.direction = column === this.column ? -this.direction : (column.direction ?? 1);
    this.column = column;
    this.draw(this.shown);
  }

  draw(shown) {
    const { column, direction } = this;
    const ranks = (column.ranks ??= ranksOf(tensors.map(column.value)));
    const isRanked = (tensor) => ranks[tensor.position - 1] !== undefined;
    this.shown = shown;
    this.sorted = shown
      .filter(isRanked)
      .sort((a, b) => direction * (ranks[a.position - 1] - ranks[b.position - 1]))
      .concat(shown.filter((tensor) => !isRanked(tensor))); // Blanks come last, either way.
    const sense = direction > 0 ? "ascending" : "descending";
    [...$("thead tr").cells].forEach((heading, n) => {
      heading.setAttribute("aria-sort", columns[n] === column ? sense : "none");
    });
    this.turnTo(0);
  }

  turnTo(index) {
    const [start, total] = [Math.max(0, index), this.sorted.length];
    const end = Math.min(start + PAGE, total);
    this.start = start;
    this.rows = new Map(this.sorted.slice(start, end).map((tensor) => [tensor, this.row(tensor)]));
    $("tbody").replaceChildren(...this.rows.values());
    for (const tensor of this.rows.keys()) this.setOpen(tensor, this.opened.has(tensor));
    const range = `${count(start + 1)}–${count(end)} of ${count(total)}`;
    $("#range").textContent = total ? range : "No tensor fits the filters";
    $("#previous").disabled = !start;
    $("#next").disabled = end === total;
  }

  row(tensor) {
    const cells = columns.map(({ style, value, cell = value }) =>
      element("td", style, cell(tensor)),
    );
    const row = element("tr", isBlamed(tensor) ? "tensor first" : "tensor", ...cells);
    row.onclick = () => {
      if (getSelection().isCollapsed) this.setOpen(tensor, !this.opened.has(tensor));
    };
    return row;
  }

  setOpen(tensor, isOpen) {
    const row = this.rows.get(tensor);
    row.querySelector("button").setAttribute("aria-expanded", isOpen);
    if (row.nextSibling?.matches(".details")) row.nextSibling.remove();
    if (isOpen) row.after(detailsOf(tensor));
    this.opened[isOpen ? "add" : "delete"](tensor);
  }

  startNear(tensor) {
    this.turnTo(this.sorted.indexOf(tensor) - LEAD);
  }

  reveal(tensor) {
    this.opened = new Set([tensor]);
    this.startNear(tensor);
    this.rows.get(tensor).scrollIntoView({ block: "center" });
  }
}

/** Each value's place in ascending order. Names repeat in every step, and are slow to compare. */
function ranksOf(values) {
  const distinct = [...new Set(values)].filter((value) => !isBlank(value));
  distinct.sort(typeof distinct[0] === "string" ? byName : (a, b) => a - b);
  const ranks = new Map(distinct.map((value, rank) => [value, rank]));
  return values.map((value) => ranks.get(value));
}

function isBlank(value) {
  return value === null || value === undefined || Number.isNaN(value);
}

function nameOf(tensor) {
  return element("button", "", breakable(tensor.name));
}

function sourceOf({ source }) {
  return source?.place.split(/[\\/]/).at(-1);
}

function detailsOf(tensor) {
  const list = (className, entries) => {
    const items = entries.map(([title, key, format]) => {
      const text = !isBlank(tensor[key]) && format(tensor[key]);
      return text && element("div", "", element("dt", "", title), element("dd", "", text));
    });
    return element("dl", className, ...items);
  };
  const parts = [list("facts", FACTS), list("metrics", DETAILS), excerptOf(tensor.source)];
  const cell = element("td", "", element("div", "", ...parts));
  cell.colSpan = columns.length;
  return element("tr", "details", cell);
}

