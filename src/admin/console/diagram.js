// Draws columns of boxes, and arrows between neighbouring columns.

/** @import { Tone } from "./widgets.js" */

import { h, svg } from "./dom.js";

/**
 * @typedef {{ title: string, figure: string, detail: string, tone: Tone, href: string }} Box
 * @typedef {{ title: string, boxes: Box[], footer: Node | string }} Column
 * @typedef {{ from: Box, to: Box, isMoving: boolean, tone: Tone }} Arrow
 */

const WIDTH_MIN = 900;
const HEADING_HEIGHT = 28;
const BOX_HEIGHT = 50;
const ROW_HEIGHT = 60;
const FOOTER_HEIGHT = 24;
/** Of each column's share of the width; the rest is for arrows. */
const BOX_SHARE = 0.76;

/**
 * Puts each box level with those that it is joined to, as far as the room allows.
 * @param {Box[]} boxes
 * @param {Arrow[]} arrows
 * @param {Map<Box, number>} rows Those placed so far. It gains the new ones.
 * @param {number} rowCount
 */
function placeBeside(boxes, arrows, rows, rowCount) {
  const wishes = boxes.map((box) => {
    const others = arrows.flatMap(({ from, to }) => (from === box ? [to] : to === box ? [from] : []));
    const levels = others.flatMap((other) => rows.get(other) ?? []);
    return { box, row: levels.length > 0 ? levels.reduce((a, b) => a + b) / levels.length : rowCount };
  });
  let free = 0;
  wishes.sort((a, b) => a.row - b.row).forEach(({ box, row }, index) => {
    const placed = row === rowCount ? free : Math.min(Math.max(row, free), rowCount - (boxes.length - index));
    rows.set(box, placed);
    free = placed + 1;
  });
}

/**
 * @param {Column[]} columns
 * @param {number} anchor The column that keeps its order. The others follow it.
 * @param {Arrow[]} arrows
 * @param {number} room In pixels.
 */
export function diagram(columns, anchor, arrows, room) {
  const width = Math.max(room, WIDTH_MIN);
  const pitch = width / (columns.length - 1 + BOX_SHARE);
  const boxWidth = Math.floor(pitch * BOX_SHARE);
  const rowCount = Math.max(1, ...columns.map(({ boxes }) => boxes.length));
  const rows = new Map(columns[anchor].boxes.map((box, row) => [box, row]));
  for (const { boxes } of [...columns.slice(0, anchor).reverse(), ...columns.slice(anchor + 1)]) {
    placeBeside(boxes, arrows, rows, rowCount);
  }
  /** @param {Box} box */
  const left = (box) => Math.floor(pitch * columns.findIndex(({ boxes }) => boxes.includes(box)));
  /** @param {Box} box */
  const top = (box) => HEADING_HEIGHT + ROW_HEIGHT * (rows.get(box) ?? 0);
  const height = HEADING_HEIGHT + ROW_HEIGHT * rowCount + FOOTER_HEIGHT;

  const paths = arrows.map(({ from, to, isMoving, tone }) => {
    const way = left(to) > left(from) ? 1 : -1;
    // The two directions run in lanes of their own.
    const [y1, y2] = [from, to].map((box) => top(box) + BOX_HEIGHT / 2 - 6 * way);
    const x1 = left(from) + (way > 0 ? boxWidth : 0);
    const x2 = left(to) + (way > 0 ? 0 : boxWidth) - 8 * way;
    const middle = (x1 + x2) / 2;
    return svg("g", { class: `arrow ${tone}${isMoving ? " moving" : ""}` },
      svg("path", { d: `M${x1} ${y1}C${middle} ${y1} ${middle} ${y2} ${x2} ${y2}` }),
      svg("polygon", { points: `${x2},${y2 - 4} ${x2 + 7 * way},${y2} ${x2},${y2 + 4}` }));
  });
  const drawn = columns.map(({ title, boxes, footer }, index) => {
    const style = `left: ${Math.floor(pitch * index)}px; width: ${boxWidth}px`;
    const end = boxes.length > 0 ? Math.max(...boxes.map(top)) + ROW_HEIGHT : HEADING_HEIGHT;
    return h("section", { class: "column", style, "aria-label": title }, h("h3", {}, title),
      boxes.toSorted((a, b) => top(a) - top(b)).map((box) =>
        h("a", { class: `box ${box.tone}`, href: box.href, title: `${box.title}\n${box.detail}`, style: `top: ${top(box)}px; height: ${BOX_HEIGHT}px` },
          h("strong", {}, box.title), h("b", {}, box.figure), h("small", {}, box.detail))),
      h("p", { class: "note", style: `top: ${end}px` }, footer));
  });
  return h("div", { class: "diagram", style: `width: ${width}px; height: ${height}px` },
    svg("svg", { width, height, "aria-hidden": "true" }, paths), drawn);
}
