// One row: its answer, its cells to edit, its reasons and its nearest rows.

import { change, current, link, number, packed, unpacked } from "../address.js";
import { bar, button, card, field, fill, h, notes, select } from "../dom.js";
import { scrolling } from "../grid.js";
import { colourAsUsual, placeRows } from "../places.js";
import { Scatter } from "../scatter.js";
import { Panel } from "../waiting.js";
import { idSearch } from "./search.js";
import { wishes } from "./wishes.js";

export function mount(root, { model }) {
  const [form, answer, reasons, nearest] = [new Panel(), new Panel(), new Panel(), h("div")];
  const [title, actual, inputs] = [h("h1", "Row"), h("p.hint"), new Map()];
  const scatter = new Scatter("Where this row lies on the map");
  const undo = button("Undo edits", () => change({ edits: null }));
  const wish = model.predicts && wishes(model, () => questionOf(current().view));
  let isQuick = !model.arranged;

  root.append(
    h(
      "div.heading",
      h("div", title, actual),
      idSearch(model, (row) => location.assign(link("row", { row }))),
    ),
    h("section.card.verdict", answer.element, scatter.element),
    h(
      "div.cells",
      card(
        model.hasColumns ? "What if" : "Its columns",
        model.hasColumns &&
          `Edit a cell, and its ${model.predicts ? "answer and its " : ""}place follow.`,
        model.hasColumns && undo,
        form.element,
      ),
    ),
    h(
      "div.findings",
      model.predicts && [card("Why", null, reasons.element), wish.element],
      card("The most similar rows", "Shaded cells differ from this row's.", nearest),
    ),
  );
  colourAsUsual(scatter, model);
  placeRows(scatter, model, (quick) => {
    if (quick === isQuick) return;
    isQuick = quick;
    if (root.isConnected) showAnswer(questionOf(current().view));
  });

  function showAnswer(question) {
    return answer.show("Answering", "row/answer", { ...question, quick: isQuick }, (found) => {
      scatter.set({ trail: found.trail.x.map((x, i) => [x, found.trail.y[i]]) });
      fill(nearest, sideBySide(found.nearest));
      if (!found.answer)
        return [h("p", "The yellow dot is this row on the map."), notes(found.notes)];
      const { figure, subject, detail, source } = found.answer;
      wish.suggest(found.answer, question);
      return [
        h("p.answer", h("span.figure", figure), " ", subject),
        detail && h("p", detail),
        h("p.hint", source),
        notes(found.notes),
      ];
    });
  }

  function showEdits() {
    const { edits } = questionOf(current().view);
    undo.disabled = !packed(edits);
    for (const [name, { input, value }] of inputs) {
      const isEdited = Object.hasOwn(edits, name);
      const text = isEdited ? edits[name] : value;
      if (input.options && ![...input.options].some((option) => option.value === text))
        input.append(h("option", text));
      if (input.value !== text && !input.dataset.typing) input.value = text;
      input.classList.toggle("edited", isEdited);
    }
  }

  return async (view) => {
    const question = questionOf(view);
    showEdits();
    form
      .show("Reading the row", "row/form", { row: question.row, new: question.new }, (row) => {
        title.textContent = `${question.new ? "New row" : "Row"} ${row.id}`;
        actual.textContent = row.actual
          ? `In the table, ${row.actual[0]} is ${row.actual[1]}.`
          : "";
        inputs.clear();
        wish?.limit?.(row.fields);
        if (!row.fields.length)
          return h(
            "dl.pairs",
            row.glance.map(([name, value]) => [h("dt", name), h("dd", value)]),
          );
        return h(
          "div.form",
          row.fields.map((each) => field(each.name, editor(each, inputs))),
        );
      })
      .then(showEdits);
    await showAnswer(question);
    const isLatest = JSON.stringify(question) === JSON.stringify(questionOf(current().view));
    if (!model.predicts || !isLatest) return;
    if (answer.element.classList.contains("failed"))
      reasons.put(h("p.hint", "There are no reasons until the row can be read."));
    else reasons.show("Weighing the columns", "row/reasons", question, story);
  };
}

const questionOf = (view) => ({
  row: number(view.row) ?? 0,
  new: "new" in view,
  edits: unpacked(view.edits),
});

function editor({ name, kind, value, options }, inputs) {
  const edit = (text, inPassing) => {
    const edits = { ...unpacked(current().view.edits), [name]: text };
    if (text === value) delete edits[name];
    change({ edits: packed(edits) }, inPassing);
  };
  const input = options
    ? select(
        options.map((option) => [option, option || "(missing)"]),
        value,
        edit,
        { name },
      )
    : h(kind === "text" ? "textarea" : "input", {
        name,
        placeholder: "(missing)",
        autocomplete: "off",
      });
  let pause;
  if (!options) {
    input.addEventListener("input", () => {
      clearTimeout(pause);
      input.dataset.typing = true;
      // Further keys in the same cell are no further steps for Back.
      pause = setTimeout(() => {
        delete input.dataset.typing;
        if (input.isConnected) edit(input.value, input.classList.contains("edited"));
      }, 80);
    });
  }
  inputs.set(name, { input, value });
  return input;
}

function story({ subject, baseline, total, reasons, texts }) {
  const longest = Math.max(...reasons.map(({ size }) => Math.abs(size))) || 1;
  const end = (name, figure) =>
    h("li.total", h("span.name", name), h("span"), h("span.number", figure));
  const step = ({ name, value, size, figure }) =>
    h(
      "li",
      h("span.name", name, value != null && h("span.hint", ` = ${value}`)),
      h(
        "span.both",
        bar(Math.max(-size, 0) / longest, "down"),
        bar(Math.max(size, 0) / longest, "up"),
      ),
      h("span.number", figure),
    );
  return [
    h("p.hint", `How each column moves the ${subject}, from a typical row to this one.`),
    h("ul.reasons", end("A typical row", baseline), reasons.map(step), end("This row", total)),
    texts.map(weighedWords),
  ];
}

function weighedWords({ name, words, sizes, figures }) {
  const longest = Math.max(...sizes.map(Math.abs)) || 1;
  const word = (text, i) => {
    const background = `rgb(${sizes[i] > 0 ? "213 94 0" : "0 114 178"} / ${(0.45 * Math.abs(sizes[i])) / longest})`;
    return [h("span", { title: figures[i], style: { background } }, text.trim()), " "];
  };
  return [
    h("h3", `The words of ${name}`),
    h("p.words", words.map(word)),
    h("p.hint", "Without an orange word the answer would be lower, and without a blue one higher."),
  ];
}

function sideBySide({ rows, ids, lines }) {
  const names = [
    "this row",
    ...ids.map((id, i) => h("a", { href: link("row", { row: rows[i] }) }, id)),
  ];
  const cell = ([, own, ...theirs], i) => {
    const text = [own, ...theirs][i];
    return h(
      `td${i ? "" : ".own"}${own && text !== own ? ".differs" : ""}${text.length > 40 ? ".long" : ""}`,
      text,
    );
  };
  const columns = lines.map(([name]) => name);
  // Sentences need the width, so then each row gets a line.
  const hasProse = lines.some((line) => line.some((text) => text.length > 40));
  const [across, down] = hasProse ? [columns, names] : [names, columns];
  const line = (name, i) =>
    h(
      "tr",
      h("th", { scope: "row" }, name),
      across.map((_, j) => (hasProse ? cell(lines[j], i) : cell(lines[i], j))),
    );
  const heads = h(
    "tr",
    h("td"),
    across.map((name) => h("th", { scope: "col" }, name)),
  );
  return scrolling(h("table.compared", h("thead", heads), h("tbody", down.map(line))));
}
