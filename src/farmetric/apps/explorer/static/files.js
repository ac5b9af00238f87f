// Choosing a file, and saying how it is to be read.

import { field, h, select } from "./dom.js";

export function dropZone(invitation, hint, take) {
  const input = h("input.unseen", { type: "file" });
  const zone = h("label.drop", input, h("strong", invitation), h("span.hint", hint));
  input.addEventListener("change", () => {
    if (input.files.length) take(input.files[0]);
    input.value = "";
  });
  zone.addEventListener("dragover", () => zone.classList.add("over"));
  zone.addEventListener("dragleave", () => zone.classList.remove("over"));
  zone.addEventListener("drop", (event) => {
    zone.classList.remove("over");
    if (event.dataTransfer.files.length) take(event.dataTransfer.files[0]);
  });
  return zone;
}

const AUTOMATIC = ["", "automatic"];
const OPTIONS = {
  sheet: ["Sheet"],
  header: ["First row", [AUTOMATIC, ["true", "names the columns"], ["false", "is data"]]],
  skip_rows: ["Rows to skip"],
  delimiter: ["Delimiter", [AUTOMATIC, [",", "comma"], [";", "semicolon"], "tab", "space", "|"]],
  decimal: ["Decimal mark", [AUTOMATIC, [".", "point: 1.5"], [",", "comma: 1,5"]]],
  date_order: ["Date order", [AUTOMATIC, ["dmy", "day first"], ["mdy", "month first"]]],
  encoding: ["Encoding"],
};

export const readingOf = (view) =>
  Object.fromEntries(
    Object.keys(OPTIONS)
      .filter((key) => view[key])
      .map((key) => [key, view[key]]),
  );

export function readingOptions(set) {
  const controls = Object.entries(OPTIONS).map(([key, [name, choices]]) => {
    const onchange = (event) => set({ [key]: event.target.value.trim() });
    const control = choices
      ? select(choices, "", (value) => set({ [key]: value }))
      : h("input", { placeholder: "automatic", size: 10, onchange });
    return { key, control, label: field(name, control) };
  });
  const element = h(
    "details",
    h("summary", "How the file is read"),
    h(
      "div.controls",
      controls.map(({ label }) => label),
    ),
  );
  const update = (view) => {
    for (const { key, control } of controls) control.value = view[key] ?? "";
  };
  return { element, update };
}
