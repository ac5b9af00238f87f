// Pointer and keys on the map.

import { button, h } from "./dom.js";

const STEPS = { ArrowLeft: [40, 0], ArrowRight: [-40, 0], ArrowUp: [0, 40], ArrowDown: [0, -40] };
const FACTORS = { "+": 1.5, "=": 1.5, "-": 1 / 1.5 };

/** A drag draws round rows if there is a `drawn` to tell, and otherwise moves the map. */
export function steer(scatter, { picked, drawn, zoomed, describe }) {
  const { canvas, element } = scatter;
  const tip = h("div.tip", { hidden: true });
  const at = (event) => [event.offsetX, event.offsetY];
  let [path, isDrawing, settling] = [null, Boolean(drawn), null];

  function move(...how) {
    scatter.move(...how);
    clearTimeout(settling);
    settling = setTimeout(() => element.isConnected && zoomed?.(scatter.state.zoom), 250);
  }

  const modes = [true, false].map((draws) => button(draws ? "Draw" : "Move", () => setMode(draws)));
  function setMode(draws) {
    isDrawing = draws;
    modes[0].ariaPressed = draws;
    modes[1].ariaPressed = !draws;
    canvas.style.cursor = draws ? "crosshair" : "grab";
  }

  canvas.addEventListener("pointerdown", (event) => {
    path = event.button === 0 ? [at(event)] : null;
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener("pointermove", (event) => {
    const [x, y] = at(event);
    const row = path ? null : scatter.nearest([x, y]);
    tip.textContent = row == null ? "" : (describe?.(row) ?? "");
    tip.hidden = !tip.textContent;
    Object.assign(tip.style, {
      left: `${Math.min(x + 12, canvas.clientWidth - tip.offsetWidth)}px`,
      top: `${y - 34}px`,
    });
    if (!path) return;
    const [lastX, lastY] = path.at(-1);
    path.push([x, y]);
    if (isDrawing && !event.shiftKey) scatter.set({ outline: path });
    else move(1, undefined, [x - lastX, y - lastY]);
  });
  canvas.addEventListener("pointerup", (event) => {
    if (!path) return;
    const isClick = path.every(([x, y]) => Math.hypot(x - path[0][0], y - path[0][1]) < 6);
    if (isClick) picked?.(scatter.nearest(at(event)));
    else if (scatter.state.outline) drawn(scatter.within(path));
    path = null;
    scatter.set({ outline: null });
  });
  canvas.addEventListener("pointerleave", () => {
    tip.hidden = true;
  });
  canvas.addEventListener("wheel", (event) => {
    event.preventDefault();
    move(Math.exp(-event.deltaY * (event.deltaMode ? 0.05 : 0.002)), at(event));
  });
  canvas.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === "Enter") drawn?.(scatter.within());
    else if (event.key in STEPS || event.key in FACTORS)
      move(FACTORS[event.key] ?? 1, undefined, STEPS[event.key]);
    else return;
    event.preventDefault();
  });

  const zoomer = (text, name, factor) =>
    Object.assign(
      button(text, () => move(factor)),
      { ariaLabel: name, title: name },
    );
  const zooms = [
    zoomer("+", "Zoom in", 1.5),
    zoomer("−", "Zoom out", 1 / 1.5),
    zoomer("All", "Show all", 1e-3),
  ];
  canvas.tabIndex = 0;
  canvas.classList.add("steered");
  setMode(isDrawing);
  element.append(tip, h("div.tools", drawn && h("div.joined", modes), h("div.joined", zooms)));
}
