// The Suspects screen lists the stored rows whose target may be wrong.

import { card, h, noteList } from "../dom.js";
import { pagedTable } from "../paged_table.js";
import { downloadButton, Panel } from "../waiting.js";

const CLASS_HINT =
  "These are the rows for which another class is likelier than the given one, out of fold. " +
  "Doubt is the probability of all the other classes.";
const NUMBER_HINT =
  "These are the rows whose doubt is above 1: out of fold, the absolute residual exceeds half " +
  "the width of the 90% prediction interval. About 10% of correct rows do too.";
const CAUTION = "Hard examples look like label errors, so check the source.";

export function mount(root, model) {
  const panel = new Panel();
  const hint = `${model.classes.length ? CLASS_HINT : NUMBER_HINT} ${CAUTION}`;
  const download = downloadButton("Download these rows", "lists/suspects_file", "suspects.csv");
  root.append(
    h("h1.unseen", "Suspects"),
    card(
      `Likely label errors in ${model.target}`,
      hint,
      h("div.controls", download),
      panel.element,
    ),
  );
  panel.show("Scoring the rows", "lists/suspects", {}, async ({ notes, table }) => [
    noteList(notes),
    await pagedTable("list", table),
  ]);
}
