// These summaries stand beside the map: of the selected group, and of the picked row.

import { change, rowLink } from "../address.js";
import { bar, button, formatPercent, h, pairList } from "../dom.js";
import { pagedTable } from "../paged_table.js";
import { downloadButton } from "../waiting.js";

export function clearButton() {
  return button("Clear", () => change({ where: null, only: null, drawn: null }));
}

export async function groupSummary(group, selection) {
  const download = downloadButton("Download these rows", "map/group_file", "group.csv", {
    body: selection,
  });
  return [
    h("h2", group.title),
    group.mean && h("p", h("strong", group.mean), h("span.hint.block", `All rows: ${group.usual}`)),
    group.rule && h("p.rule", h("span", group.rule), h("span.hint.block", group.ruleQuality)),
    h("div.controls", download, clearButton()),
    group.differences.length > 0 && [
      h("h3", "What sets them apart"),
      h("ul.differences", group.differences.map(differenceBars)),
    ],
    h("h3", "Typical rows"),
    await pagedTable("typical", group.typical),
  ];
}

export function rowSummary({ id, actual, glance }, row) {
  return [
    h("h2", `Row ${id}`),
    pairList(actual ? [actual, ...glance] : glance),
    h(
      "div.controls",
      h("a.button.primary", { href: rowLink(row) }, "Open this row"),
      button("Close", () => change({ row: null })),
    ),
  ];
}

function differenceBars({ text, inside, outside }) {
  return h(
    "li",
    h("span.name", text),
    h(
      "span.pair",
      bar(inside),
      h("span", `${formatPercent(inside)} of these`),
      bar(outside, "rest"),
      h("span.hint", `${formatPercent(outside)} of others`),
    ),
  );
}
