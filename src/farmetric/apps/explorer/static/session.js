// This is the page's copy of the server's session. Other tabs change that too, so it is polled.

import { pushAddress } from "./address.js";
import { ask } from "./api.js";
import { announce } from "./waiting.js";

const POLL_MS = 1500;
const POLL_MS_DURING_FIT = 250;

/**
 * `model` is the model that this page shows. If another tab opens another, that is `newerModel`,
 * and the page does not turn to it until the user asks.
 */
export const session = { tables: [], fit: null, model: null, newerModel: null };

let listeners;
let timer;
let latestRequest = 0;

/** Read the session, and call `onChange` now and at each change but the progress of a fit. */
export async function watchSession({ onChange, onProgress }) {
  listeners = { onChange, onProgress };
  Object.assign(session, await readState());
  onChange();
  scheduleRefresh();
}

/** Read the session again. */
export async function refreshSession() {
  const request = ++latestRequest;
  const { tables, fit, model } = await readState();
  if (request !== latestRequest) return;
  const before = outline();
  const isShownModel = model?.key === session.model?.key;
  Object.assign(session, { tables, fit, newerModel: isShownModel ? null : model });
  if (isShownModel && model) session.model.isSaved = model.isSaved;
  if (outline() === before) listeners.onProgress();
  else listeners.onChange();
  scheduleRefresh();
}

/** Turn to the model that the server has open, and show its map. */
export async function showOpenModel() {
  clearTimeout(timer);
  const state = await readState();
  latestRequest++;
  Object.assign(session, state, { newerModel: null });
  pushAddress("map", { model: session.model?.key });
  listeners.onChange();
  scheduleRefresh();
}

async function readState() {
  const { tables, fit, model } = await ask("opening/state");
  return { tables, fit, model };
}

/** Return a text that changes whenever the page must be drawn again. */
function outline() {
  const { tables, fit, model, newerModel } = session;
  return JSON.stringify([tables, fit?.key, fit?.status, model?.isSaved, newerModel?.key]);
}

function scheduleRefresh() {
  clearTimeout(timer);
  const delay = session.fit?.status === "running" ? POLL_MS_DURING_FIT : POLL_MS;
  // If the server is gone, the polling ends.
  timer = setTimeout(() => refreshSession().catch((error) => announce(error.message)), delay);
}
