// The New rows screen answers for a file of rows that the model has not seen.
//
// While a file is being read, or after it was refused, the address has its key as `file`, with its
// `name` and its reading options. Once it is read, those give way to the key of its `rows`, and the
// server keeps the options with them. So they never apply to another file.

import { change, current, lastView, rememberView, rowLink } from "../address.js";
import { ask, upload } from "../api.js";
import { BLUE } from "../colours.js";
import { button, card, h, noteList } from "../dom.js";
import { dropZone, NO_READING, readingFields, readingOf } from "../files.js";
import { addGestures } from "../gestures.js";
import { pagedTable, resetTable } from "../paged_table.js";
import { placeRows } from "../places.js";
import { Scatter } from "../scatter.js";
import { downloadButton, inBackground, Panel } from "../waiting.js";

const NO_FILE = { file: null, name: null, ...NO_READING };
const MAP_HINT =
  "Blue dots are new rows, and orange crosses unfamiliar ones. The training rows are grey.";
const DOWNLOAD_HINT =
  "The download is your file with the results added. Its reasons come from a fast approximation " +
  "of the model, so they can differ a little from those on the Row screen.";
const MAX_CROSSES = 2000;

export function mount(root, model) {
  const readStatus = new Panel();
  const results = new Panel();
  const reading = readingFields(changeReading);
  const dismiss = button("Dismiss", () => change(NO_FILE, { replaces: true }));
  const zone = dropZone("Drop a table here, or choose a file", neededColumns(model), (file) =>
    inBackground(`Sending ${file.name}`, async () => {
      const key = await upload(file);
      if (root.isConnected) change({ ...NO_FILE, file: key, name: file.name });
    }),
  );
  const title = model.predicts ? "Predict new rows" : "Place new rows";
  let listed;
  root.append(
    h("h1.unseen", "New rows"),
    card(title, null, zone, readStatus.element, reading.element, dismiss),
    results.element,
  );

  function changeReading(changes) {
    if (current().view.file) change(changes, { replaces: true });
    else change({ file: listed.file, name: listed.name, ...listed.reading, ...changes });
  }

  function showReading() {
    const { view } = current();
    reading.element.hidden = !(view.file || listed);
    if (view.file) reading.show(view.name, readingOf(view));
    else if (listed) reading.show(listed.name, listed.reading);
  }

  async function readFile(view) {
    const body = { file: view.file, reading: readingOf(view) };
    const outcome = await readStatus.show(
      `Reading ${view.name}`,
      "new_rows/read",
      body,
      ({ key }) => {
        // The Row screen may have shown a row of the file before.
        if (lastView("row").new) rememberView("row", {});
        change({ ...NO_FILE, rows: key, ...resetTable("list") }, { replaces: true });
      },
    );
    if (outcome === "failed") {
      reading.element.open = true;
      dismiss.hidden = false;
    }
  }

  return (view) => {
    root.classList.toggle("filled", Boolean(view.rows));
    dismiss.hidden = true;
    if (view.file) readFile(view);
    else readStatus.put();
    if (view.rows) {
      results.show("Listing the rows", "new_rows/listed", {}, (answer) => {
        listed = answer;
        showReading();
        return resultCards(model, answer);
      });
    } else {
      listed = null;
      results.put();
    }
    showReading();
  };
}

function neededColumns({ kept }) {
  if (!kept.length) return "It needs their embeddings.";
  if (kept.length === 1) return `It needs the column ${kept[0]}.`;
  return `It needs the ${kept.length} columns that the model keeps.`;
}

async function resultCards(model, { title, familiarity, name, notes, table }) {
  const text = model.predicts ? "Download predictions with reasons" : "Download the nearest rows";
  const fileName = model.predicts ? "predictions.csv" : "nearest.csv";
  const download = downloadButton(text, "new_rows/results_file", fileName, { style: "primary" });
  return h(
    "div.stack",
    card(
      title,
      familiarity,
      noteList(notes),
      h("div.controls", download),
      model.predicts && h("p.hint", DOWNLOAD_HINT),
      await pagedTable("list", table, { isNew: true }),
    ),
    card(`${name} on the map`, MAP_HINT, mapWithNewRows(model)),
  );
}

function mapWithNewRows(model) {
  const scatter = new Scatter("The new rows among the training rows");
  const onPick = (point) => {
    if (point !== null) location.assign(rowLink(point - model.size, true));
  };
  addGestures(scatter, { onPick });
  placeRows(scatter, model, async (quick, stored) => {
    const { x, y, unfamiliar } = await ask("new_rows/places", { quick });
    const unfamiliarRows = [...x.keys()].filter((row) => unfamiliar[row]);
    scatter.set({
      points: { x: stored.x.concat(x), y: stored.y.concat(y) },
      colours: [BLUE],
      active: new Uint8Array(model.size + x.length).fill(1, model.size),
      crosses: unfamiliarRows.slice(0, MAX_CROSSES).map((row) => [x[row], y[row]]),
    });
  });
  return scatter.element;
}
