// The Quality screen shows the held-out scores, and for a predictor what its errors are like.

import { change, settings } from "../address.js";
import { estimatesChart, loadCharts, tradeOffChart } from "../charts.js";
import {
  card,
  field,
  fill,
  formatClass,
  formatCount,
  formatPercent,
  h,
  noteList,
  select,
  tiles,
} from "../dom.js";
import { pagedTable, resetTable } from "../paged_table.js";
import { downloadButton, Panel } from "../waiting.js";

export function mount(root, model) {
  const scores = new Panel();
  root.append(h("h1.unseen", "Quality"), scores.element);
  scores.show("Scoring held-out rows", "quality/scores", {}, scoreCards);
  if (!model.predicts) return null;

  const decisions = new Panel();
  const subgroups = new Panel();
  const chosen = new Panel();
  const splits = [
    ...model.columns.map((name) => [`column:${name}`, name]),
    ["target", model.target],
    ["segment", "segment"],
  ];
  const onSplit = (by) => change({ by, ...resetTable("subgroups") });
  const splitMenu = select(splits, null, onSplit, { name: "by" });
  const chartsLoaded = loadCharts();
  let slider;

  root.append(
    decisions.element,
    subgroupsCard(model, splitMenu, subgroups),
    chosenCard(model, chosen),
  );
  decisions.show("Predicting out of fold", "quality/decisions", {}, async (answer) => {
    await chartsLoaded;
    const hint = `The scores below are for ${answer.rows}.`;
    if (answer.confusions) {
      return card("Most frequent errors", hint, await pagedTable("confusions", answer.confusions));
    }
    if (answer.estimates) {
      const chart = estimatesChart(answer.estimates, model.target);
      return card(
        "Predicted against actual",
        `${hint} A perfect prediction lies on the line.`,
        chart,
      );
    }
    slider = cutoffSlider(answer.cutoffs, formatClass(model.target, model.classes[model.positive]));
    slider.show();
    return card(
      "Choose a threshold",
      `It applies to every screen and download. ${hint}`,
      slider.element,
    );
  });

  return (view) => {
    const by = view.by ?? splits[0][0];
    splitMenu.value = by;
    slider?.show();
    subgroups.show("Scoring the subgroups", "quality/subgroups", { by }, ({ table }) =>
      pagedTable("subgroups", table),
    );
    chosen.show("Listing the rows", "quality/chosen", {}, ({ table }) =>
      pagedTable("chosen", table),
    );
  };
}

async function scoreCards({ title, tiles: figures, notes, baselines, sentences }) {
  const comparison = baselines && [
    await pagedTable("baselines", baselines),
    sentences.map((sentence) => h("p", sentence)),
  ];
  return h(
    "div.halves",
    card("Hold-out scores", title, tiles(figures), noteList(notes)),
    comparison && card("Comparison with baselines", "On the same rows.", comparison),
  );
}

function subgroupsCard(model, splitMenu, panel) {
  const terms =
    " Precision is the share of the flagged rows that are positive, and recall the share of the " +
    "positive rows that are flagged.";
  const hint = `In brackets is each score's 95% confidence interval.${model.positive === null ? "" : terms}`;
  return card("By subgroup", hint, h("div.controls", field("Split by", splitMenu)), panel.element);
}

function chosenCard(model, panel) {
  const flagged = {
    title: "The flagged rows",
    text: "Download the flagged rows",
    name: "flagged.csv",
  };
  const mistakes = {
    title: "The largest errors",
    text: "Download the errors",
    name: "mistakes.csv",
  };
  const { title, text, name } = model.positive === null ? mistakes : flagged;
  return card(
    title,
    null,
    h("div.controls", downloadButton(text, "quality/chosen_file", name)),
    panel.element,
  );
}

/** Build the slider, with the counts and the chart of the 99 `cutoffs`. */
function cutoffSlider(cutoffs, positiveName) {
  const input = h("input", { type: "range", name: "cutoff", min: 1, max: 99 });
  const valueText = h("strong");
  const counts = h("div");
  const chart = h("div");
  const caption = h(
    "span",
    `Flag a row if its probability of ${positiveName} is at least `,
    valueText,
  );
  let shownCutoff;

  function showCounts(cutoff) {
    valueText.textContent = `${cutoff}%`;
    fill(counts, countTiles(cutoffs[cutoff - 1], positiveName));
  }

  input.addEventListener("input", () => showCounts(Number(input.value)));
  input.addEventListener("change", () => change({ cutoff: input.value }, { replaces: true }));
  return {
    element: h("div.halves", h("div", h("label.slider", caption, input), counts), chart),
    show() {
      const { cutoff } = settings();
      if (cutoff === shownCutoff) return;
      shownCutoff = cutoff;
      input.value = cutoff;
      showCounts(cutoff);
      fill(chart, tradeOffChart(cutoffs, cutoff));
    },
  };
}

function countTiles({ flagged, caught, false_alarms, missed, precision, recall }, positiveName) {
  return tiles([
    {
      name: "Flagged",
      figure: formatCount(flagged),
      detail: flagged ? `precision ${formatPercent(precision)}` : "no row reaches the threshold",
    },
    {
      name: "True positives",
      figure: formatCount(caught),
      detail: `recall ${formatPercent(recall)} of those with ${positiveName}`,
    },
    { name: "False positives", figure: formatCount(false_alarms) },
    { name: "False negatives", figure: formatCount(missed) },
  ]);
}
