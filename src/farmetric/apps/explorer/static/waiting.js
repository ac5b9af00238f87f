// These parts show that the page waits for the server, and say why if it fails.

import { ask, download, requestText } from "./api.js";
import { button, fill, h } from "./dom.js";

const toasts = document.getElementById("toasts");

/** Build a progress bar that counts the seconds. */
export function progress(activity) {
  const start = Date.now();
  const seconds = h("span", { "aria-hidden": "true" });
  const element = h(
    "div.waiting",
    { role: "status" },
    h("span", `${activity}…`, seconds),
    h("progress", { "aria-label": activity }),
  );
  const timer = setInterval(() => {
    if (!element.isConnected) clearInterval(timer);
    seconds.textContent = ` ${Math.round((Date.now() - start) / 1000)} s`;
  }, 1000);
  return element;
}

export function problem(error) {
  return h("p.problem", { role: "alert" }, error.message);
}

/** A panel shows the answer to its latest question. It fades the last answer while it waits. */
export class Panel {
  #request = null;
  #status = h("div.status");
  #content = h("div.content");
  element = h("div.panel", this.#status, this.#content);

  /**
   * Ask a question, unless it is the last one again, and show what `render` makes of the answer.
   *
   * Return a promise of "shown", of "failed", or of "replaced" if a later question has come.
   */
  show(activity, path, body, render) {
    const key = path + requestText(path, body);
    if (this.#request?.key !== key) {
      this.#request = { key };
      this.#setStatus(progress(activity), "busy");
      this.#request.outcome = this.#answer(this.#request, ask(path, body), render);
    }
    return this.#request.outcome;
  }

  /** Show these children, and drop any answer that is on its way. */
  put(...children) {
    this.#request = null;
    this.#setStatus(null, "ready");
    fill(this.#content, children);
  }

  /** Mark the answer as out of date, and drop any that is on its way. */
  fade() {
    this.#request = null;
    this.#setStatus(null, "stale");
  }

  async #answer(request, reply, render) {
    const isReplaced = () => request !== this.#request || !this.element.isConnected;
    try {
      const answer = await reply;
      if (isReplaced()) return "replaced";
      const children = await render(answer);
      if (isReplaced()) return "replaced";
      fill(this.#content, children);
      this.#setStatus(null, "ready");
      return "shown";
    } catch (error) {
      if (isReplaced()) return "replaced";
      // The same question may then be tried again.
      request.key = null;
      this.#setStatus(problem(error), "failed");
      return "failed";
    }
  }

  #setStatus(status, state) {
    fill(this.#status, status);
    this.element.dataset.state = state;
    this.element.setAttribute("aria-busy", state === "busy");
  }
}

/** Do work that belongs to no panel, with its progress or its error in a corner. */
export async function inBackground(activity, work) {
  for (const earlier of toasts.querySelectorAll(".ended")) earlier.remove();
  const toast = h("div.toast", progress(activity));
  toasts.append(toast);
  try {
    await work();
  } catch (error) {
    showToast(problem(error));
  }
  toast.remove();
}

/** Tell the user something, in a corner. */
export function announce(message) {
  showToast(h("p", message));
}

/** Build a button that saves the answer to a question as a file. */
export function downloadButton(text, path, fileName, { body = {}, style = "plain" } = {}) {
  const save = () => inBackground(`Preparing ${fileName}`, () => download(path, body, fileName));
  return button(text, save, style);
}

function showToast(content) {
  const dismiss = button("Dismiss", () => toast.remove());
  const toast = h("div.toast.ended", content, dismiss);
  toasts.append(toast);
}
