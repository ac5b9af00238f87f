// The view lives in the address, as #screen?name=value, so that reload and Back work.

export function current() {
  const [screen, query] = location.hash.slice(1).split(/\?(.*)/s);
  return { screen, view: Object.fromEntries(new URLSearchParams(query)) };
}

export function link(screen, view = {}) {
  const query = new URLSearchParams(
    Object.entries(view).filter(([, value]) => value != null && value !== ""),
  );
  return `#${screen}${query.size ? "?" : ""}${query}`;
}

/** Change some of the view. A change in passing, such as a zoom, is no step for Back. */
export function change(changes, inPassing = false) {
  const { screen, view } = current();
  const address = link(screen, { ...view, ...changes });
  if (address === location.hash) return;
  history[inPassing ? "replaceState" : "pushState"](null, "", address);
  dispatchEvent(new Event("hashchange"));
}

export const packed = (object) => (Object.keys(object).length ? JSON.stringify(object) : null);

export function unpacked(text) {
  try {
    return { ...JSON.parse(text ?? "{}") };
  } catch {
    return {};
  }
}

export const number = (text) => (text == null ? null : Number(text));
