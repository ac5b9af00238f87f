// These functions put the stored rows on a map. Several screens have one.

import { ask } from "./api.js";
import { palette } from "./colours.js";
import { h } from "./dom.js";
import { problem, progress } from "./waiting.js";

const cachedAnswers = new Map();

/** Ask only once a question whose answer depends on the model and on none of the settings. */
export function askOnce(model, path, body = {}) {
  const key = JSON.stringify([model.key, path, body]);
  if (!cachedAnswers.has(key)) {
    const answer = ask(path, body);
    cachedAnswers.set(key, answer);
    answer.catch(() => cachedAnswers.delete(key));
  }
  return cachedAnswers.get(key);
}

/** Show the quick layout at once, and then that by t-SNE. `onPlaced` is told of each. */
export async function placeRows(scatter, model, onPlaced) {
  const status = h("div.overlay", progress("Arranging the map"));
  scatter.element.append(status);
  try {
    for (const quick of model.arranged ? [false] : [true, false]) {
      const points = await askOnce(model, "map/places", { quick });
      if (!quick) model.arranged = true;
      scatter.set({ points });
      await onPlaced(quick, points);
    }
    status.remove();
  } catch (error) {
    status.replaceChildren(problem(error));
  }
}

export function defaultColouring(model) {
  return model.hasLabels ? "target" : "none";
}

export function colourBy(scatter, legend) {
  scatter.set({ codes: legend.codes, colours: palette(legend) });
}

/** Return a label for each colour, at that of its rows which lies nearest to their median. */
export function labelsOf({ items, codes }, { x, y }, { maxRows = 500, maxLength = 26 } = {}) {
  const members = items.map(() => []);
  for (const [row, code] of codes.entries()) {
    if (members[code].length < maxRows) members[code].push(row);
  }
  return members.flatMap((rows, code) => {
    const { name, muted } = items[code];
    if (!rows.length || muted) return [];
    const middleX = median(rows.map((row) => x[row]));
    const middleY = median(rows.map((row) => y[row]));
    const distance = (row) => Math.hypot(x[row] - middleX, y[row] - middleY);
    return {
      text: name.length > maxLength ? `${name.slice(0, maxLength - 1)}…` : name,
      row: rows.reduce((best, row) => (distance(row) < distance(best) ? row : best)),
    };
  });
}

function median(values) {
  return values.sort((a, b) => a - b)[Math.floor(values.length / 2)];
}
