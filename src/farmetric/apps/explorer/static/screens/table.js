// The Table screen shows how a table's columns are read, takes the user's choices, and starts a fit.

import { change, current, decodeObject, encodeObject } from "../address.js";
import { askWithConsent } from "../api.js";
import { awaitFit } from "../banners.js";
import { button, card, field, fill, h, noteList, select } from "../dom.js";
import { readingFields, readingOf } from "../files.js";
import { pagedTable } from "../paged_table.js";
import { refreshSession, session } from "../session.js";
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
const TASKS = [["", "automatic"], "classification", "regression"];

export function mount(root) {
  const { file } = current().view;
  const table = () => session.tables.find(({ key }) => key === file);
  const size = h("p.hint");
  const roles = h("div.controls");
  const outlook = h("div", { role: "status" });
  const learnButton = h(
    "button.primary",
    { type: "button", name: "learn", onclick: learn },
    "Learn",
  );
  const lockNote = h(
    "span.hint",
    "These are the settings of the running fit. Cancel it to change them.",
  );
  const reading = readingFields(change);
  const columns = new Panel();
  const resetButton = button("Undo my corrections", () => change({ kinds: null }));
  const form = h(
    "fieldset.stack",
    card("What should it predict?", null, roles, outlook, h("div.controls", learnButton, lockNote)),
    card(
      "How the columns were read",
      "Correct any that are wrong, and leave out what will not be known at prediction time.",
      reading.element,
      columns.element,
      resetButton,
    ),
  );
  root.append(h("div", h("h1", table().name), size), form);
  learnButton.disabled = true;
  let preview;

  async function learn() {
    try {
      const plan = { ...planOf(current().view), version: preview.version };
      const started = await askWithConsent("table/learn", plan);
      if (started) awaitFit(started.fit);
      await refreshSession();
      if (started) document.querySelector("#fit button")?.focus();
    } catch (error) {
      fill(outlook, problem(error));
    }
  }

  async function showPreview(answer, plan) {
    preview = answer;
    size.textContent = answer.size;
    fill(roles, roleMenus(plan, answer));
    fill(outlook, answer.obstacle ? problem(new Error(answer.obstacle)) : h("p", answer.plan));
    const renderCell = (texts, position) => columnCell(plan, texts, position);
    return [noteList(answer.notes), await pagedTable("columns", answer.table, { renderCell })];
  }

  return async (view) => {
    const { fit } = session;
    const isLocked = fit?.status === "running" && fit.plan.file === file;
    const plan = isLocked ? fit.plan : planOf(view);
    form.disabled = isLocked;
    lockNote.hidden = !isLocked;
    resetButton.hidden = !Object.keys(plan.kinds).length;
    reading.show(table().name, plan.reading);
    // With the version in the question, a file that changes on the disk is read again.
    const question = { ...plan, version: table().version };
    const render = (answer) => showPreview(answer, plan);
    const outcome = await columns.show("Reading the table", "table/preview", question, render);
    if (outcome === "replaced") return;
    learnButton.disabled = outcome === "failed" || !preview.plan;
    if (outcome === "failed") {
      fill(outlook, h("p.hint", "The table cannot be read this way. See below."));
      reading.element.open = true;
    }
  };
}

/** Return the `FitPlan` of a view. */
function planOf(view) {
  const { file, target, task, positive, group, time } = view;
  const kinds = decodeObject(view.kinds);
  return { file, reading: readingOf(view), kinds, target, task, positive, group, time };
}

/** Build the menus that choose the target, and the columns that have other roles in the fit. */
function roleMenus(plan, { names, labels }) {
  const menu = (role, label, options, alsoChanged = {}) => {
    const onChoose = (value) => change({ ...alsoChanged, [role]: value });
    return field(label, select(options, plan[role] ?? "", onChoose, { name: role }));
  };
  const chooseTarget = (target) =>
    change({
      target,
      task: null,
      positive: null,
      group: plan.group === target ? null : plan.group,
      time: plan.time === target ? null : plan.time,
    });
  const hasTarget = names.includes(plan.target);
  const targetMenu = select(
    [["", "choose…"], ...names],
    hasTarget ? plan.target : "",
    chooseTarget,
    {
      name: "target",
    },
  );
  const nothing = ["", "nothing"];
  const inputs = names.filter((name) => name !== plan.target);
  return [
    field("Column to predict", targetMenu),
    hasTarget && [
      menu("task", "Treat it as", TASKS, { positive: null }),
      labels && menu("positive", "Positive class", [["", "automatic"], ...labels]),
      menu("group", "Group rows by", [nothing, ...inputs]),
      menu("time", "Order in time by", [nothing, ["row", "the order of the rows"], ...inputs]),
    ],
  ];
}

/** Return the name or the menu of a column's line, whose first texts are its name and its kind. */
function columnCell(plan, [name, kind], position) {
  if (position === 0) return h("strong", name);
  if (position !== 1) return null;
  if (name === plan.target) return h("span.badge", "to predict");
  const onChoose = (chosen) => {
    const kinds = { ...decodeObject(current().view.kinds), [name]: chosen };
    change({ kinds: encodeObject(kinds) });
  };
  const menu = select(KINDS, kind, onChoose, {
    name: `kind:${name}`,
    "aria-label": `Read ${name} as`,
  });
  menu.classList.toggle("edited", Object.hasOwn(plan.kinds, name));
  return menu;
}
