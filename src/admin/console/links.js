// Routes and message channels in one form, since both lead to or from somewhere else.

/** @import { Channel, Route, Status } from "./types.js" */
/** @import { Tone } from "./widgets.js" */

import { ratesOf } from "./readings.js";

/**
 * @typedef {object} Link
 * @property {string} name
 * @property {boolean} isOutbound
 * @property {boolean} isAuxiliary It carries only receipts or replies.
 * @property {string | null} queue
 * @property {string} far The peer, or the partner's queue manager.
 * @property {"Peer" | "Queue manager"} farKind
 * @property {string} state
 * @property {Tone} tone
 * @property {number} total
 * @property {number | undefined} rate
 * @property {string | null} error
 */

/** @type {Record<string, Tone>} */
const TONES = { running: "good", inactive: "idle", standby: "idle", stuck: "bad", retrying: "bad" };
/** @type {Tone[]} */
const WORST_FIRST = ["bad", "warn", "good", "idle"];

/** @param {Route} route @returns {Link} */
function ofRoute(route) {
  const isDown = route.state === "connecting" && route.last_error !== null;
  return {
    name: route.direction[0].toUpperCase() + route.direction.slice(1),
    isOutbound: route.direction === "outbound",
    // The gateway's own queue of answers for a peer has a route too.
    isAuxiliary: route.queue === null || route.queue.startsWith("MQGATE.REPLIES."),
    queue: route.queue,
    far: route.peer,
    farKind: "Peer",
    state: isDown ? "down" : route.state,
    tone: isDown ? "bad" : (TONES[route.state] ?? "warn"),
    total: route.forwarded,
    rate: ratesOf(route).out,
    error: route.last_error,
  };
}

/** @param {Channel} channel @returns {Link} */
function ofChannel(channel) {
  return {
    name: channel.name,
    isOutbound: channel.type === "sender",
    isAuxiliary: false,
    queue: channel.queue,
    far: channel.partner ?? `Partner of ${channel.name}`,
    farKind: "Queue manager",
    state: channel.in_doubt > 0 && channel.state !== "running" ? `${channel.state}, in doubt` : channel.state,
    tone: TONES[channel.state] ?? "warn",
    total: channel.messages,
    rate: ratesOf(channel).out,
    error: channel.last_error,
  };
}

/** @param {Status} status */
export const linksOf = (status) => [...status.routes.map(ofRoute), ...status.channels.map(ofChannel)];

/** @param {Link} link */
export const isTroubled = (link) => link.tone === "bad" || link.tone === "warn";

/** Each far end with its links, and the one of them that is worst off. @param {Link[]} links */
export function farEnds(links) {
  /** @type {Map<string, Link[]>} */
  const groups = new Map();
  for (const link of links) {
    const key = `${link.farKind} ${link.far}`;
    groups.set(key, [...(groups.get(key) ?? []), link]);
  }
  return [...groups.values()].map((links) => {
    const [worst] = links.toSorted((a, b) => WORST_FIRST.indexOf(a.tone) - WORST_FIRST.indexOf(b.tone));
    return { links, worst };
  });
}
