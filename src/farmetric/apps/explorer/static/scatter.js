// The map: rows as dots, with a zoom, labels and marks.

import { GREY, INK, ORANGE } from "./colours.js";
import { h } from "./dom.js";
import { paintDots, paintLabels, paintPath, paintRing } from "./paint.js";

const HOME = [1, 0, 0];

export class Scatter {
  #context;
  #image;
  #order = [];
  #spots = new Float32Array();
  #extent = { x: 0, y: 0, width: 1, height: 1 };
  #isDue = false;
  // The zoom is a magnification, and the middle's offset from that of all the rows.
  state = { colours: [GREY], zoom: HOME };

  constructor(description) {
    this.canvas = h("canvas", { role: "img", "aria-label": description });
    this.element = h("div.scatter", this.canvas);
    this.#context = this.canvas.getContext("2d");
    new ResizeObserver(() => this.set({})).observe(this.element);
  }

  /** `points`, `codes` with `colours`, `active` rows, `labels`, `trail`, `crosses`, `outline`, `zoom`. */
  set(changes) {
    Object.assign(this.state, changes);
    this.state.zoom ??= HOME;
    if (changes.points) this.#measure(changes.points);
    if (this.#isDue) return;
    this.#isDue = true;
    requestAnimationFrame(() => {
      this.#isDue = false;
      this.#draw();
    });
  }

  /** Magnify around a place on the screen, and then move by so many pixels. */
  move(factor, [x, y] = this.#middle, [dx, dy] = [0, 0]) {
    const [times, across, up] = this.state.zoom;
    const now = Math.min(Math.max(times * factor, 1), 200);
    const [before, after] = [this.#scale, (this.#scale * now) / times];
    const [fromX, fromY] = [x - this.#middle[0], this.#middle[1] - y];
    const zoom = [
      now,
      across + fromX / before - (fromX + dx) / after,
      up + fromY / before - (fromY - dy) / after,
    ];
    this.set({ zoom: now === 1 && factor < 1 ? HOME : zoom });
  }

  nearest([x, y]) {
    let [best, least] = [null, (12 * this.#ratio) ** 2];
    for (const row of this.#order) {
      const square =
        (this.#spots[2 * row] - x * this.#ratio) ** 2 +
        (this.#spots[2 * row + 1] - y * this.#ratio) ** 2;
      if (square < least && this.state.active?.[row] !== 0) [best, least] = [row, square];
    }
    return best;
  }

  /** The rows within an outline on the screen, or else all that are in view. */
  within(outline) {
    const { width, height } = this.canvas;
    const stencil = new OffscreenCanvas(width, height).getContext("2d");
    stencil.scale(this.#ratio, this.#ratio);
    if (outline) paintPath(stencil, outline, { fill: INK, stroke: INK });
    else stencil.fillRect(0, 0, width, height);
    const { data } = stencil.getImageData(0, 0, width, height);
    return [...this.#order].filter((row) => {
      const [x, y] = [Math.round(this.#spots[2 * row]), Math.round(this.#spots[2 * row + 1])];
      return x >= 0 && x < width && data[4 * (y * width + x) + 3] > 0;
    });
  }

  #measure({ x, y }) {
    const span = (values) => [
      values.reduce((a, b) => Math.min(a, b)),
      values.reduce((a, b) => Math.max(a, b)),
    ];
    const [[left, right], [low, high]] = [span(x), span(y)];
    this.#extent = {
      x: (left + right) / 2,
      y: (low + high) / 2,
      width: right - left || 1e-3,
      height: high - low || 1e-3,
    };
    this.#spots = new Float32Array(2 * x.length);
    // In the file's order, the last class of a sorted table would hide the others.
    this.#order = Uint32Array.from(x.keys(), (i) => (i * 15_485_863) % x.length);
  }

  get #ratio() {
    return Math.min(devicePixelRatio, 2);
  }

  get #middle() {
    return [this.element.clientWidth / 2, this.element.clientHeight / 2];
  }

  get #scale() {
    const [across, up] = this.#middle;
    return (
      1.84 * this.state.zoom[0] * Math.min(across / this.#extent.width, up / this.#extent.height)
    );
  }

  #draw() {
    const { points, zoom, labels, trail, crosses, outline } = this.state;
    const [context, ratio, scale, [midX, midY]] = [
      this.#context,
      this.#ratio,
      this.#scale,
      this.#middle,
    ];
    const [width, height] = [Math.round(2 * midX * ratio), Math.round(2 * midY * ratio)];
    if (!points || !width || !height) return;
    if (this.#image?.width !== width || this.#image.height !== height) {
      Object.assign(this.canvas, { width, height });
      this.#image = context.createImageData(width, height);
    }
    const [left, top] = [
      midX - scale * (this.#extent.x + zoom[1]),
      midY + scale * (this.#extent.y + zoom[2]),
    ];
    const spot = ([x, y]) => [left + scale * x, top - scale * y];
    for (let row = 0; row < points.x.length; row++) {
      this.#spots[2 * row] = ratio * (left + scale * points.x[row]);
      this.#spots[2 * row + 1] = ratio * (top - scale * points.y[row]);
    }
    const room = zoom[0] ** 0.7 * Math.sqrt((midX * midY) / points.x.length);
    paintDots(
      this.#image,
      this.#spots,
      this.#order,
      ratio * Math.min(Math.max(0.46 * room, 0.9), 4.5),
      this.state,
    );
    context.putImageData(this.#image, 0, 0);
    context.setTransform(ratio, 0, 0, ratio, 0, 0);
    const placed = (labels ?? [])
      .filter(({ row }) => this.state.active?.[row] !== 0)
      .map(({ text, row }) => ({
        text,
        x: this.#spots[2 * row] / ratio,
        y: this.#spots[2 * row + 1] / ratio,
      }));
    paintLabels(context, placed, 2 * midX, getComputedStyle(this.element).fontFamily);
    for (const [x, y] of (crosses ?? []).map(spot)) {
      const arms = [
        [x - 4, y - 4],
        [x + 4, y + 4],
        [x, y],
        [x + 4, y - 4],
        [x - 4, y + 4],
      ];
      paintPath(context, arms, { stroke: ORANGE, width: 2.5 });
    }
    if (trail) {
      paintPath(context, trail.map(spot), { stroke: INK, dash: [4, 3] });
      paintRing(context, spot(trail[0]), 4, "#fff");
      paintRing(context, spot(trail.at(-1)), 7, "#ffd84d");
    }
    if (outline) paintPath(context, outline, { fill: "#0072b218", stroke: INK, dash: [5, 4] });
    this.canvas.dataset.rows = points.x.length;
  }
}
