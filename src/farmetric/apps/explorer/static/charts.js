// These charts are drawn by Plotly. Await `loadCharts` before building one.

import { BLUE, GREY, INK, ORANGE } from "./colours.js";
import { h } from "./dom.js";

let loading;

export function loadCharts() {
  loading ??= new Promise((resolve, reject) => {
    const onerror = () => reject(new Error("The charts could not be loaded. Reload this page."));
    document.head.append(h("script", { src: "plotly.js", onload: resolve, onerror }));
  });
  return loading;
}

// Plotly reads some tags in any label.
const escapeTags = (text) =>
  text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const shortLabel = (text, maxLength = 24) =>
  escapeTags(text.length > maxLength ? `${text.slice(0, maxLength - 1)}…` : text);
const namedTicks = (names) => ({
  tickvals: [...names.keys()],
  ticktext: names.map((name) => shortLabel(name)),
  showgrid: false,
});

function chart(description, height, traces, { x, y, ...rest }) {
  const element = h("div.chart", {
    role: "img",
    "aria-label": description,
    style: { height: `${height}px` },
  });
  const axis = {
    automargin: true,
    fixedrange: true,
    zeroline: false,
    ticks: "",
    gridcolor: "#e9edf2",
    ticklabelstandoff: 6,
  };
  const layout = {
    height,
    margin: { l: 4, r: 8, t: 4, b: 4 },
    font: { family: getComputedStyle(document.body).fontFamily, size: 13, color: INK },
    showlegend: false,
    xaxis: { ...axis, ...x },
    yaxis: { ...axis, ...y },
    ...rest,
  };
  // It has no width until it is on the page.
  new ResizeObserver(([{ contentRect }]) => {
    if (!element.isConnected) return window.Plotly.purge(element);
    window.Plotly.react(element, traces, structuredClone({ ...layout, width: contentRect.width }), {
      displayModeBar: false,
    });
  }).observe(element);
  return element;
}

/** Draw a bar for each name, with its text beside it and any error as a line. */
export function barChart(names, values, texts, errors) {
  const y = [...names.keys()];
  const ends = values.map((value, i) => Math.max(value + (errors?.[i] ?? 0), 0));
  const whiskers = { array: errors, visible: Boolean(errors), color: INK, thickness: 1, width: 2 };
  const traces = [
    {
      type: "bar",
      orientation: "h",
      x: values,
      y,
      marker: { color: BLUE },
      error_x: whiskers,
      hoverinfo: "skip",
    },
    {
      mode: "text",
      x: ends,
      y,
      text: texts.map((text) => ` ${text}`),
      textposition: "middle right",
      cliponaxis: false,
      hoverinfo: "skip",
    },
  ];
  return chart(
    names.map((name, i) => `${name}: ${texts[i]}`).join(", "),
    26 * names.length + 8,
    traces,
    {
      x: { visible: false, range: [Math.min(0, ...values), Math.max(...ends) || 1] },
      y: { ...namedTicks(names), range: [names.length - 0.5, -0.5] },
      margin: { l: 4, r: 70, t: 4, b: 4 },
      bargap: 0.35,
    },
  );
}

/** Draw the lower triangle of the relations. A pair has a sign if both columns are `signed`. */
export function relationsChart({ names, strengths, signed }) {
  const below = (i, j, value) => (j < i ? value : null);
  const isSigned = (i, j) => signed[i] && signed[j];
  // Weak relations are the rule, and would all look blank on a scale up to 1.
  const strongest = Math.max(
    0.3,
    ...strengths.flatMap((line, i) => line.slice(0, i).map(Math.abs)),
  );
  const layer = (wanted, colorscale, least) => ({
    type: "heatmap",
    z: strengths.map((line, i) =>
      line.map((value, j) => (isSigned(i, j) === wanted ? below(i, j, value) : null)),
    ),
    text: names.map((first) =>
      names.map((second) => `${shortLabel(first)} and ${shortLabel(second)}`),
    ),
    hovertemplate: "%{text}: %{z:.2f}<extra></extra>",
    hoverongaps: false,
    showscale: false,
    xgap: 2,
    ygap: 2,
    colorscale,
    zmin: least * strongest,
    zmax: strongest,
  });
  const traces = [
    layer(
      true,
      [
        [0, BLUE],
        [0.5, "#f1f3f6"],
        [1, ORANGE],
      ],
      -1,
    ),
    layer(
      false,
      [
        [0, "#f1f3f6"],
        [1, "#3d4654"],
      ],
      0,
    ),
  ];
  return chart("The strength of each pair of columns", 26 * names.length + 110, traces, {
    x: { ...namedTicks(names), range: [-0.5, names.length - 1.5], tickangle: -45 },
    y: { ...namedTicks(names), range: [names.length - 0.5, 0.5] },
  });
}

/** Draw recall and precision at each cut-off, with a line at the `chosen` one. */
export function tradeOffChart(cutoffs, chosen) {
  const x = cutoffs.map((_, i) => i + 1);
  const line = (key, name, color, dash) => ({
    x,
    y: cutoffs.map((counts) => counts[key]),
    name,
    line: { color, dash, width: 2.5 },
    hovertemplate: "%{y:.0%}",
  });
  const traces = [line("recall", "recall", BLUE), line("precision", "precision", ORANGE, "dash")];
  return chart("Recall and precision at each threshold", 250, traces, {
    x: { title: { text: "threshold" }, ticksuffix: "%", range: [0, 100] },
    y: { tickformat: ".0%", range: [0, 1.03] },
    shapes: [
      { type: "line", x0: chosen, x1: chosen, y0: 0, y1: 1, line: { color: INK, width: 1 } },
    ],
    showlegend: true,
    legend: { orientation: "h", y: 1.16, itemclick: false, itemdoubleclick: false },
    hovermode: "x",
  });
}

/** Draw the true values `y` against their estimates `x`. */
export function estimatesChart({ x, y }, target) {
  const ends = [Math.min(...x), Math.max(...x)];
  const traces = [
    { x: ends, y: ends, mode: "lines", line: { color: GREY }, hoverinfo: "skip" },
    { x, y, mode: "markers", marker: { color: BLUE, size: 5, opacity: 0.45 }, hoverinfo: "x+y" },
  ];
  return chart("Actual against predicted values", 360, traces, {
    x: { title: { text: "predicted" } },
    y: { title: { text: `actual ${shortLabel(target)}` } },
  });
}
