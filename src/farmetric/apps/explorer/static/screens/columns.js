// The Columns screen shows which columns matter, which way they point, and how they combine.

import { barChart, loadCharts, relationsChart } from "../charts.js";
import { card, h } from "../dom.js";
import { pagedTable } from "../paged_table.js";
import { Panel } from "../waiting.js";

const RELATIONS_HINT =
  "Orange: the distance uses the pair's sum. Blue: their difference. Grey: a category, used " +
  "together with the other. These are not correlations.";
const DIRECTIONS_HINT =
  "The mean target by value, in the training rows. These are not causal effects.";

export function mount(root) {
  const panel = new Panel();
  const chartsLoaded = loadCharts();
  root.append(h("h1.unseen", "Columns"), panel.element);
  panel.show("Loading the importances", "columns/columns", {}, async (answer) => {
    await chartsLoaded;
    const { names, relations, directions, kept, strongest, dropped } = answer;
    const tableCard = async (title, name, table) =>
      card(title, null, await pagedTable(name, table));
    return h(
      "div.stack",
      h(
        "div.halves",
        importanceCard(answer),
        names.length > 1 &&
          card("How the distance combines them", RELATIONS_HINT, relationsChart(relations)),
      ),
      directions.length > 0 &&
        card("Directions", DIRECTIONS_HINT, h("div.thirds", directions.map(directionChart))),
      h(
        "div.halves",
        kept.total > names.length && (await tableCard("All the kept columns", "kept", kept)),
        strongest.total > 0 && (await tableCard("The strongest relations", "relations", strongest)),
        dropped.total > 0 && (await tableCard("Columns that are not kept", "dropped", dropped)),
      ),
    );
  });
}

function importanceCard({ count, meaning, names, importances, errors }) {
  const shares = importances.map((share) => `${(100 * share).toFixed(1)}%`);
  const hint = `${count}. A bar is ${meaning}.${errors ? " The error bar is its margin of error." : ""}`;
  return card("Column importance", hint, barChart(names, importances, shares, errors));
}

function directionChart({ name, subject, groups, means, texts }) {
  return h("div", h("h3", name), h("p.hint", subject), barChart(groups, means, texts));
}
