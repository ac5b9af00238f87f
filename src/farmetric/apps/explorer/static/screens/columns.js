import { bars, loadCharts, relations } from "../charts.js";
import { card, h } from "../dom.js";
import { grid } from "../grid.js";
import { Panel } from "../waiting.js";

const RELATIONS =
  "Orange: the distance reads the pair's sum. Blue: their difference. Grey: a category, read together with the other. These are no correlations.";

export function mount(root) {
  const panel = new Panel();
  const loaded = loadCharts();
  root.append(h("h1.unseen", "Columns"), panel.element);
  panel.show("Weighing the columns", "columns/columns", {}, async (found) => {
    await loaded;
    const shares = found.importances.map((share) => `${(100 * share).toFixed(1)}%`);
    const direction = ({ name, subject, groups, means, texts }) =>
      h("div", h("h3", name), h("p.hint", subject), bars(groups, means, texts));
    return h(
      "div.stack",
      h(
        "div.halves",
        card(
          "Which columns matter",
          `${found.count}. A bar is ${found.meaning}.${found.errors ? " Its line shows how unsure that is." : ""}`,
          bars(found.names, found.importances, shares, found.errors),
        ),
        found.names.length > 1 &&
          card("How the distance combines them", RELATIONS, relations(found.relations)),
      ),
      found.directions.length > 0 &&
        card(
          "Which way they point",
          "Among the training rows. This is no evidence of a cause.",
          h("div.thirds", found.directions.map(direction)),
        ),
      h(
        "div.halves",
        found.strongest.columns[0].texts.length > 0 &&
          card("The strongest relations", null, grid(found.strongest)),
        found.dropped.columns[0].texts.length > 0 &&
          card("Columns that are not kept", null, grid(found.dropped)),
      ),
    );
  });
}
