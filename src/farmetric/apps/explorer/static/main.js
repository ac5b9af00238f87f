// The page starts here. It shows the screen that the address names.
//
// State has two owners. The server has the uploads, the fit and the model (session.js), and the
// address has all that the user has set (address.js). A control only changes the address. The
// screen is then drawn from that, so a click, a reload and Back all give the same page.
//
// Each screen is a module in screens/. Its `mount(root, model)` builds the parts that stay, and may
// return a function that is called with each new view.

import { current, lastView, link, rememberView, replaceAddress } from "./address.js";
import { showFit, showWarnings } from "./banners.js";
import { fill, h } from "./dom.js";
import { keepFocus } from "./focus.js";
import { showSubject } from "./header.js";
import { session, watchSession } from "./session.js";
import { announce, problem } from "./waiting.js";

const TITLES = {
  map: "Map",
  row: "Row",
  columns: "Columns",
  segments: "Segments",
  suspects: "Suspects",
  quality: "Quality",
  new: "New rows",
  table: "Table",
  open: "Open",
};
const main = document.querySelector("main");
let mounted = {};

/** Return the screens that apply to a model, in the order of their tabs. */
function screensOf(model) {
  if (!model) return [];
  const screens = ["map", "row", model.hasColumns && "columns", "segments"];
  return [...screens, model.predicts && "suspects", "quality", "new"].filter(Boolean);
}

/** Make the address name a screen that exists, and the model or the table that it shows. */
function completeAddress() {
  const { model, tables } = session;
  let { screen, view } = current();
  const modelScreens = screensOf(model);
  if (view.model && view.model !== model?.key) {
    if (modelScreens.includes(screen)) announce("That address was of a model that is now closed.");
    view = { file: screen === "table" ? view.file : null };
  }
  const allowed = [...modelScreens, ...(tables.length ? ["table"] : []), "open"];
  if (!allowed.includes(screen)) screen = allowed[0];
  if (screen === "table" && !tables.some((table) => table.key === view.file)) {
    view = { ...view, file: tables.at(-1).key };
  }
  replaceAddress(screen, { ...view, model: model?.key });
}

function showTabs(currentScreen) {
  const tab = (screen) => {
    const href = link(screen, lastView(screen));
    return h("a", { href, "aria-current": screen === currentScreen && "page" }, TITLES[screen]);
  };
  fill(document.querySelector("nav"), screensOf(session.model).map(tab));
}

/** Replace the screen, and return a promise of its function that shows a view. */
async function mountScreen(screen) {
  const root = h(`div.screen.${screen}`);
  const isFirst = !main.querySelector(".screen");
  const { model } = session;
  fill(main, root);
  document.title = `${TITLES[screen]} · farmetric`;
  if (!isFirst) main.focus({ preventScroll: true });
  scrollTo(0, 0);
  const { mount } = await import(`./screens/${screen}.js`);
  return root.isConnected ? mount(root, model) : null;
}

async function showPage() {
  completeAddress();
  const { screen, view } = current();
  rememberView(screen, view);
  showSubject();
  showTabs(screen);
  showFit();
  showWarnings();
  const identity = `${screen} ${screen === "table" ? view.file : view.model}`;
  if (mounted.identity !== identity) mounted = { identity, ready: mountScreen(screen) };
  const showView = await mounted.ready;
  if (mounted.identity === identity) showView?.(current().view);
}

const showFailure = (error) => fill(main, problem(error));
const redraw = () => showPage().catch(showFailure);

addEventListener("hashchange", redraw);
// Or a file that just misses its drop zone would replace the page.
for (const type of ["dragover", "drop"]) addEventListener(type, (event) => event.preventDefault());
keepFocus();
watchSession({ onChange: redraw, onProgress: showFit }).catch(showFailure);
