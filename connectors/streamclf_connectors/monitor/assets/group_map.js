// Draws the groups as a treemap, family by family, beside a list of their typical documents.
"use strict";

const GOLDEN_ANGLE = 137.5;
const { title, groups, documents } = JSON.parse(byId("view").textContent);
const grouped = groups.reduce((total, { size }) => total + size, 0);

byId("title").textContent = printable(title);
byId("total").textContent = `${grouped < documents ? `${whole(grouped)} of ` : ""}${counted(documents, "document", "documents")} in ${counted(groups.length, "group", "groups")}`;

const entries = groups.map(({ name, description, terms, size, typical, new_subject }) =>
  element(
    "details",
    { name: "group" },
    element("summary", {}, named(name), ...(new_subject ? [element("mark", {}, "New subject")] : []), element("span", {}, whole(size))),
    ...[...new Set([description, terms.join(", ")])].map((text) => element("p", { className: "soft" }, text)),
    element("ul", {}, ...typical.map(({ id, text }) => element("li", { title: id }, text))),
  ));
byId("groups").append(...entries);
if (entries.length) entries[0].open = true;

const families = [...new Set(groups.map(({ family }) => family))];
// Plotly reads markup in a label, so none is left in a name.
const label = (name) => printable(name).replace(/[<>&]/g, " ").replaceAll("_", "<br>");
const tiles = {
  type: "treemap",
  ids: [...groups.map((_, at) => `${at}`), ...families.map((family) => `family ${family}`)],
  parents: [...groups.map(({ family }) => `family ${family}`), ...families.map(() => "")],
  labels: [...groups.map(({ name }) => label(name)), ...families.map(() => "")],
  values: [...groups.map(({ size }) => size), ...families.map(() => 0)],
  hovertemplate: "%{label}<br>%{value:,} documents<extra></extra>",
  marker: {
    colors: [...groups.map(({ family }) => `hsl(${Math.round(family * GOLDEN_ANGLE) % 360}, 62%, 82%)`), ...families.map(() => "rgba(0, 0, 0, 0)")],
    pad: { t: 2, l: 2, r: 2, b: 2 },
    line: { width: 0 },
  },
  tiling: { pad: 2 },
  textfont: { color: "#171c28", size: 14, family: "Inter, system-ui, sans-serif" },
  textposition: "middle center",
  pathbar: { visible: false },
};
const layout = { margin: { t: 0, l: 0, r: 0, b: 0 }, paper_bgcolor: "rgba(0, 0, 0, 0)" };
Plotly.newPlot("map", [tiles], layout, { displayModeBar: false, responsive: true }).then((map) =>
  map.on("plotly_treemapclick", ({ points: [{ id }] }) => {
    if (entries[id]) Object.assign(entries[id], { open: true }).scrollIntoView({ block: "nearest" });
    return false; // No zooming.
  }));
