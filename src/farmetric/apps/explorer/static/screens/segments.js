import { change, current, link, number } from "../address.js";
import { palette } from "../colours.js";
import { card, field, h, select } from "../dom.js";
import { grid } from "../grid.js";
import { labelsOf, placeRows, remembered } from "../places.js";
import { Scatter } from "../scatter.js";
import { downloader, Panel } from "../waiting.js";

const COUNTS = [["", "automatic"], 2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 20, 30, 50];
const FIT =
  "A rule only describes its segment. “Covers” is the share of the segment's rows that meet it, and “exact” the share of all rows meeting it that are in the segment.";

export function mount(root, { model }) {
  const panel = new Panel();
  const scatter = new Scatter("The segments on the map");
  const menu = select(COUNTS, "", (segments) => change({ segments, sort: null }), {
    name: "segments",
  });
  const body = () => ({ segments: number(current().view.segments) });
  const controls = h(
    "div.controls",
    field("Number of segments", menu),
    downloader("Download every row's segment", "lists/segments_file", body, "segments.csv"),
  );
  root.append(
    h("h1.unseen", "Segments"),
    card("Groups of rows that are alike", null, controls, panel.element),
    card(null, null, scatter.element),
  );
  let legend;
  const label = () => {
    const { points } = scatter.state;
    if (legend && points)
      scatter.set({
        codes: legend.codes,
        colours: palette(legend),
        labels: labelsOf(legend, points),
      });
  };
  placeRows(scatter, model, label);
  return (view) => {
    menu.value = view.segments ?? "";
    panel.show("Finding the segments", "lists/segments", body(), async (found) => {
      legend = await remembered(model, "colours/legend", { by: "segment", ...body() });
      label();
      const extra = (only) =>
        h("a", { href: link("map", { by: "segment", only, ...body() }) }, "On the map");
      return [
        grid(found, { linked: found.columns.length - 1, extra, sortKey: "sort" }),
        h("p.hint", FIT),
      ];
    });
  };
}
