// The address, #screen?name=value, holds all that the user has set. Its values are called a view.

// Every link carries these values along, so that they hold on every screen: the keys of the model
// and of the new rows, the cut-off in percent, and the number of segments.
const SHARED_NAMES = ["model", "rows", "cutoff", "segments"];

/** Return the screen and the view of the address. */
export function current() {
  const [screen, query] = location.hash.slice(1).split(/\?(.*)/s);
  return { screen, view: Object.fromEntries(new URLSearchParams(query)) };
}

/** Return the address of a view of a screen, with the shared values of the current address. */
export function link(screen, view = {}) {
  const shared = Object.entries(current().view).filter(([name]) => SHARED_NAMES.includes(name));
  return addressOf(screen, { ...Object.fromEntries(shared), ...view });
}

/** Return the address of a stored or a new row. Limits on changes hold for every row. */
export function rowLink(row, isNew = false) {
  return link("row", { row, new: isNew ? 1 : null, limits: lastView("row").limits });
}

/** Change some values of the view, where null removes one. Back skips a step that it `replaces`. */
export function change(changes, { replaces = false } = {}) {
  const { screen, view } = current();
  const address = addressOf(screen, { ...view, ...changes });
  if (address === location.hash) return;
  if (replaces) history.replaceState(null, "", address);
  else history.pushState(null, "", address);
  dispatchEvent(new Event("hashchange"));
}

/** Correct the address, without a step for Back and without drawing the page again. */
export function replaceAddress(screen, view) {
  const address = addressOf(screen, view);
  if (address !== location.hash) history.replaceState(null, "", address);
}

/** Go to exactly this view, with none of the shared values. The caller draws the page. */
export function pushAddress(screen, view) {
  history.pushState(null, "", addressOf(screen, view));
}

/** Return the values that go with every question about the model. */
export function settings() {
  const { view } = current();
  const cutoff = Math.round(Number(view.cutoff)) || 50;
  return {
    cutoff: Math.min(Math.max(cutoff, 1), 99),
    segments: toNumber(view.segments),
    new_rows: view.rows ?? null,
  };
}

/** Keep a screen's view for this browser tab, so that a link to the screen can lead back to it. */
export function rememberView(screen, view) {
  const ownValues = Object.entries(view).filter(([name]) => !SHARED_NAMES.includes(name));
  const text = JSON.stringify(Object.fromEntries(ownValues));
  sessionStorage.setItem(storageKey(screen, view.file), text);
}

/** Return a screen's remembered view: of the open model, or for the Table screen of a `file`. */
export function lastView(screen, file) {
  return decodeObject(sessionStorage.getItem(storageKey(screen, file)));
}

/** Write an object as one value of a view. */
export function encodeObject(object) {
  return Object.keys(object).length ? JSON.stringify(object) : null;
}

/** Read such a value. One that is missing or damaged gives an empty object. */
export function decodeObject(text) {
  try {
    return { ...JSON.parse(text ?? "{}") };
  } catch {
    return {};
  }
}

export function toNumber(text) {
  return text == null ? null : Number(text);
}

function addressOf(screen, view) {
  const values = Object.entries(view).filter(([, value]) => value != null && value !== "");
  const query = new URLSearchParams(values);
  return query.size ? `#${screen}?${query}` : `#${screen}`;
}

function storageKey(screen, file) {
  return `${screen} ${screen === "table" ? file : current().view.model}`;
}
