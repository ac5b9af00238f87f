// This field finds a stored row by its id, or by a part of that or of its text.

import { button, formatCount, h, searchForm } from "./dom.js";
import { Panel } from "./waiting.js";

/** Build the field. An exact id goes straight to `onFound`, and any other text lists its matches. */
export function rowSearch(onFound) {
  const matchList = new Panel();
  const labels = { name: "find", label: "Find a row", placeholder: "id or text, then Enter" };
  const { form, input } = searchForm(labels, (text) => {
    if (text) matchList.show("Searching", "map/find", { text }, listMatches);
    else matchList.put();
  });

  function choose(row) {
    input.value = "";
    input.focus();
    matchList.put();
    onFound(row);
  }

  function listMatches({ isExact, count, matches }) {
    if (isExact) return choose(matches[0].row);
    const item = ({ row, label }) =>
      h(
        "li",
        button(label, () => choose(row), "item"),
      );
    const caption = `These are ${matches.length} of ${formatCount(count)}. Type more to narrow them.`;
    return [h("ul", matches.map(item)), count > matches.length && h("p.hint", caption)];
  }

  form.addEventListener("keydown", (event) => {
    if (event.key === "Escape") matchList.put();
  });
  form.append(h("div.matches", matchList.element));
  return form;
}
