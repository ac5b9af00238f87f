// These are Okabe and Ito's colours, and viridis, which stay apart under colour blindness.

export const BLUE = "#0072b2";
export const ORANGE = "#d55e00";
export const GREY = "#aab3bf";
export const INK = "#1b2430";
const DISTINCT = [BLUE, "#e69f00", "#009e73", "#cc79a7", "#56b4e9", ORANGE, "#3d3d3d", "#c9bb1e"];
const VIRIDIS = [
  "#d8d219",
  "#86d549",
  "#2ab07f",
  "#25858e",
  "#38588c",
  "#433e85",
  "#482173",
  "#440154",
];
const FIXED = { alert: [GREY, ORANGE], diverging: [BLUE, GREY, ORANGE] };

/** Tell whether a legend has more categories than there are colours. */
export function coloursRepeat({ scale, items }) {
  return scale === "categories" && items.length > DISTINCT.length;
}

/** Return the colour of each item of a legend. */
export function palette({ scale, items }) {
  const steps = Math.max(items.filter((item) => !item.muted).length - 1, 1);
  return items.map((item, i) => {
    if (item.muted) return GREY;
    if (scale === "ordered") return VIRIDIS[Math.round(((VIRIDIS.length - 1) * i) / steps)];
    return FIXED[scale]?.[i] ?? DISTINCT[i % DISTINCT.length];
  });
}
