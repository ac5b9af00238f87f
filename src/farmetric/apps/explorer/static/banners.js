// These banners show on every screen: the fit, a newer model, and the warnings about the scores.

import { current, lastView, link } from "./address.js";
import { ask, askWithConsent } from "./api.js";
import { button, fill, h } from "./dom.js";
import { refreshSession, session, showOpenModel } from "./session.js";
import { inBackground } from "./waiting.js";

const fitBanner = document.getElementById("fit");
const warningsBanner = document.getElementById("warnings");
const stage = h("span", { role: "status" });
const meter = h("progress", { "aria-label": "The fit" });
// The banners are rebuilt only when these change, so that their buttons stay under the pointer.
let shownFit;
let shownWarnings;

/** Have this tab open a fit's model as soon as it is done, if the user is still waiting for it. */
export function awaitFit(key) {
  sessionStorage.setItem("awaited fit", key);
}

/** Show the progress or the outcome of the session's fit. */
export function showFit() {
  const { fit } = session;
  if (fit?.status === "running") {
    stage.textContent = `Learning ${fit.subject}: ${fit.doing}…`;
    meter.value = fit.share;
  }
  const identity = `${fit?.key} ${fit?.status}`;
  if (identity === shownFit) return;
  shownFit = identity;
  fill(fitBanner, fit && h(`div.banner.${fit.status}`, fitParts(fit)));
  if (fit?.status === "done" && isAwaited(fit)) {
    sessionStorage.removeItem("awaited fit");
    openFit(fit);
  }
}

/** Show that another tab has opened another model, and any reasons to doubt this one's scores. */
export function showWarnings() {
  const { model, newerModel } = session;
  const isOnModel = !["table", "open"].includes(current().screen);
  const warnings = isOnModel ? model.warnings : [];
  // This tab may be about to turn to that model itself.
  const other = newerModel && isOnModel ? newerModel : null;
  const identity = JSON.stringify([other?.key, warnings]);
  if (identity === shownWarnings) return;
  shownWarnings = identity;
  fill(
    warningsBanner,
    other &&
      h(
        "div.banner.failed",
        { role: "alert" },
        h("span", `Another tab has opened the model of ${other.title}, and closed this one.`),
        button("Show that model", () => inBackground("Opening", showOpenModel), "primary"),
      ),
    warnings.map((warning) => h("p.banner.warning", warning)),
  );
}

function fitParts(fit) {
  if (fit.status === "running") return [stage, meter, button("Cancel", () => discardFit(fit))];
  if (fit.status === "done") {
    return [
      h("span", { role: "status" }, `The model of ${fit.subject} is ready.`),
      button("Open it", () => openFit(fit), "primary"),
      button("Discard it", () => discardFit(fit)),
    ];
  }
  const { file } = fit.plan;
  const showTable = () => location.assign(link("table", { ...lastView("table", file), file }));
  return [
    h("span", { role: "alert" }, `The fit of ${fit.subject} failed. ${fit.error}`),
    button("Change the choices", showTable),
    button("Dismiss", () => discardFit(fit)),
  ];
}

function isAwaited(fit) {
  const { screen, view } = current();
  const isOnItsTable = screen === "table" && view.file === fit.plan.file;
  return isOnItsTable && sessionStorage.getItem("awaited fit") === fit.key;
}

function openFit(fit) {
  inBackground("Opening the model", async () => {
    if (await askWithConsent("opening/open_fit", { fit: fit.key })) await showOpenModel();
  });
}

function discardFit(fit) {
  inBackground("Discarding the fit", async () => {
    await ask("opening/discard_fit", { fit: fit.key });
    await refreshSession();
    // The button that was pressed is gone. By the next frame, the table's form is unlocked.
    await new Promise(requestAnimationFrame);
    (document.querySelector("[name=learn]") ?? document.querySelector("main")).focus();
  });
}
