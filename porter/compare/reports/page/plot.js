// The plot: a log scale between two lanes, one for equal tensors and one for errors with no size.

const HEIGHT = 290;
const MARGIN = { left: 62, right: 10, top: 24, bottom: 22 };
const LANE = 24;
const DECADES = { lowest: -20, highest: 10, labelled: 8 };
const REACH = 24; // How near the pointer must be to a point, in pixels.

class Plot {
  constructor({ onPick, onZoom }) {
    this.svg = $("#plot");
    this.svg.onpointerdown = (event) => {
      if (event.button) return;
      this.dragStart = event.offsetX;
      this.svg.setPointerCapture(event.pointerId);
    };
    this.svg.onpointermove = (event) => this.hover(event);
    this.svg.onpointerleave = this.svg.onpointercancel = () => this.rest();
    this.svg.onpointerup = (event) => {
      if (this.dragStart === undefined) return;
      const [left, right] = this.dragged(event);
      this.rest();
      if (right - left > 5) {
        const inside = this.points.filter(({ x }) => left <= x && x <= right);
        if (inside.length) onZoom(inside[0].tensor.position, inside.at(-1).tensor.position);
      } else {
        const point = this.nearest(event);
        if (point) onPick(point.tensor);
      }
    };
    addEventListener("resize", () => this.draw(this.shown));
  }

  draw(shown) {
    this.shown = shown;
    this.right = this.svg.clientWidth - MARGIN.right;
    this.fitScale();
    this.points = shown
      .map((tensor, n) => ({ tensor, x: this.x(n + 0.5), y: this.y(tensor.error ?? 0) }))
      .filter(({ tensor }) => tensor.error !== null || MARKS.some((it) => it.tensor === tensor));
    this.svg.setAttribute("height", HEIGHT);
    this.svg.replaceChildren();
    this.drawSteps();
    this.drawAxes();
    this.drawPoints();
    drawLimits(this);
    for (const mark of MARKS) this.drawMark(mark);
    this.cursor = this.add("circle", { class: "cursor" });
    this.brush = this.add("rect", { class: "brush", y: MARGIN.top, height: this.depth });
  }

  fitScale() {
    const sizes = ["error", "tolerance"].map((key) => this.shown.map((tensor) => tensor[key]));
    const finite = sizes.flat().filter((size) => size > 0 && size < Infinity);
    const logs = Float64Array.from(finite, Math.log10).sort();
    const { lowest, highest } = DECADES;
    this.low = clamp(Math.floor(logs[0] ?? -8), lowest, highest - 2);
    this.high = clamp(Math.ceil(logs.at(-1) ?? 0), this.low + 2, highest);
    this.depth = HEIGHT - MARGIN.top - MARGIN.bottom;
    this.hasTopLane = this.shown.some((tensor) => tensor.error === Infinity);
  }

  x(n) {
    return MARGIN.left + (n / this.shown.length) * (this.right - MARGIN.left);
  }

  y(error) {
    const floor = HEIGHT - MARGIN.bottom;
    if (error === 0) return floor - LANE / 2;
    if (!(error < Infinity)) return MARGIN.top + LANE / 2;
    const bottom = floor - LANE - 8;
    const top = MARGIN.top + 10 + (this.hasTopLane ? LANE : 0);
    const share = (Math.log10(error) - this.low) / (this.high - this.low);
    return bottom - clamp(share, 0, 1) * (bottom - top);
  }

  add(tag, attributes, text = "") {
    const node = document.createElementNS(this.svg.namespaceURI, tag);
    node.textContent = text;
    return this.svg.appendChild(set(node, attributes));
  }

  drawSteps() {
    let free = 0; // Where the last label ends.
    runs(this.shown, (tensor) => tensor.place).forEach(({ value, start, end }, n) => {
      const x = this.x(start);
      const band = { x, y: MARGIN.top, width: this.x(end) - x, height: this.depth };
      this.add("rect", { class: n % 2 ? "band odd" : "band", ...band });
      if (x < free || x + 7 * value.length > this.right) return;
      this.add("text", { class: "step", x: x + 4, y: MARGIN.top - 8 }, value);
      free = x + 7 * value.length + 16;
    });
  }

  drawAxes() {
    const level = (error, text) => {
      const y = this.y(error);
      this.add("path", { class: "grid", d: `M${MARGIN.left} ${y}H${this.right}` });
      this.add("text", { class: "end", x: MARGIN.left - 8, y: y + 4 }, text);
    };
    const stride = Math.ceil((this.high - this.low) / DECADES.labelled);
    for (let power = this.high; power >= this.low; power -= stride) {
      level(10 ** power, power ? `1e${power}` : "1");
    }
    level(0, "equal");
    if (this.hasTopLane) level(Infinity, "no value");
    const gap = roundUp(this.shown.length / Math.max(1, this.right / 90));
    for (let n = gap - 1; n < this.shown.length; n += gap) {
      if (this.x(n + 0.5) > this.right - 12) break;
      const place = { class: "middle", x: this.x(n + 0.5), y: HEIGHT - 5 };
      this.add("text", place, count(this.shown[n].position));
    }
  }

  drawPoints() {
    const size = clamp(85 / Math.sqrt(this.shown.length), 2.5, 7.5);
    for (const status of PLOTTED) {
      const points = this.points.filter(({ tensor }) => tensor.status === status);
      // Failures differ in shape too, for those who see no red.
      const stroke = status === "fail" ? "l.01 .01" : "h0";
      const marks = points.map(({ x, y }) => `M${Math.round(x)} ${Math.round(y)}${stroke}`);
      const d = [...new Set(marks)].join("");
      this.add("path", { class: `points ${status}`, d, "stroke-width": size });
    }
  }

  /** A ring. With a `title`, also a line, and a label that `drop` keeps clear of the other mark's. */
  drawMark({ tensor: marked, kind, title, drop = 0 }) {
    const point = this.points.find(({ tensor }) => tensor === marked);
    if (!point) return;
    const { x, y } = point;
    const floor = HEIGHT - MARGIN.bottom;
    const name = marked.name.length > 40 ? `…${marked.name.slice(-39)}` : marked.name;
    const room = drop ? MARGIN.left + 7 * (title.length + name.length + 2) : this.right / 2;
    const [side, offset] = x > room ? ["end", -7] : ["", 7];
    this.add("circle", { class: kind, cx: x, cy: y, r: 9 });
    if (!title) return;
    this.add("path", { class: kind, d: `M${x} ${MARGIN.top}V${y - 9}m0 18V${floor}` });
    const height = y < MARGIN.top + 34 ? y + 26 : MARGIN.top + 15;
    const place = { class: `${kind} halo ${side}`, x: x + offset, y: height + drop };
    this.add("text", place, `${title}: ${name}`);
  }

  nearest({ offsetX, offsetY }) {
    let [best, reach] = [undefined, REACH];
    for (const point of this.points) {
      const distance = Math.hypot(point.x - offsetX, point.y - offsetY);
      if (distance < reach) [best, reach] = [point, distance];
    }
    return best;
  }

  dragged({ offsetX }) {
    return [Math.min(this.dragStart, offsetX), Math.max(this.dragStart, offsetX)];
  }

  hover(event) {
    if (this.dragStart !== undefined) {
      const [left, right] = this.dragged(event);
      set(this.brush, { x: left, width: right - left });
      return;
    }
    const point = this.nearest(event);
    if (!point) return this.rest();
    const { tensor, x, y } = point;
    const tip = $("#tip");
    tip.replaceChildren(
      element("code", "", tensor.name),
      element("div", "", [tensor.place, tensor.role].filter(Boolean).join(", ")),
      element("div", "", tensor.reason ?? `relative L2 error ${scientific(tensor.error)}`),
    );
    tip.hidden = false;
    tip.style.left = `${clamp(x - tip.offsetWidth / 2, 0, this.right - tip.offsetWidth)}px`;
    tip.style.top = `${y + 14}px`;
    set(this.cursor, { cx: x, cy: y, r: 7 });
  }

  rest() {
    this.dragStart = undefined;
    $("#tip").hidden = true;
    set(this.cursor, { r: 0 });
    set(this.brush, { width: 0 });
  }
}

function clamp(value, low, high) {
  return Math.max(low, Math.min(value, high));
}

/** The next of 1, 2, 5, 10, 20 and so on. */
function roundUp(value) {
  const decade = 10 ** Math.floor(Math.log10(Math.max(1, value)));
  return decade * [1, 2, 5, 10].find((factor) => factor * decade >= value);
}

function set(node, attributes) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return node;
}

/** The stretches of `items` over which `key` stays the same. */
function runs(items, key) {
  const found = [];
  items.forEach((item, n) => {
    const value = key(item);
    if (found.at(-1)?.value === value) found.at(-1).end = n + 1;
    else found.push({ value, start: n, end: n + 1 });
  });
  return found;
}

