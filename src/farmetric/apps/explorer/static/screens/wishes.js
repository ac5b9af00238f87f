// Asking what would change a row's answer.

import { change, packed } from "../address.js";
import { button, card, field, fill, h, select } from "../dom.js";
import { Panel } from "../waiting.js";

const ANY_COLUMN = [
  ["free", "may change"],
  ["fixed", "is fixed"],
];
const ORDERED = [...ANY_COLUMN, ["up", "may only rise"], ["down", "may only fall"]];

export function wishes(model, question) {
  const [found, menus, limits] = [new Panel(), h("div.form.wide"), new Map()];
  const label = select([...model.classes.entries()], 0, () => found.put(), { name: "want" });
  const [low, high] = ["low", "high"].map((name) =>
    h("input", { name, size: 10, placeholder: "any", inputmode: "decimal" }),
  );
  const goal = model.classes.length
    ? field(`To get ${model.target} =`, label)
    : [field(`To get ${model.target} from`, low), field("up to", high)];
  let suggestedFor;

  function find(event) {
    event.preventDefault();
    const asked = question();
    const wish = model.classes.length
      ? { label: Number(label.value) }
      : { low: low.value, high: high.value };
    found.show(
      "Searching",
      "row/changes",
      { ...asked, ...wish, limits: Object.fromEntries(limits) },
      ({ options, caveat }) => {
        if (!options.length)
          return h(
            "p",
            "None was found that stays like the training rows. Free more columns, or ask for less.",
          );
        if (!options[0].changes.length) return h("p", "The row gets that answer as it is.");
        const option = ({ changes, answer, edits }) =>
          h(
            "li",
            h(
              "div",
              changes.map((text) => h("strong.block", text)),
              h("span.hint", `gives ${answer}`),
            ),
            button("Try it", () => change({ edits: packed({ ...asked.edits, ...edits }) })),
          );
        return [h("ol.options", options.map(option)), h("p.hint", caveat)];
      },
    );
  }

  const form = h("form.controls", { onsubmit: find }, goal, h("button.primary", "Find changes"));
  return {
    element: card(
      "What would change it",
      null,
      form,
      h("details", h("summary", "Which columns may change"), menus),
      found.element,
    ),

    /** For another row, start from a wish that it does not get already. */
    suggest(answer, { row, new: isNew }) {
      // An edit can make the wanted class the predicted one.
      if (label.value === answer.predicted) label.value = answer.wish;
      if (suggestedFor === `${row} ${isNew}`) return;
      suggestedFor = `${row} ${isNew}`;
      found.put();
      if (model.classes.length) label.value = answer.wish;
      else [low.value, high.value] = [answer.wish, ""];
    },

    limit(fields) {
      const menu = ({ name, ordered, limit }) =>
        field(
          name,
          select(ordered ? ORDERED : ANY_COLUMN, limits.get(name) ?? limit, (chosen) =>
            limits.set(name, chosen),
          ),
        );
      fill(menus, fields.map(menu));
    },
  };
}
