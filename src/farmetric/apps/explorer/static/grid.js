// A table that sorts by a click on a heading.

import { change, current, link } from "./address.js";
import { button, fill, h } from "./dom.js";

/**
 * A line's cell in the column `linked` opens its row, and `extra` adds a last cell.
 * With `sortKey` the order is held in the address.
 */
export function grid({ columns, rows }, { linked = 0, isNew = false, extra, sortKey } = {}) {
  const body = h("tbody");
  const heads = columns.map((column, i) =>
    h(
      column.numbers ? "th.number" : "th",
      { scope: "col" },
      button(column.name, () => turn(i), "sort"),
    ),
  );
  const lines = (columns[0]?.texts ?? []).map((_, line) =>
    h(
      "tr",
      columns.map((column, i) => cell(column, line, i === linked)),
      extra && h("td.extra", extra(line)),
    ),
  );
  // The column's place from 1, negative for a falling order.
  let order = Number(current().view[sortKey] ?? 0);

  function cell({ texts, numbers }, line, isLinked) {
    const address = isLinked && rows && link("row", { row: rows[line], new: isNew ? 1 : null });
    const text = address ? h("a", { href: address }, texts[line]) : texts[line];
    return h(
      numbers
        ? "td.number"
        : texts[line].length > 28 && texts[line].includes(" ")
          ? "td.long"
          : "td",
      text,
    );
  }

  function turn(i) {
    const first = columns[i].numbers ? -i - 1 : i + 1;
    order = order === first ? -first : first;
    if (sortKey) change({ [sortKey]: order }, true);
    sort();
  }

  function sort() {
    const place = Math.abs(order) - 1;
    const { texts, numbers } = columns[place] ?? {};
    const compare = (a, b) =>
      numbers ? numbers[a] - numbers[b] : texts[a].localeCompare(texts[b], "en", { numeric: true });
    const sorted = [...lines.keys()].sort((a, b) => (texts ? Math.sign(order) * compare(a, b) : 0));
    fill(
      body,
      sorted.map((line) => lines[line]),
    );
    for (const [i, head] of heads.entries()) {
      head.ariaSort = i === place ? (order > 0 ? "ascending" : "descending") : null;
    }
  }

  sort();
  return lines.length
    ? scrolling(h("table", h("thead", h("tr", heads, extra && h("td"))), body))
    : h("p.hint", "There are none.");
}

export const scrolling = (table) => h("div.scrolling", { tabindex: 0 }, table);
