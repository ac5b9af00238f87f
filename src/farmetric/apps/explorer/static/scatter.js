// A scatter is a map on a canvas: rows as dots, with a zoom, labels and marks.
//
// A "point" is in the coordinates of the layout, and a "spot" is in pixels from the top left.

import { GREY, INK } from "./colours.js";
import { h } from "./dom.js";
import { paintCross, paintDots, paintLabels, paintPath, paintRing } from "./paint.js";

/** A zoom has a magnification, and the offset of its middle from that of all the rows. */
export const WHOLE_MAP = { magnification: 1, x: 0, y: 0 };
const MAX_MAGNIFICATION = 200;
const PICK_RADIUS = 12;
// Stepping through the rows by a large prime shuffles them.
const SHUFFLE_STEP = 15_485_863;

export class Scatter {
  #context;
  #image;
  #paintOrder = [];
  // Each row's x and y in turn, in the canvas's own pixels.
  #spots = new Float32Array();
  #extent = { x: 0, y: 0, width: 1, height: 1 };
  #isDrawPending = false;
  state = { colours: [GREY], zoom: WHOLE_MAP };

  constructor(description) {
    this.canvas = h("canvas", { role: "img", "aria-label": description });
    this.element = h("div.scatter", this.canvas);
    this.#context = this.canvas.getContext("2d");
    new ResizeObserver(() => this.set({})).observe(this.element);
  }

  /**
   * Change some of the state, and draw it in the next frame.
   *
   * The state has the rows' `points`, their `codes` among the `colours`, a mask of the `active`
   * ones, and the `zoom`. Its marks are `labels`, `crosses`, a `trail` of points from a row to its
   * edited place, and the spots of a `lasso`.
   */
  set(changes) {
    Object.assign(this.state, changes);
    if (changes.points) this.#measure(changes.points);
    if (this.#isDrawPending) return;
    this.#isDrawPending = true;
    requestAnimationFrame(() => {
      this.#isDrawPending = false;
      this.#draw();
    });
  }

  /** Magnify by a factor, keeping what is at a spot in its place. */
  magnify(factor, [spotX, spotY] = this.#middle) {
    const { zoom } = this.state;
    const [middleX, middleY] = this.#middle;
    const magnification = Math.min(Math.max(zoom.magnification * factor, 1), MAX_MAGNIFICATION);
    const shiftPerPixel = (1 - zoom.magnification / magnification) / this.#scale;
    const x = zoom.x + (spotX - middleX) * shiftPerPixel;
    const y = zoom.y - (spotY - middleY) * shiftPerPixel;
    this.set({ zoom: magnification === 1 && factor < 1 ? WHOLE_MAP : { magnification, x, y } });
  }

  /** Move the dots by so many pixels. */
  pan([right, down]) {
    const { magnification, x, y } = this.state.zoom;
    this.set({ zoom: { magnification, x: x - right / this.#scale, y: y + down / this.#scale } });
  }

  /** Return the zoom of the same magnification that has a point in its middle. */
  zoomCentredOn([x, y]) {
    return { ...this.state.zoom, x: x - this.#extent.x, y: y - this.#extent.y };
  }

  /** Return the active row nearest to a spot, or null if none is near. */
  nearest([x, y]) {
    const ratio = this.#pixelRatio;
    let nearestRow = null;
    let leastSquare = (PICK_RADIUS * ratio) ** 2;
    for (const row of this.#paintOrder) {
      const square =
        (this.#spots[2 * row] - x * ratio) ** 2 + (this.#spots[2 * row + 1] - y * ratio) ** 2;
      if (square < leastSquare && this.state.active?.[row] !== 0) {
        nearestRow = row;
        leastSquare = square;
      }
    }
    return nearestRow;
  }

  /** Return the rows within a lasso of spots, or without one all that are in view. */
  within(lasso) {
    const { width, height } = this.canvas;
    const stencil = new OffscreenCanvas(width, height).getContext("2d");
    stencil.scale(this.#pixelRatio, this.#pixelRatio);
    if (lasso) paintPath(stencil, lasso, { fill: INK, stroke: INK });
    else stencil.fillRect(0, 0, width, height);
    const { data } = stencil.getImageData(0, 0, width, height);
    return [...this.#paintOrder].filter((row) => {
      const x = Math.round(this.#spots[2 * row]);
      const y = Math.round(this.#spots[2 * row + 1]);
      const opacity = data[4 * (y * width + x) + 3];
      return x >= 0 && x < width && opacity > 0;
    });
  }

  #measure({ x, y }) {
    const [left, right] = rangeOf(x);
    const [bottom, top] = rangeOf(y);
    this.#extent = {
      x: (left + right) / 2,
      y: (bottom + top) / 2,
      width: right - left || 1e-3,
      height: top - bottom || 1e-3,
    };
    this.#spots = new Float32Array(2 * x.length);
    // In the file's order, the last class of a sorted table would hide the others.
    this.#paintOrder = Uint32Array.from(x.keys(), (row) => (row * SHUFFLE_STEP) % x.length);
  }

  get #pixelRatio() {
    return Math.min(devicePixelRatio, 2);
  }

  get #middle() {
    return [this.element.clientWidth / 2, this.element.clientHeight / 2];
  }

  /** Return the pixels to one unit of the layout. The whole map takes 92% of the canvas. */
  get #scale() {
    const { clientWidth, clientHeight } = this.element;
    const fitting = Math.min(clientWidth / this.#extent.width, clientHeight / this.#extent.height);
    return 0.92 * fitting * this.state.zoom.magnification;
  }

  #draw() {
    const { points, zoom } = this.state;
    const { clientWidth, clientHeight } = this.element;
    if (!points || !clientWidth || !clientHeight) return;
    const ratio = this.#pixelRatio;
    const scale = this.#scale;
    this.#resize(Math.round(clientWidth * ratio), Math.round(clientHeight * ratio));

    const originX = clientWidth / 2 - scale * (this.#extent.x + zoom.x);
    const originY = clientHeight / 2 + scale * (this.#extent.y + zoom.y);
    for (let row = 0; row < points.x.length; row++) {
      this.#spots[2 * row] = ratio * (originX + scale * points.x[row]);
      this.#spots[2 * row + 1] = ratio * (originY - scale * points.y[row]);
    }
    // The dots grow with the room that each has.
    const spacing =
      zoom.magnification ** 0.7 * Math.sqrt((clientWidth * clientHeight) / points.x.length);
    const radius = Math.min(Math.max(0.23 * spacing, 0.9), 4.5);
    paintDots(this.#image, this.#spots, this.#paintOrder, ratio * radius, this.state);
    this.#context.putImageData(this.#image, 0, 0);
    this.#context.setTransform(ratio, 0, 0, ratio, 0, 0);
    this.#drawMarks(([x, y]) => [originX + scale * x, originY - scale * y]);
    this.canvas.dataset.rows = points.x.length;
  }

  #resize(width, height) {
    if (this.#image?.width === width && this.#image.height === height) return;
    Object.assign(this.canvas, { width, height });
    this.#image = this.#context.createImageData(width, height);
  }

  #drawMarks(spotOf) {
    const { points, active, labels, crosses, trail, lasso } = this.state;
    const context = this.#context;
    const shownLabels = (labels ?? [])
      .filter(({ row }) => active?.[row] !== 0)
      .map(({ text, row }) => ({ text, spot: spotOf([points.x[row], points.y[row]]) }));
    const { fontFamily } = getComputedStyle(this.element);
    paintLabels(context, shownLabels, this.element.clientWidth, fontFamily);
    for (const point of crosses ?? []) paintCross(context, spotOf(point));
    if (trail) {
      paintPath(context, trail.map(spotOf), { stroke: INK, dash: [4, 3] });
      paintRing(context, spotOf(trail[0]), 4, "#fff");
      paintRing(context, spotOf(trail.at(-1)), 7, "#ffd84d");
    }
    if (lasso) paintPath(context, lasso, { fill: "#0072b218", stroke: INK, dash: [5, 4] });
  }
}

/** Return the least and the greatest value. There can be too many to spread as arguments. */
function rangeOf(values) {
  return [values.reduce((a, b) => Math.min(a, b)), values.reduce((a, b) => Math.max(a, b))];
}
