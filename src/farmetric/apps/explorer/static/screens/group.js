// Beside the map: what sets the chosen rows apart, and a glance at one row.

import { change, link } from "../address.js";
import { bar, button, h, percent } from "../dom.js";
import { grid } from "../grid.js";
import { downloader } from "../waiting.js";

export async function describeGroup(panel, selection, highlight) {
  const clear = () => button("Clear", () => change({ where: null, only: null, drawn: null }));
  const difference = ({ text, inside, outside }) =>
    h(
      "li",
      h("span.name", text),
      h(
        "span.pair",
        bar(inside),
        h("span", `${percent(inside)} of these`),
        bar(outside, "rest"),
        h("span.hint", `${percent(outside)} of others`),
      ),
    );
  await panel.show("Comparing the group", "map/group", selection, (group) => {
    highlight(group.rows);
    return [
      h("h2", group.title),
      group.mean &&
        h("p", h("strong", group.mean), h("span.hint.block", `All rows: ${group.usual}`)),
      group.rule && h("p.rule", group.rule, h("span.hint.block", group.fit)),
      h(
        "div.controls",
        downloader("Download these rows", "map/group_file", () => selection, "group.csv"),
        clear(),
      ),
      group.differences.length > 0 && [
        h("h3", "What sets them apart"),
        h("ul.differences", group.differences.map(difference)),
      ],
      h("h3", "Typical rows"),
      grid(group.typical),
    ];
  });
  const problem = panel.element.querySelector(".problem");
  if (problem && !problem.querySelector("button")) problem.append(" ", clear());
}

export function describeRow(panel, row) {
  panel.show("Reading the row", "row/form", { row }, ({ id, actual, glance }) => [
    h("h2", `Row ${id}`),
    h(
      "dl.pairs",
      [actual, ...glance].filter(Boolean).map(([name, value]) => [h("dt", name), h("dd", value)]),
    ),
    h(
      "div.controls",
      h("a.button.primary", { href: link("row", { row }) }, "Open this row"),
      button("Close", () => change({ row: null })),
    ),
  ]);
}
