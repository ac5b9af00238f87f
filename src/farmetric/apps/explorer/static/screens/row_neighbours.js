// These tables set a row beside its nearest stored rows. Each line is a column of the data.

import { rowLink } from "../address.js";
import { h, scrolling } from "../dom.js";

// A longer cell is a sentence, which needs the width.
const MAX_SHORT_TEXT = 40;

/** Compare cells. A line has a column's name, the row's text, and the text of each neighbour. */
export function neighbourTable({ rows, ids, lines }) {
  const links = ids.map((id, position) => h("a", { href: rowLink(rows[position]) }, id));
  const rowNames = ["this row", ...links];
  const columnNames = lines.map(([name]) => name);
  const cells = lines.map(([, ...texts]) =>
    texts.map((text, position) => {
      const cell = h("td", text);
      cell.classList.toggle("own", position === 0);
      cell.classList.toggle("differs", texts[0] !== "" && text !== texts[0]);
      cell.classList.toggle("long", text.length > MAX_SHORT_TEXT);
      return cell;
    }),
  );
  const hasSentences = lines.flat().some((text) => text.length > MAX_SHORT_TEXT);
  if (!hasSentences) return tableOf(rowNames, columnNames, cells);
  const transposed = rowNames.map((_, position) => cells.map((line) => line[position]));
  return tableOf(columnNames, rowNames, transposed);
}

/** Show the appraiser's grid. A line has a title, the subject's text, and two a comparable. */
export function comparablesGrid({ target, indicated, lines, rows, method }) {
  const [header, ...body] = lines;
  const links = rows.map((row, rank) => h("a", { href: rowLink(row) }, header[2 + 2 * rank]));
  const cells = body.map(([, subject, ...pairs]) => [
    h("td.own", subject),
    rows.map((_, rank) => {
      const [text, amount] = pairs.slice(2 * rank);
      return h("td", text, amount && h("span.amount", amount));
    }),
  ]);
  const titles = body.map(([title]) => title);
  return [
    h(
      "p",
      `Adjusted to this row, its most similar rows indicate ${target} `,
      h("strong", indicated),
      ".",
    ),
    tableOf(["this row", ...links], titles, cells),
    h(
      "details",
      h("summary", "How to read this grid"),
      method.map((text) => h("p.hint", text)),
    ),
  ];
}

function tableOf(columnHeadings, lineHeadings, cells) {
  const headings = columnHeadings.map((heading) => h("th", { scope: "col" }, heading));
  const lines = lineHeadings.map((heading, position) =>
    h("tr", h("th", { scope: "row" }, heading), cells[position]),
  );
  return scrolling(h("table.compared", h("thead", h("tr", h("td"), headings)), h("tbody", lines)));
}
