// A table's columns, the choice of its target, and the fit.

import { change, current, packed, unpacked } from "../address.js";
import { ask } from "../api.js";
import { button, card, field, fill, h, notes, select } from "../dom.js";
import { readingOf, readingOptions } from "../files.js";
import { scrolling } from "../grid.js";
import { Panel, problem } from "../waiting.js";

const KINDS = [
  "number",
  "category",
  ["boolean", "yes or no"],
  "date",
  ["text", "free text"],
  "vector",
  ["id", "row id"],
  ["drop", "leave out"],
];
const ROLES = ["target", "task", "positive", "group", "time"];

const planOf = (view) => ({
  reading: readingOf(view),
  kinds: unpacked(view.kinds),
  ...Object.fromEntries(ROLES.map((role) => [role, view[role]])),
});

export function mount(root, app) {
  const [columns, size, choices, fit] = [new Panel(), h("p.hint"), h("div.controls"), h("div.fit")];
  const reading = readingOptions((changes) => change({ ...changes, kinds: null }));
  const start = button("Learn", learn, "primary");
  let preview;
  root.append(
    h("div", h("h1", app.table), size),
    card("What should it predict?", null, choices, h("div.controls", start, fit)),
    card(
      "How the columns were read",
      "Correct any that are wrong, and leave out what will not be known for new rows.",
      reading.element,
      columns.element,
    ),
  );
  start.disabled = true;
  if (app.fit?.status === "running") watch();

  async function learn() {
    try {
      start.disabled = true;
      await ask("table/learn", planOf(current().view));
      await watch();
    } catch (error) {
      fill(fit, problem(error));
      start.disabled = false;
    }
  }

  async function watch() {
    const [doing, meter] = [
      h("span", { role: "status" }),
      h("progress", { value: 0, "aria-label": "The fit" }),
    ];
    const cancel = button("Cancel", () => ask("cancel"));
    fill(fit, h("div.waiting", doing, meter), cancel);
    cancel.focus();
    do {
      app.fit = (await ask("state")).fit;
      doing.textContent = `${app.fit?.doing}…`;
      meter.value = app.fit?.share ?? 0;
      await new Promise((resolve) => setTimeout(resolve, 200));
    } while (app.fit?.status === "running");
    if (app.fit?.status === "done") return app.refresh("map");
    fill(
      fit,
      app.fit?.error
        ? problem(new Error(app.fit.error))
        : h("p.hint", "Cancelled. Your choices are kept."),
    );
    start.disabled = false;
  }

  function showChoices(view) {
    const names = preview.columns.map(({ name }) => name);
    const others = [["", "nothing"], ...names.filter((name) => name !== view.target)];
    const menu = (role, name, options, also) =>
      field(
        name,
        select(options, view[role] ?? "", (value) => change({ ...also, [role]: value }), {
          name: role,
        }),
      );
    const hasClasses = preview.labels && view.task !== "regression";
    keepingFocus(choices, [
      menu("target", "Column to predict", [["", "choose…"], ...names], {
        positive: null,
        group: null,
        time: null,
      }),
      view.target && [
        menu(
          "task",
          "Treat it as",
          [
            ["", "automatic"],
            ["classification", "classes"],
            ["regression", "a number"],
          ],
          { positive: null },
        ),
        hasClasses && menu("positive", "Look for", [["", "automatic"], ...preview.labels]),
        menu("group", "Keep rows together by", others),
        menu("time", "Order in time by", others),
      ],
    ]);
    start.disabled = !view.target || app.fit?.status === "running";
  }

  return (view) => {
    const plan = planOf(view);
    const focused = document.activeElement?.name;
    reading.update(view);
    if (preview) showChoices(view);
    columns
      .show(
        "Reading the table",
        "table/preview",
        { reading: plan.reading, kinds: plan.kinds, target: plan.target },
        (answer) => {
          preview = answer;
          size.textContent = answer.size;
          showChoices(current().view);
          return [notes(answer.notes), listing(answer.columns, plan)];
        },
      )
      .then(() => {
        reading.element.open ||= !preview;
        if (document.activeElement === document.body) refocus(root, focused);
      });
  };
}

function listing(columns, { kinds, target }) {
  const line = ({ name, kind, note, examples }) => {
    const guess = KINDS.some((each) => [each].flat()[0] === kind) ? kind : "drop";
    const choose = (value) => change({ kinds: packed({ ...kinds, [name]: value }) });
    const own = Object.hasOwn(kinds, name) ? kinds[name] : guess;
    const menu = select(KINDS, own, choose, {
      name: `kind:${name}`,
      "aria-label": `Read ${name} as`,
    });
    const remark =
      own === "drop" && guess !== "drop"
        ? ""
        : note.replace(/^(number|boolean|date)$|^(number|boolean); /, "");
    return h(
      "tr",
      h("th", { scope: "row" }, name),
      h("td", name === target ? h("span.badge", "to predict") : menu),
      h("td.long", examples),
      h("td.long.hint", remark),
    );
  };
  const heads = ["column", "read as", "examples", "note"].map((name) =>
    h("th", { scope: "col" }, name),
  );
  return scrolling(h("table", h("thead", h("tr", heads)), h("tbody", columns.map(line))));
}

function keepingFocus(element, parts) {
  const name = element.contains(document.activeElement) && document.activeElement.name;
  refocus(fill(element, parts), name);
}

function refocus(element, name) {
  [...element.querySelectorAll("select")].find((menu) => menu.name === name)?.focus();
}
