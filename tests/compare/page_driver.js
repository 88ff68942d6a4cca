// Uses the report as a reader would, and leaves what it saw in the document.

const all = (selector) => [...document.querySelectorAll(selector)];
const texts = (selector) => all(selector).map((node) => node.textContent);
const one = (selector) => document.querySelector(selector);
const names = () => texts("td.name");
const sortBy = (title) => all("th button").find((node) => node.textContent === title).click();
const seen = {};

function type(text) {
  one("[name=words]").value = text;
  one("[name=words]").dispatchEvent(new Event("input", { bubbles: true }));
}

function drag(from, to, y) {
  const plot = one("#plot");
  const box = plot.getBoundingClientRect();
  plot.setPointerCapture = () => {}; // There is no real pointer to capture.
  for (const [name, x] of [["pointerdown", from], ["pointerup", to]]) {
    plot.dispatchEvent(new PointerEvent(name, { clientX: box.x + x, clientY: box.y + y }));
  }
}

seen.opening = names()[3];
one("#previous").click();
seen.start = names();
seen.culprit = texts(".culprit code");
seen.source = texts(".failure mark");
seen.labels = texts("#plot text");
seen.points = all(".points").map((path) => path.getAttribute("d").split("M").length - 1);
seen.injected = all("#x").length;
one("#next").click();
seen.secondPage = one("#range").textContent;

sortBy("Relative L2");
seen.worst = names();
sortBy("Relative L2");
seen.best = names();
type("LAYER_");
sortBy("Tensor");
seen.byName = names();
type("no such name");
seen.nothing = [names(), one("#range").textContent];
type("");
one("[name=status][value=fail]").click();
seen.failing = one("#range").textContent;
one("[name=status][value='']").click();

const ring = () => ["cx", "cy"].map((name) => Number(one("circle.first").getAttribute(name)));
drag(0, ring()[0] + 1, 100);
seen.zoomed = one("#range").textContent;
const [x, y] = ring();
drag(x, x, y);
seen.details = texts(".details dd, .details mark");

document.documentElement.textContent = encodeURIComponent(JSON.stringify(seen));
