// Every queue, in a table.

/** @import { Page, Queue, Status } from "./types.js" */

import { sparkline } from "./chart.js";
import { h, refresh } from "./dom.js";
import { count, rate } from "./format.js";
import { depthsOf, ratesOf } from "./readings.js";
import { empty, fullness, heading, isSought, note, panel, queueLink, searchBox, table } from "./widgets.js";

const ROWS_MAX = 200;
const COLUMNS = ["Queue", "Depth over time", "#Depth", "#Limit", "#In", "#Out", "#Consumers", "#Producers"];

/** The greatest first, and then by name. @type {Record<string, (queue: Queue) => number>} */
const ORDERS = {
  "Deepest first": (queue) => queue.depth,
  "Busiest first": (queue) => (ratesOf(queue).in ?? 0) + (ratesOf(queue).out ?? 0),
  "By name": () => 0,
};

/** @param {Queue} queue */
function row(queue) {
  return [
    queueLink(queue.name),
    sparkline(depthsOf(queue)),
    h("strong", { class: fullness(queue) }, count(queue.depth)),
    count(queue.max_depth),
    rate(ratesOf(queue).in),
    rate(ratesOf(queue).out),
    count(queue.input_handles),
    count(queue.output_handles),
  ];
}

/** @type {Page} */
export function queues(_, status) {
  const list = panel("");
  const redraw = () => update(status);
  const search = searchBox("Find queues", redraw);
  const order = h("select", { "aria-label": "Order", change: redraw }, Object.keys(ORDERS).map((name) => h("option", {}, name)));
  /** @param {Status} next */
  const update = (next) => {
    status = next;
    const key = ORDERS[order.value];
    const found = status.queues.filter(({ name }) => isSought(name, search)).sort((a, b) => key(b) - key(a));
    refresh(list,
      found.length > 0 ? table(COLUMNS, found.slice(0, ROWS_MAX).map(row)) : empty("No queue matches", "Only queues that you may see are listed."),
      found.length > ROWS_MAX && note(`The first ${ROWS_MAX} of ${count(found.length)} queues. Search for the others.`));
  };
  return { title: "Queues", element: h("div", {}, heading("Queues", search, order), list), update };
}
