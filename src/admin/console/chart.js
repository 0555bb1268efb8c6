// A queue's depth over time.

/** @import { Point } from "./readings.js" */

import { h, svg } from "./dom.js";
import { compact, count, duration } from "./format.js";
import { HISTORY_MS } from "./readings.js";

const SPANS_MS = [60_000, 2 * 60_000, 4 * 60_000, 10 * 60_000, HISTORY_MS];

/** The least round, even number that is not below `value`. @param {number} value */
function ceiling(value) {
  const magnitude = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  return magnitude * ([2, 4, 6, 8].find((step) => step * magnitude >= value) ?? 10);
}

/** Stretches to the box that it is put in. @param {Point[]} points */
function plot(points) {
  const now = points.at(-1)?.at ?? 0;
  const span = SPANS_MS.find((span) => span >= now - (points[0]?.at ?? 0)) ?? HISTORY_MS;
  const peak = Math.max(0, ...points.map(({ depth }) => depth));
  const top = ceiling(peak);
  /** @param {Point} point */
  const x = ({ at }) => (100 - (100 * (now - at)) / span).toFixed(2);
  const line = points.map((point) => `${x(point)},${(100 - (100 * point.depth) / top).toFixed(2)}`).join(" ");
  const label = `Depth over ${duration(span)}: now ${count(points.at(-1)?.depth ?? 0)}, at most ${count(peak)}`;
  const element = svg("svg", { class: "plot", viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": label },
    svg("polygon", { points: points.length > 0 && `${x(points[0])},100 ${line} 100,100` }),
    svg("polyline", { points: line }),
    // A line of no length is a dot, which stretching does not distort.
    svg("path", { d: `M${line.split(" ").at(-1)}h0` }));
  return { element, span, top };
}

/** @param {Point[]} points */
export const sparkline = (points) => h("div", { class: "sparkline" }, plot(points).element);

/** @param {Point[]} points */
export function depthChart(points) {
  const { element, span, top } = plot(points);
  /** @param {string} name @param {string[]} labels */
  const axis = (name, labels) => h("div", { class: name }, labels.map((label) => h("span", {}, label)));
  return h("div", { class: "chart" },
    axis("depths", [top, top / 2, 0].map(compact)), h("div", { class: "area" }, element),
    axis("times", [`${duration(span)} ago`, "now"]));
}
