// These controls choose a file, and say how it is to be read.

import { field, h, select } from "./dom.js";

const AUTOMATIC = ["", "automatic"];
// By the name of each option of `read_table`, its label and the entries of any menu.
const READ_OPTIONS = {
  sheet: { label: "Sheet" },
  header: {
    label: "First row",
    entries: [AUTOMATIC, ["true", "names the columns"], ["false", "is data"]],
  },
  skip_rows: { label: "Rows to skip" },
  delimiter: {
    label: "Delimiter",
    entries: [AUTOMATIC, [",", "comma"], [";", "semicolon"], "tab", "space", "|"],
  },
  decimal: {
    label: "Decimal mark",
    entries: [AUTOMATIC, [".", "point: 1.5"], [",", "comma: 1,5"]],
  },
  date_order: {
    label: "Date order",
    entries: [AUTOMATIC, ["dmy", "day first"], ["mdy", "month first"]],
  },
  encoding: { label: "Encoding" },
  transpose: {
    label: "Samples are",
    entries: [
      ["", "rows"],
      ["true", "columns"],
    ],
  },
};

/** These changes take every reading option out of a view. */
export const NO_READING = Object.fromEntries(Object.keys(READ_OPTIONS).map((name) => [name, null]));

/** Return the reading options of a view. */
export function readingOf(view) {
  return Object.fromEntries(Object.entries(view).filter(([name]) => name in NO_READING));
}

export function dropZone(invitation, hint, onFile) {
  const input = h("input.unseen", { type: "file" });
  const zone = h("label.drop", input, h("strong", invitation), h("span.hint", hint));
  input.addEventListener("change", () => {
    if (input.files.length) onFile(input.files[0]);
    input.value = "";
  });
  zone.addEventListener("dragover", () => zone.classList.add("over"));
  zone.addEventListener("dragleave", () => zone.classList.remove("over"));
  zone.addEventListener("drop", (event) => {
    zone.classList.remove("over");
    if (event.dataTransfer.files.length) onFile(event.dataTransfer.files[0]);
  });
  return zone;
}

/** Build the fields of the reading options. They unfold when any is set, so none is hidden. */
export function readingFields(onChange) {
  const summary = h("summary");
  const controls = new Map();
  const fields = Object.entries(READ_OPTIONS).map(([name, { label, entries }]) => {
    const onValue = (value) => onChange({ [name]: value.trim() });
    const onchange = (event) => onValue(event.target.value);
    const control = entries
      ? select(entries, "", onValue, { name })
      : h("input", { name, placeholder: "automatic", size: 10, onchange });
    controls.set(name, control);
    return field(label, control);
  });
  const element = h("details", summary, h("div.controls", fields));
  let shown;

  function show(fileName, reading) {
    const identity = JSON.stringify([fileName, reading]);
    if (identity === shown) return;
    shown = identity;
    summary.textContent = `How ${fileName} is read`;
    for (const [name, control] of controls) control.value = reading[name] ?? "";
    if (Object.keys(reading).length) element.open = true;
  }

  return { element, show };
}
