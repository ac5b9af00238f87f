// Finding a stored row by its id.

import { prompt } from "../dom.js";
import { remembered } from "../places.js";
import { aside } from "../waiting.js";

export function idSearch(model, found) {
  return prompt("Find a row", "id, then Enter", (text) => {
    if (!text) return;
    aside("Searching", async () => {
      const { ids } = await remembered(model, "map/ids");
      const start = text.toLowerCase();
      const row = ids.includes(text)
        ? ids.indexOf(text)
        : ids.findIndex((id) => id.toLowerCase().startsWith(start));
      if (row < 0)
        throw new Error(
          `No row has the id “${text}”. Ids look like ${ids.slice(0, 2).join(" and ")}.`,
        );
      found(row);
    });
  }).form;
}
