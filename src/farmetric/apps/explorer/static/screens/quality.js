// Held-out scores, the cut-off, and subgroups.

import { change, current } from "../address.js";
import { againstTruth, loadCharts, tradeOff } from "../charts.js";
import { card, count, field, fill, h, percent, select, tiles } from "../dom.js";
import { grid } from "../grid.js";
import { downloader, Panel } from "../waiting.js";

const cutoffOf = (view) => Math.min(Math.max(Math.round(Number(view.cutoff)) || 50, 1), 99);

export function mount(root, { model }) {
  const [scores, chosen, subgroups] = [new Panel(), new Panel(), new Panel()];
  const splits = [
    ...model.columns.map((name) => [`column:${name}`, name]),
    ["target", model.target],
    ["segment", "segment"],
  ];
  const menu = select(splits, "", (by) => change({ by }), {
    name: "by",
  });
  const body = () => ({ cutoff: cutoffOf(current().view) });
  const isSought = model.positive != null;
  const loaded = model.predicts && loadCharts();
  let showCutoff;

  root.append(h("h1.unseen", "Quality"), scores.element);
  if (model.predicts) {
    const [title, text, name] = isSought
      ? ["Flagged rows just above the cut-off", "Download the flagged rows", "flagged.csv"]
      : ["The worst mistakes", "Download the mistakes", "mistakes.csv"];
    root.append(
      card(
        "By subgroup",
        `In brackets is each figure's 95% interval.${isSought ? " Precision is the share of the flags that are right, and recall the share caught." : ""}`,
        h("div.controls", field("Split by", menu)),
        subgroups.element,
      ),
      card(
        title,
        null,
        h("div.controls", downloader(text, "quality/chosen_file", body, name)),
        chosen.element,
      ),
    );
  }
  scores.show(
    "Scoring held-out rows",
    "quality/scores",
    {},
    async ({ title, rivals, cutoffs, confusions, estimates, ...found }) => {
      await loaded;
      const slider =
        cutoffs && cutoffCard(cutoffs, `${model.target} = ${model.classes[model.positive]}`);
      showCutoff = slider?.show;
      showCutoff?.(cutoffOf(current().view));
      return h(
        "div.stack",
        h(
          "div.halves",
          card("How good it is", title, tiles(found.tiles)),
          rivals &&
            card(
              "Beside simpler methods",
              rivals.title,
              grid(rivals.grid),
              rivals.sentences.map((text) => h("p", text)),
            ),
        ),
        slider?.element,
        confusions && card("What it mixes up most", null, grid(confusions)),
        estimates &&
          card(
            "Estimates against the truth",
            "A perfect estimate lies on the line.",
            againstTruth(estimates, model.target),
          ),
      );
    },
  );

  return (view) => {
    if (!model.predicts) return;
    const by = view.by ?? splits[0][0];
    menu.value = by;
    showCutoff?.(cutoffOf(view));
    chosen.show("Listing the rows", "quality/chosen", body(), grid);
    subgroups.show("Scoring the subgroups", "quality/subgroups", { ...body(), by }, grid);
  };
}

function cutoffCard(cutoffs, sought) {
  const [counts, curve, value] = [h("div"), h("div"), h("strong")];
  const slider = h("input", { type: "range", name: "cutoff", min: 1, max: 99 });
  const showCounts = (cutoff) => {
    const {
      flagged,
      caught,
      false_alarms: alarms,
      missed,
      precision,
      recall,
    } = cutoffs[cutoff - 1];
    value.textContent = `${cutoff}%`;
    fill(
      counts,
      tiles([
        {
          name: "Flagged",
          figure: count(flagged),
          detail: flagged ? `${percent(precision)} of them rightly` : "no row is that likely",
        },
        {
          name: "Caught",
          figure: count(caught),
          detail: `${percent(recall)} of those with ${sought}`,
        },
        { name: "False alarms", figure: count(alarms) },
        { name: "Missed", figure: count(missed) },
      ]),
    );
  };
  slider.addEventListener("input", () => showCounts(Number(slider.value)));
  slider.addEventListener("change", () => change({ cutoff: slider.value }, true));
  const label = h(
    "label.slider",
    h("span", `Flag a row if its chance of ${sought} is at least `, value),
    slider,
  );
  return {
    element: card("Choose a cut-off", null, h("div.halves", h("div", label, counts), curve)),
    show(cutoff) {
      slider.value = cutoff;
      showCounts(cutoff);
      fill(curve, tradeOff(cutoffs, cutoff));
    },
  };
}
