// A browser drops the keyboard's focus when a part of the page is drawn again. This puts it back.

/** Move the focus from a removed control to its replacement, or else to what contained it. */
export function keepFocus() {
  let path = [];
  document.addEventListener("focusin", (event) => {
    path = event.composedPath().filter((node) => node instanceof Element);
  });
  new MutationObserver(() => {
    const [control] = path;
    if (!control || control.isConnected || document.activeElement !== document.body) return;
    const container = path.find((element) => element.isConnected);
    const replacement = [...container.querySelectorAll(control.tagName)].find(
      (candidate) => identityOf(candidate) === identityOf(control) && !candidate.disabled,
    );
    if (!replacement && !container.hasAttribute("tabindex")) container.tabIndex = -1;
    (replacement ?? container).focus({ preventScroll: true });
  }).observe(document.body, { childList: true, subtree: true });
}

function identityOf(control) {
  return control.name || control.textContent;
}
