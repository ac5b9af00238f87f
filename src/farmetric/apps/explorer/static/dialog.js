// A dialog asks the user a question, and blocks the page until it is answered.

import { button, h } from "./dom.js";

/** Return whether the user pressed the button of the `action`. Escape cancels. */
export function showDialog({ title, content, action, refusal = "Cancel", isDestructive = false }) {
  const accept = button(action, () => dialog.close("accepted"), "primary");
  const refuse = button(refusal, () => dialog.close());
  const dialog = h(
    "dialog",
    { "aria-label": title },
    h("h2", title),
    content,
    h("div.controls", accept, refuse),
  );
  (isDestructive ? refuse : accept).autofocus = true;
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "accepted");
    });
  });
}

/** Return whether the user agrees to lose what the `question` names. */
export function confirmDiscard(question) {
  return showDialog({
    title: "This cannot be undone",
    content: h("p", question),
    action: "Discard",
    refusal: "Keep it",
    isDestructive: true,
  });
}
