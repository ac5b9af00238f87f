// A file of new rows.

import { change, current, link } from "../address.js";
import { ask, upload } from "../api.js";
import { BLUE } from "../colours.js";
import { card, fill, h, notes } from "../dom.js";
import { dropZone, readingOf, readingOptions } from "../files.js";
import { steer } from "../gestures.js";
import { grid } from "../grid.js";
import { placeRows } from "../places.js";
import { Scatter } from "../scatter.js";
import { downloader, Panel, problem, progress } from "../waiting.js";

export function mount(root, { model }) {
  const [results, status] = [new Panel(), h("div")];
  const reading = readingOptions((changes) => {
    change(changes, true);
    read();
  });
  const what = model.predicts ? "Predict new rows" : "Place new rows";
  const needs = model.kept.length
    ? `It needs the ${model.kept.length === 1 ? `column ${model.kept[0]}` : `${model.kept.length} columns that the model keeps`}.`
    : "It needs their embeddings.";
  const saving =
    "A saved model holds the rows of its table, and the report shows a few. Share them as you would share that data.";
  root.append(
    h("h1.unseen", "New rows"),
    card(
      what,
      null,
      dropZone("Drop a table here, or choose a file", needs, read),
      reading.element,
      status,
    ),
    results.element,
    h("p.hint", saving),
  );

  async function read(file) {
    fill(status, progress("Reading the rows"));
    try {
      if (file) await upload(file, true);
      await ask("new_rows/read", readingOf(current().view));
      fill(status);
      results.put();
      show();
    } catch (error) {
      fill(status, problem(error));
    }
  }

  function show() {
    results.show("Listing the rows", "new_rows/listed", {}, (found) => {
      root.classList.toggle("filled", Boolean(found.grid));
      if (!found.grid) return null;
      const text = model.predicts
        ? "Download predictions with reasons"
        : "Download the nearest rows";
      const save = downloader(
        text,
        "new_rows/results_file",
        () => ({}),
        model.predicts ? "predictions.csv" : "nearest.csv",
        "primary",
      );
      return h(
        "div.stack",
        card(
          found.title,
          found.familiarity,
          notes(found.notes),
          h("div.controls", save),
          onMap(model),
          h(
            "p.hint",
            "Blue dots are new rows, and orange crosses unfamiliar ones. The training rows are grey.",
          ),
        ),
        card(null, found.caption, grid(found.grid, { isNew: true, sortKey: "sort" })),
      );
    });
  }

  show();
  return reading.update;
}

function onMap(model) {
  const scatter = new Scatter("The new rows among the training rows");
  steer(scatter, {
    picked: (row) => row != null && location.assign(link("row", { row: row - model.size, new: 1 })),
  });
  placeRows(scatter, model, async (quick, stored) => {
    const { x, y, unfamiliar } = await ask("new_rows/places", { quick });
    scatter.set({
      points: { x: stored.x.concat(x), y: stored.y.concat(y) },
      colours: [BLUE],
      active: new Uint8Array(model.size + x.length).fill(1, model.size),
      crosses: x.flatMap((across, i) => (unfamiliar[i] ? [[across, y[i]]] : [])).slice(0, 2000),
    });
  });
  return scatter.element;
}
