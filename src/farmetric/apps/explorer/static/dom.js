// Elements are built from nodes and text, never from markup, so that users' text stays text.

export function h(spec, ...parts) {
  const [tag, ...classes] = spec.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes);
  const attributes = parts[0]?.constructor === Object ? parts.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (value !== false && value != null)
      element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, parts);
}

export function fill(element, ...parts) {
  element.replaceChildren(
    ...parts.flat(Infinity).filter((part) => part != null && part !== false && part !== ""),
  );
  return element;
}

export const card = (title, hint, ...parts) =>
  h("section.card", title && h("h2", title), hint && h("p.hint", hint), parts);

export const field = (name, control) => h("label.field", h("span", name), control);

export const button = (text, onclick, kind = "plain") =>
  h(`button.${kind}`, { type: "button", onclick }, text);

export const count = (number) => number.toLocaleString("en");

export const percent = (share) => (share == null ? "–" : `${Math.round(100 * share)}%`);

export const notes = (sentences) =>
  sentences?.length > 0 &&
  h(
    "ul.notes",
    sentences.map((sentence) => h("li", sentence)),
  );

/** Each option is a value, or a pair of a value and its text. */
export function select(options, value, choose, attributes = {}) {
  const pairs = options.map((option) => (Array.isArray(option) ? option : [option, option]));
  const menu = h(
    "select",
    attributes,
    pairs.map(([key, text]) => h("option", { value: key }, text)),
  );
  menu.value = value ?? pairs[0]?.[0];
  menu.addEventListener("change", () => choose(menu.value));
  return menu;
}

/** A line of text that is sent with Enter. */
export function prompt(name, placeholder, send) {
  const input = h("input", { type: "search", placeholder, autocomplete: "off" });
  const onsubmit = (event) => {
    event.preventDefault();
    send(input.value.trim());
  };
  input.addEventListener("input", () => input.value || send(""));
  return { input, form: h("form.prompt", { onsubmit }, field(name, input)) };
}

export function bar(share, kind = "main") {
  return h(
    "span.track",
    { "aria-hidden": "true" },
    h(`span.bar.${kind}`, { style: { width: `${100 * share}%` } }),
  );
}

export const tiles = (items) =>
  h(
    "dl.tiles",
    items.map(({ name, figure, detail, interval }) =>
      h(
        "div",
        h("dt", name),
        h("dd.figure", figure, interval && h("small", `likely ${interval[0]} to ${interval[1]}`)),
        detail && h("dd.hint", detail),
      ),
    ),
  );
