// Dots are written straight into pixels, which keeps 100,000 of them smooth without a graphics
// card. There, Plotly's WebGL scatter took 0.7 s a frame.

import { INK, ORANGE } from "./colours.js";

const FADED = [224, 229, 235];
const channels = (hex) => [1, 3, 5].map((at) => Number.parseInt(hex.slice(at, at + 2), 16));

/** Return, for each pixel of a dot, its offset in the image and its opacity out of 256. */
function stamp(radius, width) {
  const pixels = [];
  const reach = Math.ceil(radius);
  for (let dy = -reach; dy <= reach; dy++) {
    for (let dx = -reach; dx <= reach; dx++) {
      const cover = Math.min(radius + 0.5 - Math.hypot(dx, dy), 1);
      if (cover > 0.1) pixels.push(4 * (dy * width + dx), Math.round(210 * cover));
    }
  }
  return Int32Array.from(pixels);
}

/** Paint a dot at each row's x and y in `spots`. Those that are not `active` go under, faded. */
export function paintDots(image, spots, order, radius, { codes, colours, active }) {
  const { data, width, height } = image;
  const pixels = stamp(radius, width);
  const inks = colours.map(channels);
  const edge = Math.ceil(radius);
  data.fill(255);
  for (const isActive of active ? [0, 1] : [1]) {
    for (const row of order) {
      const x = Math.round(spots[2 * row]);
      const y = Math.round(spots[2 * row + 1]);
      const isInside = x >= edge && y >= edge && x < width - edge && y < height - edge;
      if (!isInside || (active && active[row] !== isActive)) continue;
      const ink = isActive ? inks[codes ? codes[row] : 0] : FADED;
      const centre = 4 * (y * width + x);
      for (let i = 0; i < pixels.length; i += 2) {
        const at = centre + pixels[i];
        data[at] += ((ink[0] - data[at]) * pixels[i + 1]) >> 8;
        data[at + 1] += ((ink[1] - data[at + 1]) * pixels[i + 1]) >> 8;
        data[at + 2] += ((ink[2] - data[at + 2]) * pixels[i + 1]) >> 8;
      }
    }
  }
}

/** Paint each label that runs neither into an earlier one nor over the edge. */
export function paintLabels(context, labels, width, font) {
  const taken = [];
  Object.assign(context, {
    font: `600 12px ${font}`,
    textAlign: "center",
    lineWidth: 4,
    lineJoin: "round",
    strokeStyle: "#fff",
    fillStyle: INK,
  });
  for (const { text, spot } of labels) {
    const [x, y] = spot;
    const half = context.measureText(text).width / 2 + 8;
    const isCrowded = taken.some(
      (box) => Math.abs(box.x - x) < box.half + half && Math.abs(box.y - y) < 26,
    );
    if (isCrowded || x < half || x > width - half) continue;
    taken.push({ x, y, half });
    context.strokeText(text, x, y);
    context.fillText(text, x, y);
  }
}

export function paintPath(context, points, { fill, stroke, dash = [], width = 1.5 }) {
  context.beginPath();
  for (const [x, y] of points) context.lineTo(x, y);
  context.setLineDash(dash);
  Object.assign(context, {
    fillStyle: fill ?? "transparent",
    strokeStyle: stroke,
    lineWidth: width,
  });
  context.fill();
  context.stroke();
  context.setLineDash([]);
}

export function paintCross(context, [x, y], arm = 4) {
  for (const rise of [arm, -arm]) {
    const ends = [
      [x - arm, y - rise],
      [x + arm, y + rise],
    ];
    paintPath(context, ends, { stroke: ORANGE, width: 2.5 });
  }
}

export function paintRing(context, [x, y], radius, fill) {
  context.beginPath();
  context.arc(x, y, radius, 0, 2 * Math.PI);
  Object.assign(context, { fillStyle: fill, strokeStyle: INK, lineWidth: 2.5 });
  context.fill();
  context.stroke();
}
