// The header names the open model, and has the buttons that save it and open another.

import { link } from "./address.js";
import { download } from "./api.js";
import { showDialog } from "./dialog.js";
import { button, fill, h } from "./dom.js";
import { refreshSession, session } from "./session.js";
import { downloadButton, inBackground } from "./waiting.js";

const openLink = h("a.button", "Open…");
let shown;

/** Show the model's name and its buttons. */
export function showSubject() {
  const { model, tables } = session;
  openLink.href = link("open");
  openLink.hidden = !model && !tables.length;
  const identity = `${model?.key} ${model?.isSaved}`;
  if (identity === shown) return;
  shown = identity;
  const facts = model?.isSaved ? model.facts : `${model?.facts} · not saved`;
  fill(
    document.getElementById("subject"),
    model && [h("strong", model.title), h("span.hint", facts)],
  );
  fill(
    document.getElementById("actions"),
    model?.hasColumns && downloadButton("Save report", "saving/report_file", `${model.stem}.html`),
    model && button("Save model", () => saveModel(model), model.isSaved ? "plain" : "primary"),
    openLink,
  );
}

async function saveModel(model) {
  const columns = model.unusedColumns.length ? await chooseUnusedColumns(model) : [];
  if (columns === null) return;
  const name = `${model.stem}.farm`;
  await inBackground(`Preparing ${name}`, async () => {
    await download("saving/model_file", { columns }, name);
    await refreshSession();
  });
}

/** Return the unused columns that the user ticks, or null if the user cancels. */
async function chooseUnusedColumns(model) {
  const boxes = model.unusedColumns.map((name) => h("input", { type: "checkbox", value: name }));
  const isConfirmed = await showDialog({
    title: "Save the model",
    content: [
      h(
        "p",
        "The file will hold each row's id and target, and the columns that the model keeps. " +
          "Tick any other columns that it should hold, to show or to filter by.",
      ),
      h(
        "div.ticks",
        boxes.map((box) => h("label", box, box.value)),
      ),
    ],
    action: "Save",
  });
  return isConfirmed ? boxes.filter((box) => box.checked).map((box) => box.value) : null;
}
