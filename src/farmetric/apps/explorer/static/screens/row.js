// The Row screen shows one row: its prediction, its cells to edit, its reasons and its neighbours.

import { change, current, decodeObject, rowLink, toNumber } from "../address.js";
import { button, card, h, noteList, pairList } from "../dom.js";
import { askOnce, colourBy, defaultColouring, placeRows } from "../places.js";
import { rowSearch } from "../row_search.js";
import { Scatter } from "../scatter.js";
import { Panel } from "../waiting.js";
import { changesCard } from "./row_changes.js";
import { RowForm } from "./row_form.js";
import { comparablesGrid, neighbourTable } from "./row_neighbours.js";
import { reasonList } from "./row_reasons.js";

export function mount(root, model) {
  const title = h("h1", "Row");
  const actual = h("span.hint");
  const scatter = new Scatter("Where this row lies on the map");
  const answer = new Panel();
  const cells = new Panel();
  const reasons = new Panel();
  const comparables = new Panel();
  const neighbours = new Panel();
  const form = new RowForm();
  const changes = model.predicts ? changesCard(model) : null;
  const undo = button("Undo edits", () => change({ edits: null, search: null }));
  let isQuick = !model.arranged;

  root.append(
    h(
      "section.card.verdict",
      h("div", h("div.heading", title, actual), answer.element),
      scatter.element,
    ),
    h(
      "div.row-parts",
      h(
        "div.finder",
        rowSearch((row) => location.assign(rowLink(row))),
      ),
      h("div.why", model.predicts && card("Why", null, reasons.element)),
      h("div.cells", cellsCard(model, undo, cells)),
      h("div.findings.stack", changes?.element, neighboursCard(model, comparables, neighbours)),
    ),
  );
  askOnce(model, "colours/legend", { by: defaultColouring(model) }).then(
    (legend) => colourBy(scatter, legend),
    // The row's own panels say what is wrong.
    () => {},
  );
  placeRows(scatter, model, (quick) => {
    if (quick === isQuick || !root.isConnected) return;
    isQuick = quick;
    showView(current().view);
  });

  function renderCells(row, isNew) {
    title.textContent = `${isNew ? "New row" : "Row"} ${row.id}`;
    actual.textContent = row.actual ? `In the table, ${row.actual.join(" is ")}.` : "";
    changes?.setFields(row.fields);
    return row.fields.length ? form.build(row.fields) : pairList(row.glance);
  }

  function renderAnswer({ trail, nearest, answer: prediction, notes }) {
    scatter.set({ trail: trail.x.map((x, position) => [x, trail.y[position]]) });
    neighbours.put(neighbourTable(nearest));
    if (!prediction) return [h("p", "The yellow dot is this row on the map."), noteList(notes)];
    changes.setPrediction(prediction);
    return [
      h("p.answer", h("span.figure", prediction.figure), " ", prediction.subject),
      h("p.hint", prediction.detail, " ", prediction.remark),
      noteList(notes),
    ];
  }

  async function showView(view) {
    const row = { row: toNumber(view.row) ?? 0, new: "new" in view };
    const question = { ...row, edits: decodeObject(view.edits) };
    // A disabled button would lose the focus.
    undo.ariaDisabled = !view.edits;
    form.showEdits();
    changes?.show(question);
    cells.show("Reading the row", "row/form", row, (found) => renderCells(found, row.new));

    // The quickest answer is asked for first, so that typing does not queue up slow ones.
    const answered = answer.show(
      "Predicting",
      "row/answer",
      { ...question, quick: isQuick },
      renderAnswer,
    );
    if (answer.element.dataset.state === "busy") {
      for (const panel of [reasons, comparables, neighbours]) panel.fade();
    }
    if ((await answered) !== "shown" || !model.predicts) return;
    const outcome = await reasons.show(
      "Computing the contributions",
      "row/reasons",
      question,
      reasonList,
    );
    if (outcome === "replaced" || !model.hasComparables) return;
    comparables.show("Adjusting the comparables", "row/comparables", question, comparablesGrid);
  }

  return showView;
}

function cellsCard(model, undo, cells) {
  if (!model.hasColumns) return card("Its columns", null, cells.element);
  const followers = model.predicts
    ? "its prediction and map position update"
    : "its map position updates";
  return card("What if", `Edit a cell, and ${followers}.`, undo, cells.element);
}

function neighboursCard(model, comparables, neighbours) {
  const hint = "Shaded cells differ from this row's.";
  if (!model.hasComparables) return card("The most similar rows", hint, neighbours.element);
  const summary = h("summary", "The most similar rows, cell by cell");
  const details = h("details", summary, h("p.hint", hint), neighbours.element);
  return card("Comparables", null, comparables.element, details);
}
