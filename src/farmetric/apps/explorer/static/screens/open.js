// The Open screen takes a table or a model.

import { lastView, link } from "../address.js";
import { askWithConsent, upload } from "../api.js";
import { fill, h } from "../dom.js";
import { dropZone } from "../files.js";
import { refreshSession, session, showOpenModel } from "../session.js";
import { inBackground } from "../waiting.js";

export function mount(root) {
  const tableLinks = h("ul");
  root.append(
    h("h1", "See which rows are alike, and why"),
    h(
      "p.lead",
      "Give it a table and choose a column to predict. It learns which columns matter, and " +
        "draws a map on which similar rows lie close together.",
    ),
    dropZone(
      "Drop a table or a model here, or choose a file",
      "CSV, Excel, Parquet or .farm. The file stays on this computer.",
      (file) => inBackground(`Opening ${file.name}`, () => openFile(file)),
    ),
    tableLinks,
  );
  return () => fill(tableLinks, session.tables.toReversed().map(linkBackTo));
}

async function openFile(chosen) {
  const file = await upload(chosen);
  const opened = await askWithConsent("opening/open_file", { file });
  if (opened?.screen === "map") await showOpenModel();
  if (opened?.screen === "table") {
    await refreshSession();
    location.assign(link("table", { file }));
  }
}

function linkBackTo({ key, name }) {
  const href = link("table", { ...lastView("table", key), file: key });
  return h("li", h("a", { href }, `Back to ${name}`));
}
