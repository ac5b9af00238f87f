// Elements are built from nodes and text, never from markup, so that users' text stays text.

/**
 * Build an element, as in `h("p.hint", { title: "a tip" }, "some text")`.
 *
 * The selector has a tag and any classes. The attributes are optional, and one whose name starts
 * with "on" is a listener. The children are as for `fill`.
 */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (value === true) element.setAttribute(name, "");
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  return fill(element, children);
}

/** Replace an element's children. Arrays are flattened, and null, false and "" are skipped. */
export function fill(element, ...children) {
  const isShown = (child) => child != null && child !== false && child !== "";
  element.replaceChildren(...children.flat(Infinity).filter(isShown));
  return element;
}

export function card(title, hint, ...children) {
  return h("section.card", title && h("h2", title), hint && h("p.hint", hint), children);
}

export function field(label, control) {
  return h("label.field", h("span", label), control);
}

export function button(text, onclick, style = "plain") {
  return h(`button.${style}`, { type: "button", onclick }, text);
}

/** Build a menu. Each option is a value, or a pair of a value and its text. */
export function select(options, value, onChoose, attributes = {}) {
  const pairs = options.map((option) => (Array.isArray(option) ? option : [option, option]));
  const entries = pairs.map(([key, text]) => h("option", { value: key }, text));
  const menu = h("select", attributes, entries);
  menu.value = value ?? pairs[0]?.[0];
  menu.addEventListener("change", () => onChoose(menu.value));
  return menu;
}

/** Build a line of text that is sent with Enter, or when it is emptied. */
export function searchForm({ name, label, placeholder }, onSend) {
  const input = h("input", { type: "search", name, placeholder, autocomplete: "off" });
  const onsubmit = (event) => {
    event.preventDefault();
    onSend(input.value.trim());
  };
  input.addEventListener("input", () => {
    if (!input.value) onSend("");
  });
  return { input, form: h("form.search", { onsubmit }, field(label, input)) };
}

export function noteList(sentences) {
  if (!sentences?.length) return null;
  const items = sentences.map((sentence) => h("li", sentence));
  return h("ul.notes", items);
}

/** List pairs of a name and a value. */
export function pairList(pairs) {
  const items = pairs.map(([name, value]) => [h("dt", name), h("dd", value)]);
  return h("dl.pairs", items);
}

/** Show each figure large, under its name and over any detail. */
export function tiles(figures) {
  const tile = ({ name, figure, detail }) =>
    h("div", h("dt", name), h("dd.figure", figure), detail && h("dd.hint", detail));
  return h("dl.tiles", figures.map(tile));
}

export function bar(share, style = "main") {
  const filled = h(`span.bar.${style}`, { style: { width: `${100 * share}%` } });
  return h("span.track", { "aria-hidden": "true" }, filled);
}

/** Let a wide table scroll sideways, by the keyboard too. */
export function scrolling(table) {
  return h("div.scrolling", { tabindex: 0 }, table);
}

export function formatCount(number) {
  return number.toLocaleString("en");
}

/** Name a class with its column, as in "churn = Yes", unless it is named like that column. */
export function formatClass(target, label) {
  return label.toLowerCase() === target.toLowerCase() ? label : `${target} = ${label}`;
}

export function formatPercent(share) {
  return share == null ? "–" : `${Math.round(100 * share)}%`;
}
