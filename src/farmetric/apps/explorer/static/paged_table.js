// Every table of answers is this one component. The server (paging.py) sorts, filters and pages
// all the lines. The address holds the order, the filter and the page, under the table's name.

import { change, current, rowLink } from "./address.js";
import { ask } from "./api.js";
import { button, fill, h, scrolling } from "./dom.js";
import { Panel } from "./waiting.js";

const TYPING_PAUSE_MS = 200;
// A shorter table can be read at a glance, and gets no filter.
const MIN_FILTERED_LINES = 11;

/** Return the changes to a view that undo the order, the filter and the page of a table. */
export function resetTable(name) {
  return { [`${name}.sort`]: null, [`${name}.filter`]: null, [`${name}.page`]: null };
}

/**
 * Build a table, given its first page from the server.
 *
 * These are the options:
 * - `linkedColumn` is the position of the column whose cells open their rows.
 * - `isNew` says that those are new rows.
 * - `renderCell(texts, position)` may return what to show for a cell, given its line's texts.
 * - `renderExtra(line)` returns a last cell, given the line's position in the unsorted table.
 */
export async function pagedTable(name, firstPage, options = {}) {
  if (!firstPage.total) return h("p.hint", firstPage.caption);
  const panel = new Panel();
  const filter = filterInput(name);
  const render = (page) => [tableOf(name, page, options), pagerOf(name, page)];
  const element = h("div.paged", firstPage.total >= MIN_FILTERED_LINES && filter, panel.element);

  let request = pageRequest(name, firstPage.key);
  const isFirstPage = !request.page && request.sort === null && !request.search;
  panel.put(render(isFirstPage ? firstPage : await ask("opening/page", request)));
  filter.value = request.search;

  addEventListener("hashchange", function followAddress() {
    if (!element.isConnected) return removeEventListener("hashchange", followAddress);
    const wanted = pageRequest(name, firstPage.key);
    if (JSON.stringify(wanted) === JSON.stringify(request)) return;
    request = wanted;
    if (!filter.dataset.typing) filter.value = request.search;
    panel.show("Listing", "opening/page", request, render);
  });
  return element;
}

/** Read the address. Its `sort` counts the columns from 1, and is negative for a falling order. */
function pageRequest(name, key) {
  const { view } = current();
  const order = Number.parseInt(view[`${name}.sort`], 10) || 0;
  const pageNumber = Number.parseInt(view[`${name}.page`], 10) || 1;
  return {
    key,
    page: Math.max(pageNumber - 1, 0),
    sort: order ? Math.abs(order) - 1 : null,
    descending: order < 0,
    search: view[`${name}.filter`] ?? "",
  };
}

function changeTable(name, { page = null, ...others }) {
  const changes = Object.entries({ page, ...others });
  const named = changes.map(([key, value]) => [`${name}.${key}`, value]);
  change(Object.fromEntries(named), { replaces: true });
}

function filterInput(name) {
  const input = h("input.filter", {
    type: "search",
    name: `${name}.filter`,
    placeholder: "Filter this list",
    "aria-label": "Filter this list",
    maxlength: 200,
    autocomplete: "off",
  });
  let pause;
  input.addEventListener("input", () => {
    clearTimeout(pause);
    input.dataset.typing = true;
    pause = setTimeout(() => {
      delete input.dataset.typing;
      if (input.isConnected) changeTable(name, { filter: input.value });
    }, TYPING_PAUSE_MS);
  });
  return input;
}

function tableOf(name, page, { linkedColumn = 0, isNew = false, renderCell, renderExtra }) {
  const headings = page.columns.map((column, position) => headingOf(name, column, position));
  const lines = page.lines.map((line, offset) => {
    const texts = page.columns.map((column) => column.texts[offset]);
    const cells = page.columns.map((column, position) => {
      const text = texts[position];
      const isLink = page.rows && position === linkedColumn;
      const content = isLink ? h("a", { href: rowLink(page.rows[offset], isNew) }, text) : text;
      return fill(emptyCell(column, text), renderCell?.(texts, position) ?? content);
    });
    return h("tr", cells, renderExtra && h("td.extra", renderExtra(line)));
  });
  const head = h("thead", h("tr", headings, renderExtra && h("td")));
  return scrolling(h("table", head, h("tbody", lines)));
}

function headingOf(name, column, position) {
  const { sort, descending } = pageRequest(name);
  const isSorted = sort === position;
  // The first click puts the largest numbers first, and text from A to Z.
  const willDescend = isSorted ? !descending : column.isNumeric;
  const onclick = () => changeTable(name, { sort: (willDescend ? -1 : 1) * (position + 1) });
  const direction = descending ? "descending" : "ascending";
  return h(
    column.isNumeric ? "th.number" : "th",
    { scope: "col", "aria-sort": isSorted && direction },
    button(column.name, onclick, "sort"),
  );
}

function emptyCell(column, text) {
  if (column.isNumeric) return h("td.number");
  const canWrap = text.length > 28 && text.includes(" ");
  return h(canWrap ? "td.long" : "td");
}

function pagerOf(name, { page, pageCount, caption, total, lines }) {
  if (lines.length === total) return null;
  const turnTo = (text, number) => {
    const control = button(text, () => changeTable(name, { page: number + 1 }));
    control.disabled = number === page || number < 0 || number >= pageCount;
    return control;
  };
  return h(
    "div.controls.pager",
    h("span.hint", { role: "status" }, caption),
    pageCount > 1 && [
      turnTo("First", 0),
      turnTo("Previous", page - 1),
      turnTo("Next", page + 1),
      turnTo("Last", pageCount - 1),
    ],
  );
}
