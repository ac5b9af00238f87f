import { card, h, notes } from "../dom.js";
import { grid } from "../grid.js";
import { downloader, Panel } from "../waiting.js";

export function mount(root, { model }) {
  const panel = new Panel();
  const doubt = model.classes.length
    ? "Doubt is the chance that the model gives to any other class than the given one."
    : "A doubt of 1 is a miss of half the width of the row's 90% range. About one correct row in ten is above 1.";
  const hint = `Each row is judged by a model that had not learned from it. ${doubt} A surprising row looks just like a wrong one, so check the source.`;
  const all = downloader(
    "Download all rows, ranked",
    "lists/suspects_file",
    () => ({}),
    "suspects.csv",
  );
  root.append(
    h("h1.unseen", "Suspects"),
    card(`Rows whose ${model.target} may be wrong`, hint, h("div.controls", all), panel.element),
  );
  panel.show("Judging the rows", "lists/suspects", {}, (found) => [
    notes(found.notes),
    grid(found, { sortKey: "sort" }),
  ]);
}
