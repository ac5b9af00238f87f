// The Segments screen lists the clusters of rows with their rules, and shows them on the map.

import { change, lastView, link, rememberView } from "../address.js";
import { ask } from "../api.js";
import { card, field, h, select } from "../dom.js";
import { pagedTable, resetTable } from "../paged_table.js";
import { colourBy, labelsOf, placeRows } from "../places.js";
import { Scatter } from "../scatter.js";
import { downloadButton, Panel } from "../waiting.js";

const COUNTS = [["", "automatic"], 2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 20, 30, 50];
const RULE_HINT =
  "A rule only describes its segment. Its recall is the share of the segment's rows that meet " +
  "it, and its precision the share of all rows meeting it that are in the segment.";

export function mount(root, model) {
  const panel = new Panel();
  const scatter = new Scatter("The segments on the map");
  const menu = select(COUNTS, "", chooseCount, { name: "segments" });
  const download = downloadButton(
    "Download every row's segment",
    "lists/segments_file",
    "segments.csv",
  );
  const controls = h("div.controls", field("Number of segments", menu), download);
  let legend;

  root.append(
    h("h1.unseen", "Segments"),
    card("Clusters of similar rows", null, controls, panel.element),
    card(null, null, scatter.element),
  );
  placeRows(scatter, model, showLabels);

  function showLabels() {
    const { points } = scatter.state;
    if (!legend || !points) return;
    colourBy(scatter, legend);
    scatter.set({ labels: labelsOf(legend, points) });
  }

  async function render({ table }) {
    legend = await ask("colours/legend", { by: "segment" });
    showLabels();
    const renderExtra = (only) =>
      h("a", { href: link("map", { by: "segment", only }) }, "On the map");
    const linkedColumn = table.columns.length - 1;
    return [await pagedTable("list", table, { linkedColumn, renderExtra }), h("p.hint", RULE_HINT)];
  }

  return (view) => {
    menu.value = view.segments ?? "";
    panel.show("Finding the segments", "lists/segments", {}, render);
  };
}

function chooseCount(segments) {
  // The segment that was picked on the map is no longer the same rows.
  const mapView = lastView("map");
  if (mapView.by === "segment") rememberView("map", { ...mapView, only: null });
  change({ segments, ...resetTable("list") });
}
