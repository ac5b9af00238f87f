// This form edits a row's cells. The edits are held in the address, and never change the model.

import { change, current, decodeObject, encodeObject } from "../address.js";
import { field, h, select } from "../dom.js";

const TYPING_PAUSE_MS = 80;

export class RowForm {
  // By a column's name, its control and its unedited text.
  #cells = new Map();

  /** Return the form for a row's fields. */
  build(fields) {
    this.#cells.clear();
    const labelled = fields.map((description) => {
      const { name, unit, value, options } = description;
      const control = options ? menuFor(description) : inputFor(description);
      this.#cells.set(name, { control, original: value });
      return field(unit ? `${name} (${unit})` : name, control);
    });
    this.showEdits();
    return h("div.form", labelled);
  }

  /** Make each control agree with the address, except one in which the user is typing. */
  showEdits() {
    const edits = decodeObject(current().view.edits);
    for (const [name, { control, original }] of this.#cells) {
      const isEdited = Object.hasOwn(edits, name);
      const text = isEdited ? edits[name] : original;
      const lacksOption =
        control.options && ![...control.options].some(({ value }) => value === text);
      if (lacksOption) control.append(h("option", text));
      if (control.value !== text && !control.dataset.typing) control.value = text;
      control.classList.toggle("edited", isEdited);
    }
  }
}

/** Put an edit into the address. Changes that were found for the row before it no longer hold. */
function editCell({ name, value }, text, { replaces = false } = {}) {
  const edits = { ...decodeObject(current().view.edits), [name]: text };
  if (text === value) delete edits[name];
  change({ edits: encodeObject(edits), search: null }, { replaces });
}

function menuFor(description) {
  const { name, value, options } = description;
  const entries = options.map((option) => [option, option || "(missing)"]);
  return select(entries, value, (text) => editCell(description, text), { name });
}

function inputFor(description) {
  const { name, kind } = description;
  const attributes = { name, placeholder: "(missing)", autocomplete: "off" };
  const input = h(kind === "text" ? "textarea" : "input", attributes);
  let pause;
  input.addEventListener("input", () => {
    clearTimeout(pause);
    input.dataset.typing = true;
    pause = setTimeout(() => {
      delete input.dataset.typing;
      // Further keys in the same cell are no further steps for Back.
      const replaces = input.classList.contains("edited");
      if (input.isConnected) editCell(description, input.value, { replaces });
    }, TYPING_PAUSE_MS);
  });
  return input;
}
