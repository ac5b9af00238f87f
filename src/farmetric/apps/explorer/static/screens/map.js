import { change, current, number } from "../address.js";
import { ask } from "../api.js";
import { palette, repeats } from "../colours.js";
import { button, count, field, h, notes, prompt, select } from "../dom.js";
import { steer } from "../gestures.js";
import { labelsOf, placeRows, remembered, usualColouring } from "../places.js";
import { Scatter } from "../scatter.js";
import { aside, Panel } from "../waiting.js";
import { describeGroup, describeRow } from "./group.js";
import { idSearch } from "./search.js";

const HELP =
  "Rows that lie close are alike in what matters. Click one, draw round a group, or pick a colour.";

export function mount(root, { model }) {
  const scatter = new Scatter(
    "Map of the rows. Arrow keys move it, plus and minus zoom, and Enter selects the rows in view.",
  );
  const [key, group, picked] = [new Panel(), new Panel(), new Panel()];
  const colourings = [
    model.hasLabels ? ["target", model.target] : ["none", "nothing"],
    ...(model.predicts
      ? [
          ["prediction", "the prediction"],
          ["error", "the error"],
        ]
      : []),
    ["segment", "segment"],
    ...model.columns.map((name) => [`column:${name}`, name]),
  ];
  const colourMenu = select(colourings, null, (by) => change({ by, only: null }), { name: "by" });
  const filter = prompt("Filter", `such as ${model.example}`, (where) => change({ where }));
  let [legend, ids, zoom] = [];

  root.append(
    h("h1.unseen", "Map"),
    h(
      "section.card.stage",
      h(
        "div.controls",
        field("Colour by", colourMenu),
        filter.form,
        idSearch(model, (row) => change({ row })),
      ),
      scatter.element,
    ),
    h(
      "aside.card",
      key.element,
      picked.element,
      group.element,
      model.notes.length > 0 &&
        h(
          "details",
          h("summary", `Notes on the table (${model.notes.length})`),
          notes(model.notes),
        ),
    ),
  );
  steer(scatter, {
    picked: (row) => change({ row }),
    drawn: (rows) =>
      aside("Selecting", async () => {
        if (!rows.length) throw new Error("No row lies there. Draw round some dots.");
        change({ drawn: (await ask("map/remember", { rows })).drawn, only: null, row: null });
      }),
    zoomed: (now) => {
      zoom =
        now[0] === 1 && !now[1] && !now[2]
          ? undefined
          : now.map((each) => each.toFixed(4)).join("_");
      change({ zoom }, true);
    },
    describe: (row) => ids && `${ids[row]} · ${legend?.items[legend.codes[row]].name ?? ""}`,
  });
  scatter.canvas.addEventListener("pointerenter", async () => {
    ({ ids } = await remembered(model, "map/ids"));
  });
  placeRows(scatter, model, () => mark(current().view));

  function mark(view) {
    const { points } = scatter.state;
    const hasRow = points && view.row in points.x;
    const isLabelled = points && legend && (repeats(legend) || view.by === "segment");
    scatter.set({
      trail: hasRow ? [[points.x[view.row], points.y[view.row]]] : null,
      labels: isLabelled ? labelsOf(legend, points) : null,
    });
  }

  function press() {
    for (const [i, item] of key.element.querySelectorAll(".legend button").entries()) {
      item.ariaPressed = String(i) === current().view.only;
    }
  }

  return (view) => {
    const colouring = { by: view.by ?? usualColouring(model), segments: number(view.segments) };
    const selection = { where: view.where, only: number(view.only), drawn: view.drawn };
    colourMenu.value = colouring.by;
    if (document.activeElement !== filter.input) filter.input.value = view.where ?? "";
    if (view.zoom !== zoom) {
      const parts = view.zoom?.split("_").map(Number);
      scatter.set({ zoom: parts?.length === 3 && parts.every(Number.isFinite) ? parts : null });
      zoom = view.zoom;
    }
    press();
    mark(view);
    key
      .show("Colouring", "colours/legend", colouring, (answer) => {
        legend = answer;
        scatter.set({ codes: answer.codes, colours: palette(answer) });
        mark(current().view);
        return legendOf(answer);
      })
      .then(press);
    if (view.row) describeRow(picked, Number(view.row));
    else picked.put();
    if (Object.values(selection).every((each) => each == null)) {
      scatter.set({ active: null });
      return group.put(!view.row && h("p.hint", HELP));
    }
    describeGroup(group, { ...colouring, ...selection }, (rows) => {
      const active = new Uint8Array(model.size);
      for (const row of rows) active[row] = 1;
      scatter.set({ active });
    });
  };
}

function legendOf(legend) {
  const colours = palette(legend);
  const item = ({ name, size }, i) => {
    const parts = [
      h("span.swatch", { style: { background: colours[i] } }),
      h("span.name", name),
      h("span.hint", count(size)),
    ];
    const toggle = () =>
      change({ only: String(i) === current().view.only ? null : i, drawn: null, row: null });
    return h("li", Object.assign(button(parts, toggle, "item"), { disabled: !size }));
  };
  return [
    h("h2", legend.title),
    repeats(legend) && h("p.hint", "Colours repeat. Pick one to see it alone."),
    h("ul.legend", legend.items.map(item)),
  ];
}
