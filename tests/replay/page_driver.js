// Uses the report of a replay as a reader would, and leaves what it saw in the document.

const all = (selector) => [...document.querySelectorAll(selector)];
const texts = (selector) => all(selector).map((node) => node.textContent);
const seen = {
  headings: texts(".fault h2"),
  source: texts(".fault mark"),
  labels: texts("#plot text"),
  rings: all("#plot circle.first").length,
  allowance: all("#plot .allowance").map((path) => path.getBBox().height > 0),
  blamed: texts("tr.first td.name"),
  injected: all("#x").length,
};
all("input[value=unpinned]")[0].click();
all("tr.tensor")[0].click();
seen.unchecked = texts("td.name");
seen.details = texts(".details dd");
document.documentElement.textContent = encodeURIComponent(JSON.stringify(seen));
