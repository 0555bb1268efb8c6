// What successive statuses add up to: rates, and each queue's depth since the page was opened.

/** @import { Channel, Client, Queue, Route, Status } from "./types.js" */
/** @typedef {{ at: number, depth: number }} Point */
/** @typedef {{ in?: number, out?: number }} Rates */

export const HISTORY_MS = 15 * 60_000;
const RATE_WINDOW_MS = 6000;

/** @type {{ at: number, totals: Map<string, number> }[]} */
let recent = [];
/** Only the changes, so idle queues cost little. @type {Map<string, Point[]>} */
let depths = new Map();
/** For the things of the latest status. @type {WeakMap<object, Rates>} */
const rates = new WeakMap();

/** @param {Status} status @param {number} at */
export function record(status, at) {
  const totals = new Map();
  recent = recent.filter((reading, index) => at - reading.at <= RATE_WINDOW_MS || index === recent.length - 1);
  /** @param {string} key @param {number} total */
  const rateOf = (key, total) => {
    totals.set(key, total);
    const first = recent.find((reading) => reading.totals.has(key));
    // A total falls when the gateway restarts, or a client closes a connection.
    return first && (Math.max(0, total - (first.totals.get(key) ?? 0)) * 1000) / (at - first.at);
  };
  /** @param {object} thing @param {unknown[]} identity @param {number} totalIn @param {number} totalOut */
  const measure = (thing, identity, totalIn, totalOut) => {
    const key = JSON.stringify(identity);
    rates.set(thing, { in: rateOf(`in${key}`, totalIn), out: rateOf(`out${key}`, totalOut) });
  };
  for (const queue of status.queues) measure(queue, ["queue", queue.name], queue.arrived, queue.removed);
  for (const client of status.clients) {
    measure(client, [client.protocol, client.address, client.user, client.application], client.puts, client.gets);
  }
  status.routes.forEach((route, index) => measure(route, ["route", route.peer, route.queue, index], 0, route.forwarded));
  for (const channel of status.channels) measure(channel, ["channel", channel.name, channel.partner], 0, channel.messages);
  recent.push({ at, totals });
  depths = new Map(status.queues.map(({ name, depth }) => [name, extended(depths.get(name) ?? [], { at, depth })]));
}

/** @param {Point[]} points @param {Point} next */
function extended(points, next) {
  if (points.at(-1)?.depth === next.depth && points.at(-2)?.depth === next.depth) points.pop();
  points.push(next);
  const start = next.at - HISTORY_MS;
  while (points.length > 1 && points[1].at <= start) points.shift();
  points[0].at = Math.max(points[0].at, start);
  return points;
}

/** For another user. */
export function forget() {
  recent = [];
  depths = new Map();
}

/**
 * Messages a second. `in` is put, and `out` is got or, for a route or channel, passed on.
 * @param {Queue | Client | Route | Channel} thing
 */
export const ratesOf = (thing) => rates.get(thing) ?? {};

/** @param {Queue} queue */
export const depthsOf = (queue) => depths.get(queue.name) ?? [];
