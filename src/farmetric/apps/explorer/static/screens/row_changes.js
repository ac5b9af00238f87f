// This card finds counterfactuals: the changes that would give a row another prediction.
//
// The address holds the goal (`goal`, or `low` and `high`), the `limits` on columns, and whether
// to `search`. Whatever changes the question also ends the search, so no result is ever stale.

import { change, current, decodeObject, encodeObject } from "../address.js";
import { button, card, field, fill, h, select } from "../dom.js";
import { Panel } from "../waiting.js";

const LIMITS = [
  ["free", "may change"],
  ["fixed", "is fixed"],
];
const ORDERED_LIMITS = [...LIMITS, ["up", "may only increase"], ["down", "may only decrease"]];

export function changesCard(model) {
  const results = new Panel();
  const goal = model.classes.length ? classGoal(model) : rangeGoal(model);
  const limitFields = h("div.form.wide");
  const limitDetails = h("details", h("summary", "Which columns may change"), limitFields);
  const onsubmit = (event) => {
    event.preventDefault();
    change({ ...goal.values(), search: 1 });
  };
  const form = h("form.controls", { onsubmit }, goal.fields, h("button.primary", "Find changes"));
  let fields = [];

  function showLimits() {
    const limits = decodeObject(current().view.limits);
    fill(
      limitFields,
      fields.map((description) => limitField(description, limits)),
    );
    if (Object.keys(limits).length) limitDetails.open = true;
  }

  return {
    element: card("What would change it", null, form, limitDetails, results.element),
    setPrediction: goal.setPrediction,

    setFields(rowFields) {
      fields = rowFields;
      showLimits();
    },

    /** Follow the address, for the edited row of this `question`. */
    show(question) {
      const { view } = current();
      goal.show();
      showLimits();
      if (!view.search) return results.put();
      const body = { ...question, ...goal.request(view), limits: decodeObject(view.limits) };
      results.show("Searching", "row/changes", body, optionList);
    },
  };
}

/** Let the user choose a class that the row does not get already. */
function classGoal(model) {
  const menu = select([], null, (goal) => change({ goal, search: null }), { name: "goal" });
  let prediction;

  function show() {
    if (!prediction) return;
    const others = [...model.classes.keys()]
      .map(String)
      .filter((key) => key !== prediction.predicted);
    const { goal } = current().view;
    fill(
      menu,
      others.map((key) => h("option", { value: key }, model.classes[key])),
    );
    menu.value = others.includes(goal) ? goal : prediction.goal;
  }

  return {
    fields: field(`To get ${model.target} =`, menu),
    values: () => ({ goal: menu.value }),
    request: (view) => ({ label: view.goal }),
    show,
    setPrediction(latest) {
      prediction = latest;
      show();
    },
  };
}

/** Let the user type a range. Until then it starts at the upper end of the row's own range. */
function rangeGoal(model) {
  const values = () => ({ low: low.value.trim(), high: high.value.trim() });
  const oninput = () => change({ ...values(), search: null }, { replaces: true });
  const attributes = { size: 10, placeholder: "any", autocomplete: "off", oninput };
  const low = h("input", { name: "low", ...attributes });
  const high = h("input", { name: "high", ...attributes });
  let defaultLow = "";

  function show() {
    if ([low, high].includes(document.activeElement)) return;
    const { view } = current();
    low.value = view.low ?? (view.high ? "" : defaultLow);
    high.value = view.high ?? "";
  }

  return {
    fields: [field(`To get ${model.target} from`, low), field("up to", high)],
    values,
    request: (view) => ({ low: view.low, high: view.high }),
    show,
    setPrediction(prediction) {
      defaultLow = prediction.goal;
      show();
    },
  };
}

function limitField({ name, ordered, limit: defaultLimit }, limits) {
  const onChoose = (chosen) => {
    const changed = { ...limits, [name]: chosen };
    if (chosen === defaultLimit) delete changed[name];
    change({ limits: encodeObject(changed), search: null });
  };
  const limit = Object.hasOwn(limits, name) ? limits[name] : defaultLimit;
  const menu = select(ordered ? ORDERED_LIMITS : LIMITS, limit, onChoose, {
    name: `limit:${name}`,
  });
  menu.classList.toggle("edited", limit !== defaultLimit);
  return field(name, menu);
}

function optionList({ options, caveat }) {
  if (!options.length) {
    return h(
      "p",
      "No counterfactual was found within the training distribution. Free more columns, or ask for less.",
    );
  }
  if (!options[0].changes.length) return h("p", "The row already gets that prediction.");
  const item = ({ changes, answer, edits }) => {
    const lines = changes.map((text) => h("strong.block", text));
    const description = h("div", lines, h("span.hint", `gives ${answer}`));
    return h(
      "li",
      description,
      button("Try it", () => applyEdits(edits)),
    );
  };
  return [h("ol.options", options.map(item)), h("p.hint", caveat)];
}

function applyEdits(edits) {
  const allEdits = { ...decodeObject(current().view.edits), ...edits };
  change({ edits: encodeObject(allEdits), search: null });
}
