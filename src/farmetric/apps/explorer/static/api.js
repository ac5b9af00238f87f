// These functions send requests to the explorer's own server, whose routes are in app.py.

import { current, settings } from "./address.js";
import { confirmDiscard } from "./dialog.js";

const MAX_UPLOAD_BYTES = 2e9;

/** The server has not acted, because it would have to discard what has the key `discard`. */
class NeedsConfirmation extends Error {
  constructor({ question, discard }) {
    super(question);
    this.discard = discard;
  }
}

/** Return the JSON that is sent for a question. One about the model gets the user's settings. */
export function requestText(path, body) {
  const isAboutModel = !/^(opening|table)\//.test(path);
  return JSON.stringify(isAboutModel ? { ...settings(), ...body } : body);
}

/** Return the answer to a question, whose path is such as "row/answer". */
export async function ask(path, body = {}) {
  const reply = await post(path, requestText(path, body));
  return reply.json();
}

/** Ask for an action that may discard a fit or a model. Return null if the user declines. */
export async function askWithConsent(path, body) {
  try {
    return await ask(path, body);
  } catch (error) {
    if (!(error instanceof NeedsConfirmation)) throw error;
    if (!(await confirmDiscard(error.message))) return null;
    return askWithConsent(path, { ...body, discard: error.discard });
  }
}

/** Send a file, and return its key. */
export async function upload(file) {
  if (file.size > MAX_UPLOAD_BYTES) throw new Error(`${file.name} is over the limit of 2 GB.`);
  const reply = await post(`upload?${new URLSearchParams({ name: file.name })}`, file);
  return (await reply.json()).file;
}

/** Save the answer to a question as a file of this name. */
export async function download(path, body, name) {
  const reply = await post(path, requestText(path, body));
  const anchor = document.createElement("a");
  anchor.href = URL.createObjectURL(await reply.blob());
  anchor.download = name;
  anchor.click();
  setTimeout(() => URL.revokeObjectURL(anchor.href), 60_000);
}

async function post(path, body) {
  // The server answers only for the model that this page shows.
  const headers = { "X-Farmetric": current().view.model ?? "none" };
  let reply;
  try {
    reply = await fetch(`api/${path}`, { method: "POST", headers, body });
  } catch {
    throw new Error("The explorer does not answer. Check that it still runs in its terminal.");
  }
  if (reply.ok) return reply;
  if (reply.status === 403) throw new Error("Open the address that the explorer printed last.");
  const refusal = await reply.json().catch(() => ({}));
  if (reply.status === 428) throw new NeedsConfirmation(refusal);
  throw new Error(refusal.detail ?? "This is a bug in farmetric. Its terminal shows the details.");
}
