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
