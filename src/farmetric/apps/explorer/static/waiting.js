// Waits, and what is said when one fails.

import { ask, download } from "./api.js";
import { button, fill, h } from "./dom.js";

export function progress(doing) {
  const start = Date.now();
  const seconds = h("span.seconds", { "aria-hidden": "true" });
  const line = h(
    "div.waiting",
    { role: "status" },
    h("span", `${doing}…`, seconds),
    h("progress", { "aria-label": doing }),
  );
  const timer = setInterval(() => {
    if (!line.isConnected) clearInterval(timer);
    seconds.textContent = ` ${Math.round((Date.now() - start) / 1000)} s`;
  }, 1000);
  return line;
}

export const problem = (error) => h("p.problem", { role: "alert" }, error.message);

/** A part of a screen that shows an answer. It keeps the last one until the next has come. */
export class Panel {
  #key;
  #turn = 0;
  #status = h("div.status");
  #content = h("div.content");
  element = h("div.panel", this.#status, this.#content);

  async show(doing, path, body, render) {
    const key = JSON.stringify([path, body]);
    if (key === this.#key) return;
    const turn = ++this.#turn;
    this.#key = key;
    this.#set(progress(doing), true);
    try {
      const answer = await ask(path, body);
      if (turn !== this.#turn) return;
      const parts = await render(answer);
      if (turn !== this.#turn) return;
      fill(this.#content, parts);
      this.#set(null, false);
    } catch (error) {
      if (turn !== this.#turn) return;
      this.#key = null;
      this.#set(problem(error), false);
      this.element.classList.add("failed");
    }
  }

  put(...parts) {
    this.#key = null;
    this.#turn++;
    this.#set(null, false);
    fill(this.#content, parts);
  }

  #set(status, isBusy) {
    fill(this.#status, status);
    this.element.classList.remove("failed");
    this.element.setAttribute("aria-busy", isBusy);
  }
}

/** For work that belongs to no panel. */
export async function aside(doing, work) {
  const toasts = document.getElementById("toasts");
  const toast = h("div.toast", progress(doing));
  for (const old of toasts.querySelectorAll(".failed")) old.remove();
  toasts.append(toast);
  try {
    await work();
    toast.remove();
  } catch (error) {
    fill(
      toast,
      problem(error),
      button("Dismiss", () => toast.remove()),
    ).classList.add("failed");
  }
}

export function downloader(text, path, body, name, kind) {
  return button(text, () => aside(`Preparing ${name}`, () => download(path, body(), name)), kind);
}
