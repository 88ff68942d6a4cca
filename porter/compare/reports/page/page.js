// Joins the filters to the plot and the table, which always show the same tensors.

const filters = $("#filters");
const table = new Table();
const plot = new Plot({ onPick: (tensor) => table.reveal(tensor), onZoom: zoomTo });
let zoom;

function zoomTo(from = 1, to = tensors.length) {
  zoom = { from, to };
  $("#unzoom").hidden = from === 1 && to === tensors.length;
  refresh();
}

function refresh() {
  const { words, place, status } = Object.fromEntries(new FormData(filters));
  const wanted = words.toLowerCase().split(/\s+/);
  const shown = tensors.slice(zoom.from - 1, zoom.to).filter((tensor) => {
    if ((status && tensor.status !== status) || (place && tensor.place !== place)) return false;
    tensor.words ??= [tensor.name, tensor.role, tensor.origin, tensor.op, sourceOf(tensor)]
      .join(" ")
      .toLowerCase();
    return wanted.every((word) => tensor.words.includes(word));
  });
  plot.draw(shown);
  table.draw(shown);
}

const places = new Set(tensors.map((tensor) => tensor.place).filter(Boolean));
for (const place of places) filters.elements.place.add(new Option(place));
filters.elements.place.hidden = places.size < 2;
filters.oninput = refresh;
filters.onsubmit = (event) => event.preventDefault();
$("#unzoom").onclick = () => zoomTo();
document.querySelectorAll(".failure").forEach((section, n) => {
  for (const name of section.querySelectorAll(".culprit code")) {
    name.replaceWith(breakable(name.textContent));
  }
  section.append(excerptOf(tensors[data.explained[n]].source));
});
$("#no-script").remove();
$("main").hidden = false;
zoomTo();
if (first) table.startNear(first);
