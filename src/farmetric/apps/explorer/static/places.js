// The stored rows' places and colours, which several screens show.

import { ask } from "./api.js";
import { palette } from "./colours.js";
import { h } from "./dom.js";
import { problem, progress } from "./waiting.js";

const known = new Map();

/** An answer that never changes for a model. */
export function remembered(model, path, body = {}) {
  const key = JSON.stringify([model.stamp, path, body]);
  if (!known.has(key)) {
    known.set(key, ask(path, body));
    known.get(key).catch(() => known.delete(key));
  }
  return known.get(key);
}

/** Show a first sketch at once, and then the arranged map. `shown` hears of each. */
export async function placeRows(scatter, model, shown) {
  const status = h("div.overlay", progress("Arranging the map"));
  scatter.element.append(status);
  try {
    for (const quick of model.arranged ? [false] : [true, false]) {
      const points = await remembered(model, "map/places", { quick });
      model.arranged ||= !quick;
      scatter.set({ points });
      await shown(quick, points);
    }
    status.remove();
  } catch (error) {
    status.replaceChildren(problem(error));
  }
}

export const usualColouring = (model) => (model.hasLabels ? "target" : "none");

export async function colourAsUsual(scatter, model) {
  const legend = await remembered(model, "colours/legend", { by: usualColouring(model) });
  scatter.set({ codes: legend.codes, colours: palette(legend) });
}

/** Each colour's name, at its row that lies nearest to the median of its rows. */
export function labelsOf({ items, codes }, { x, y }) {
  const members = items.map(() => []);
  for (const [row, code] of codes.entries())
    if (members[code].length < 500) members[code].push(row);
  return members.flatMap((rows, i) => {
    if (!rows.length || items[i].muted) return [];
    const [midX, midY] = [x, y].map(
      (values) => rows.map((row) => values[row]).sort((a, b) => a - b)[rows.length >> 1],
    );
    const distance = (row) => Math.hypot(x[row] - midX, y[row] - midY);
    const { name } = items[i];
    return {
      text: name.length > 26 ? `${name.slice(0, 25)}…` : name,
      row: rows.reduce((a, b) => (distance(b) < distance(a) ? b : a)),
    };
  });
}
