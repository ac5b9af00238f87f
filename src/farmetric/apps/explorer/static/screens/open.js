import { link } from "../address.js";
import { upload } from "../api.js";
import { h } from "../dom.js";
import { dropZone } from "../files.js";
import { aside } from "../waiting.js";

export function mount(root, app) {
  const take = (file) =>
    aside(`Opening ${file.name}`, async () => app.refresh((await upload(file)).screen));
  root.append(
    h("h1", "See which rows are alike, and why"),
    h(
      "p.lead",
      "Give it a table and choose a column to predict. It learns which columns matter, and draws a map on which near means alike.",
    ),
    dropZone(
      "Drop a table or a model here, or choose a file",
      "CSV, Excel, Parquet or .farm. The file stays on this computer.",
      take,
    ),
  );
  if (app.table) root.append(h("p", h("a", { href: link("table") }, `Back to ${app.table}`)));
  if (app.model?.isNew)
    root.append(h("p.hint", "The model that is open is kept only if you save it."));
}
