// The frame around the screens, and which screen the address names.
// A screen's module exports `mount(root, app)`, which returns a function that shows a view.

import { current, link } from "./address.js";
import { ask, expect } from "./api.js";
import { fill, h } from "./dom.js";
import { downloader, problem } from "./waiting.js";

const SCREENS = {
  map: ["Map", () => true],
  row: ["Row", () => true],
  columns: ["Columns", (model) => model.hasColumns],
  segments: ["Segments", () => true],
  suspects: ["Suspects", (model) => model.predicts],
  quality: ["Quality", () => true],
  new: ["New rows", () => true],
};
const main = document.querySelector("main");
// Each screen's last address, to which its tab leads back.
let visited = {};
let shown = {};

const app = {
  /** Read again what is open, and go to a screen. */
  async refresh(screen) {
    const state = await ask("state");
    if (state.model?.stamp !== app.model?.stamp) visited = {};
    Object.assign(app, state);
    expect(app.model);
    shown = {};
    if (screen) history.pushState(null, "", link(screen));
    showSubject();
    await route();
  },
};

function showSubject() {
  const { model } = app;
  const name = model?.title.replace(/\.[^.]*$/, "");
  fill(
    document.getElementById("subject"),
    model && [h("strong", model.title), h("span.hint", model.facts)],
  );
  fill(
    document.getElementById("actions"),
    model?.hasColumns && downloader("Save report", "save/report", () => ({}), `${name}.html`),
    model &&
      downloader(
        "Save model",
        "save/model",
        () => ({}),
        `${name}.farm`,
        model.isNew ? "primary" : "plain",
      ),
    model?.isNew &&
      downloader(
        "Save with unused columns",
        "save/model-with-all-columns",
        () => ({}),
        `${name}.farm`,
      ),
    (model || app.table) && h("a.button", { href: link("open") }, "Open…"),
  );
}

async function route() {
  const offered = Object.keys(SCREENS).filter(
    (screen) => app.model && SCREENS[screen][1](app.model),
  );
  const allowed = [...offered, ...(app.table ? ["table"] : []), "open"];
  if (!allowed.includes(current().screen)) history.replaceState(null, "", link(allowed[0]));
  const { screen } = current();
  visited[screen] = location.hash;
  if (shown.screen !== screen) {
    const tab = (key) =>
      h(
        "a",
        { href: visited[key] ?? link(key), "aria-current": key === screen && "page" },
        SCREENS[key][0],
      );
    const title = SCREENS[screen]?.[0] ?? (screen === "open" ? "Open" : "Table");
    const root = h(`div.screen.${screen}`);
    const isFirst = !main.querySelector(".screen");
    fill(document.querySelector("nav"), offered.map(tab));
    fill(main, root);
    document.title = `${title} · farmetric`;
    shown = {
      screen,
      ready: import(`./screens/${screen}.js`).then(({ mount }) => mount(root, app)),
    };
    if (!isFirst) main.focus({ preventScroll: true });
    scrollTo(0, 0);
  }
  const show = await shown.ready;
  if (current().screen === screen) show?.(current().view);
}

const fail = (error) => fill(main, problem(error));
addEventListener("hashchange", () => route().catch(fail));
// Or a file that just misses its place would replace the page.
for (const name of ["dragover", "drop"]) addEventListener(name, (event) => event.preventDefault());
app.refresh().catch(fail);
