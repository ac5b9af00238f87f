// The Map screen shows every stored row, and describes those that the user selects.

import { change, current, toNumber } from "../address.js";
import { ask } from "../api.js";
import { coloursRepeat, palette } from "../colours.js";
import { button, field, formatCount, h, noteList, searchForm, select } from "../dom.js";
import { addGestures } from "../gestures.js";
import { askOnce, colourBy, defaultColouring, labelsOf, placeRows } from "../places.js";
import { rowSearch } from "../row_search.js";
import { Scatter, WHOLE_MAP } from "../scatter.js";
import { inBackground, Panel } from "../waiting.js";
import { clearButton, groupSummary, rowSummary } from "./map_selection.js";

const HELP =
  "Nearby rows are similar under the learned metric. Click one, draw round a group, or pick a colour.";

export function mount(root, model) {
  const scatter = new Scatter(
    "Map of the rows. Arrow keys move it, plus and minus zoom, and Enter selects the rows in view.",
  );
  const legendPanel = new Panel();
  const rowPanel = new Panel();
  const groupPanel = new Panel();
  const clearAfterFailure = clearButton();
  const colourMenu = select(colourings(model), null, (by) => change({ by, only: null }), {
    name: "by",
  });
  const filterLabels = { name: "where", label: "Filter", placeholder: `such as ${model.example}` };
  const filter = searchForm(filterLabels, (where) => change({ where }));
  // Or a filter that is typed and left would look applied.
  filter.input.addEventListener("change", () => filter.form.requestSubmit());
  let legend;
  let ids;
  let shownView = {};

  root.append(
    h("h1.unseen", "Map"),
    h(
      "section.card.stage",
      h("div.controls", field("Colour by", colourMenu), filter.form, rowSearch(goToRow)),
      scatter.element,
    ),
    h(
      "aside.card",
      legendPanel.element,
      rowPanel.element,
      groupPanel.element,
      clearAfterFailure,
      model.notes.length > 0 &&
        h(
          "details",
          h("summary", `Notes on the table (${model.notes.length})`),
          noteList(model.notes),
        ),
    ),
  );
  addGestures(scatter, {
    onPick: (row) => change({ row }),
    onLasso: (rows) => inBackground("Selecting", () => selectRows(rows)),
    onZoom: () => change({ zoom: encodeZoom(scatter.state.zoom) }, { replaces: true }),
    describe: (row) => ids && `${ids[row]} · ${legend?.items[legend.codes[row]].name ?? ""}`,
  });
  scatter.canvas.addEventListener("pointerenter", async () => {
    ids = (await askOnce(model, "map/ids").catch(() => ({}))).ids;
  });
  placeRows(scatter, model, showMarks);

  function goToRow(row) {
    const { points, zoom } = scatter.state;
    const isZoomed = points && encodeZoom(zoom) !== null;
    const centred = isZoomed ? scatter.zoomCentredOn([points.x[row], points.y[row]]) : zoom;
    change({ row, zoom: encodeZoom(centred) });
  }

  /** Ring the picked row, and label the colours if the legend is not enough to tell them apart. */
  function showMarks() {
    const { row, by } = current().view;
    const { points } = scatter.state;
    if (!points) return;
    const needsLabels = legend && (coloursRepeat(legend) || by === "segment");
    scatter.set({
      trail: row in points.x ? [[points.x[row], points.y[row]]] : null,
      labels: needsLabels ? labelsOf(legend, points) : null,
    });
  }

  async function showLegend(by) {
    await legendPanel.show("Colouring", "colours/legend", { by }, (answer) => {
      legend = answer;
      colourBy(scatter, legend);
      showMarks();
      return legendList(legend);
    });
    for (const [code, item] of legendPanel.element.querySelectorAll("button").entries()) {
      item.ariaPressed = String(code) === current().view.only;
    }
  }

  async function showGroup(view, by) {
    const selection = { by, where: view.where, only: toNumber(view.only), drawn: view.drawn };
    clearAfterFailure.hidden = true;
    if (!(view.where || view.only || view.drawn)) {
      scatter.set({ active: null });
      groupPanel.put(!view.row && h("p.hint", HELP));
      return;
    }
    const outcome = await groupPanel.show(
      "Comparing the group",
      "map/group",
      selection,
      (group) => {
        const active = new Uint8Array(model.size);
        for (const row of group.rows) active[row] = 1;
        scatter.set({ active });
        return groupSummary(group, selection);
      },
    );
    if (outcome === "failed") {
      scatter.set({ active: null });
      clearAfterFailure.hidden = false;
    }
  }

  return (view) => {
    const by = view.by ?? defaultColouring(model);
    colourMenu.value = by;
    if (view.where !== shownView.where) filter.input.value = view.where ?? "";
    if (view.zoom !== shownView.zoom) scatter.set({ zoom: decodeZoom(view.zoom) });
    shownView = view;
    showMarks();
    showLegend(by);
    showGroup(view, by);
    const row = toNumber(view.row);
    if (row === null) rowPanel.put();
    else rowPanel.show("Reading the row", "row/form", { row }, (form) => rowSummary(form, row));
  };
}

function colourings(model) {
  const ofPredictions = [
    ["prediction", "the prediction"],
    ["error", "the error"],
  ];
  return [
    model.hasLabels ? ["target", model.target] : ["none", "nothing"],
    ...(model.predicts ? ofPredictions : []),
    ["segment", "segment"],
    ...model.columns.map((name) => [`column:${name}`, name]),
  ];
}

async function selectRows(rows) {
  if (!rows.length) throw new Error("No row lies there. Draw round some dots.");
  const { drawn } = await ask("map/remember", { rows });
  change({ drawn, only: null, row: null });
}

function legendList(legend) {
  const colours = palette(legend);
  const item = ({ name, size }, code) => {
    const toggle = () => {
      const isChosen = String(code) === current().view.only;
      change({ only: isChosen ? null : code, drawn: null, row: null });
    };
    const swatch = h("span.swatch", { style: { background: colours[code] } });
    const control = button(
      [swatch, h("span.name", name), h("span.hint", formatCount(size))],
      toggle,
      "item",
    );
    control.disabled = !size;
    return h("li", control);
  };
  return [
    h("h2", legend.title),
    coloursRepeat(legend) && h("p.hint", "Colours repeat. Pick one to see it alone."),
    h("ul.legend", legend.items.map(item)),
  ];
}

function encodeZoom({ magnification, x, y }) {
  if (magnification === 1 && !x && !y) return null;
  return [magnification, x, y].map((number) => number.toFixed(4)).join("_");
}

function decodeZoom(text = "") {
  const [magnification, x, y] = text.split("_").map(Number);
  return [magnification, x, y].every(Number.isFinite) ? { magnification, x, y } : WHOLE_MAP;
}
