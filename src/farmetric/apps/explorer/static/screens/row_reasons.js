// These bars show each column's contribution to a row's prediction, and each word's.

import { bar, h } from "../dom.js";

export function reasonList({ subject, baseline, total, reasons, texts }) {
  const largest = largestMagnitude(reasons.map(({ size }) => size));
  const totalLine = (name, figure) =>
    h("li.total", h("span.name", name), h("span"), h("span.number", figure));
  const reasonLine = ({ name, value, size, figure }) =>
    h(
      "li",
      h("span.name", name, value != null && h("span.hint", ` = ${value}`)),
      h(
        "span.both",
        bar(Math.max(-size, 0) / largest, "down"),
        bar(Math.max(size, 0) / largest, "up"),
      ),
      h("span.number", figure),
    );
  return [
    h("p.hint", `Each column's contribution (Shapley value) to the ${subject}.`),
    h(
      "ul.reasons",
      totalLine("Baseline", baseline),
      reasons.map(reasonLine),
      totalLine("This row", total),
    ),
    texts.map(shadedWords),
  ];
}

function shadedWords({ name, words, sizes, figures }) {
  const largest = largestMagnitude(sizes);
  const shaded = (word, position) => {
    const channels = sizes[position] > 0 ? "213 94 0" : "0 114 178";
    const opacity = (0.45 * Math.abs(sizes[position])) / largest;
    const style = { background: `rgb(${channels} / ${opacity})` };
    return [h("span", { title: figures[position], style }, word.trim()), " "];
  };
  return [
    h("h3", `The words of ${name}`),
    h("p.words", words.map(shaded)),
    h("p.hint", "Orange words raise the prediction, and blue words lower it."),
  ];
}

function largestMagnitude(sizes) {
  return Math.max(...sizes.map(Math.abs)) || 1;
}
