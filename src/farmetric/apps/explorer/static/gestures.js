// These gestures move, zoom and select on a map, by the pointer and by the keyboard.

import { button, h } from "./dom.js";

const ZOOM_STEP = 1.5;
const KEY_PANS = {
  ArrowLeft: [40, 0],
  ArrowRight: [-40, 0],
  ArrowUp: [0, 40],
  ArrowDown: [0, -40],
};
const KEY_ZOOMS = { "+": ZOOM_STEP, "=": ZOOM_STEP, "-": 1 / ZOOM_STEP };
// A pointer that moves fewer pixels than this has clicked.
const MIN_DRAG = 6;
const SETTLING_MS = 250;

/**
 * Make a scatter interactive.
 *
 * `onPick` gets the clicked row, or null. With `onLasso` a drag circles rows, and else it moves the
 * map. `onZoom` is called once the map has come to rest. `describe` returns a row's tooltip.
 */
export function addGestures(scatter, { onPick, onLasso, onZoom, describe }) {
  const { canvas, element } = scatter;
  const tooltip = h("div.tip", { hidden: true });
  const drawButton = button("Draw", () => setDrawing(true));
  const moveButton = button("Move", () => setDrawing(false));
  const spotOf = (event) => [event.offsetX, event.offsetY];
  let isDrawing;
  let dragPath = null;
  let settling;

  function setDrawing(draws) {
    isDrawing = draws;
    drawButton.ariaPressed = draws;
    moveButton.ariaPressed = !draws;
    canvas.style.cursor = draws ? "crosshair" : "grab";
  }

  function reportZoomSoon() {
    clearTimeout(settling);
    settling = setTimeout(() => element.isConnected && onZoom?.(), SETTLING_MS);
  }

  function magnify(factor, spot) {
    scatter.magnify(factor, spot);
    reportZoomSoon();
  }

  function pan(pixels) {
    scatter.pan(pixels);
    reportZoomSoon();
  }

  function showTooltip([x, y]) {
    const row = dragPath ? null : scatter.nearest([x, y]);
    tooltip.textContent = row === null ? "" : (describe?.(row) ?? "");
    tooltip.hidden = !tooltip.textContent;
    tooltip.style.left = `${Math.min(x + 12, canvas.clientWidth - tooltip.offsetWidth)}px`;
    tooltip.style.top = `${y - 34}px`;
  }

  canvas.addEventListener("pointerdown", (event) => {
    dragPath = event.button === 0 ? [spotOf(event)] : null;
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener("pointermove", (event) => {
    const [x, y] = spotOf(event);
    showTooltip([x, y]);
    if (!dragPath) return;
    const [lastX, lastY] = dragPath.at(-1);
    dragPath.push([x, y]);
    if (isDrawing && !event.shiftKey) scatter.set({ lasso: dragPath });
    else pan([x - lastX, y - lastY]);
  });
  canvas.addEventListener("pointerup", (event) => {
    if (!dragPath) return;
    const [startX, startY] = dragPath[0];
    const isClick = dragPath.every(([x, y]) => Math.hypot(x - startX, y - startY) < MIN_DRAG);
    if (isClick) onPick(scatter.nearest(spotOf(event)));
    else if (scatter.state.lasso) onLasso(scatter.within(dragPath));
    dragPath = null;
    scatter.set({ lasso: null });
  });
  canvas.addEventListener("pointerleave", () => {
    tooltip.hidden = true;
  });
  canvas.addEventListener("wheel", (event) => {
    event.preventDefault();
    const isInLines = event.deltaMode !== WheelEvent.DOM_DELTA_PIXEL;
    magnify(Math.exp(-event.deltaY * (isInLines ? 0.05 : 0.002)), spotOf(event));
  });
  canvas.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === "Enter") onLasso?.(scatter.within());
    else if (event.key in KEY_PANS) pan(KEY_PANS[event.key]);
    else if (event.key in KEY_ZOOMS) magnify(KEY_ZOOMS[event.key]);
    else return;
    event.preventDefault();
  });

  const zoomButton = (text, title, factor) =>
    h(
      "button",
      { type: "button", title, "aria-label": title, onclick: () => magnify(factor) },
      text,
    );
  const zoomButtons = h(
    "div.joined",
    zoomButton("+", "Zoom in", ZOOM_STEP),
    zoomButton("−", "Zoom out", 1 / ZOOM_STEP),
    zoomButton("All", "Show all", 0),
  );
  const modeButtons = onLasso && h("div.joined", drawButton, moveButton);
  canvas.tabIndex = 0;
  canvas.classList.add("interactive");
  setDrawing(Boolean(onLasso));
  element.append(tooltip, h("div.tools", modeButtons, zoomButtons));
}
