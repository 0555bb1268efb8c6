// The overview's drawing: which clients, queues, routes and peers it shows, and how they are joined.

/** @import { Arrow, Box } from "./diagram.js" */
/** @import { Link } from "./links.js" */
/** @import { Client, Queue, Status } from "./types.js" */

import { diagram } from "./diagram.js";
import { h } from "./dom.js";
import { count, counted, protocol, rate, visible } from "./format.js";
import { farEnds, isTroubled, linksOf } from "./links.js";
import { ratesOf } from "./readings.js";
import { address, fullness } from "./widgets.js";

const BOXES_MAX = 12;

/**
 * The most pressing of them, in their own order, so that boxes do not jump about.
 * @template Thing
 * @param {Thing[]} things
 * @param {(thing: Thing) => unknown[]} claims What speaks for showing it, the weightiest first.
 */
function foremost(things, claims) {
  const ranked = things.map((thing) => ({ thing, rank: claims(thing).reduce((/** @type {number} */ sum, claim) => 2 * sum + (claim ? 1 : 0), 0) }));
  const chosen = new Set(ranked.sort((a, b) => b.rank - a.rank).slice(0, BOXES_MAX).map(({ thing }) => thing));
  return things.filter((thing) => chosen.has(thing));
}

/** @param {Queue} queue @param {boolean} isStranding Whether its messages have no way on. @returns {Box} */
function queueBox(queue, isStranding) {
  const rates = ratesOf(queue);
  const tone = fullness(queue);
  const warning = { bad: "full", warn: "nearly full", good: "", idle: "" }[tone];
  return {
    title: queue.name,
    figure: count(queue.depth),
    detail: [`in ${rate(rates.in)}`, `out ${rate(rates.out)}`, warning].filter(Boolean).join(" · "),
    tone: tone !== "idle" ? tone : isStranding && queue.depth > 0 ? "warn" : rates.in || rates.out ? "good" : "idle",
    href: address("queue", { name: queue.name }),
  };
}

/** @param {Client} client @returns {Box} */
function clientBox(client) {
  const rates = ratesOf(client);
  return {
    title: visible(client.application) || client.address,
    figure: rate(rates.in === undefined ? undefined : rates.in + (rates.out ?? 0)),
    detail: [protocol(client), visible(client.user), client.address].filter(Boolean).join(" · "),
    tone: "good",
    href: "#connections",
  };
}

/** @param {Link} link @returns {Box} */
function linkBox(link) {
  const detail = `${link.state} · ${counted(link.total, "message")}`;
  return { title: link.name, figure: rate(link.rate), detail, tone: link.tone, href: "#connections" };
}

/** @param {Link[]} links @param {Link} worst @returns {Box} */
function farBox(links, worst) {
  const known = links.flatMap((link) => link.rate ?? []);
  const isMixed = isTroubled(worst) && !links.every(isTroubled);
  return {
    title: visible(worst.far),
    figure: rate(known.length > 0 ? known.reduce((a, b) => a + b) : undefined),
    detail: `${worst.farKind} · ${isMixed ? "partly " : ""}${worst.state}`,
    tone: worst.tone,
    href: "#connections",
  };
}

/** @param {number} shown @param {number} all @param {string} href @param {string} none */
function footer(shown, all, href, none) {
  if (all > shown) return h("a", { href }, shown > 0 ? `and ${count(all - shown)} more` : `${count(all)} not shown`);
  return shown > 0 ? "" : none;
}

/**
 * @param {Status} status
 * @param {((name: string) => boolean) | null} isWanted With it, only those queues and what is joined to them.
 * @param {number} width
 */
export function flow(status, isWanted, width) {
  const allLinks = linksOf(status);
  const mainLinks = allLinks.filter((link) => !link.isAuxiliary);
  const routed = new Set(mainLinks.map((link) => link.queue));
  const stuck = new Set(mainLinks.filter((link) => link.isOutbound && isTroubled(link)).map((link) => link.queue)).add(status.dead_letter_queue);
  const open = new Set(status.clients.flatMap((client) => [...client.reads, ...client.writes]));
  /** @param {Queue} queue */
  const claims = (queue) => [
    fullness(queue) !== "idle" || (stuck.has(queue.name) && queue.depth > 0),
    ratesOf(queue).in || ratesOf(queue).out, routed.has(queue.name), open.has(queue.name), queue.depth > 0,
  ];
  /** @param {Queue} queue */
  const isUsers = ({ name }) => !/^(SYSTEM|MQGATE)\./.test(name);
  const hasRoomForIdle = status.queues.filter(isUsers).length <= BOXES_MAX;
  const candidates = status.queues.filter((queue) =>
    (isWanted ? isWanted(queue.name) : claims(queue).some(Boolean) || (hasRoomForIdle && isUsers(queue))));
  // The queues of one peer stand together, so that arrows do not cross.
  const places = new Map(mainLinks.map((link, index) => [link.queue, index]));
  /** @param {Queue} queue */
  const place = (queue) => places.get(queue.name) ?? mainLinks.length + (open.has(queue.name) ? 0 : 1);
  const shownQueues = foremost(candidates, claims).sort((a, b) => place(a) - place(b));
  const queues = new Map(shownQueues.map((queue) => [queue.name, { queue, box: queueBox(queue, stuck.has(queue.name)) }]));

  /** @type {Arrow[]} */
  const arrows = [];
  /** @param {Client} client */
  const isJoined = (client) => [...client.reads, ...client.writes].some((name) => queues.has(name));
  const clients = foremost(status.clients.filter((client) => !isWanted || isJoined(client)), (client) => [isJoined(client)]).map((client) => {
    const box = clientBox(client);
    for (const { queue, box: other } of queues.values()) {
      const [own, its] = [ratesOf(client), ratesOf(queue)];
      if (client.writes.includes(queue.name)) arrows.push({ from: box, to: other, isMoving: Boolean(own.in && its.in), tone: "idle" });
      if (client.reads.includes(queue.name)) arrows.push({ from: other, to: box, isMoving: Boolean(own.out && its.out), tone: "idle" });
    }
    return box;
  });

  /** @param {Link} link */
  const queueOf = (link) => queues.get(link.queue ?? "")?.box;
  const shownLinks = foremost(mainLinks.filter((link) => !isWanted || queueOf(link)), (link) => [isTroubled(link), queueOf(link)]);
  const ends = farEnds(allLinks);
  /** @type {Box[]} */
  const links = [];
  const far = ends.filter((end) => end.links.some((link) => shownLinks.includes(link))).map((end) => {
    const farEnd = farBox(end.links, end.worst);
    for (const link of end.links.filter((link) => shownLinks.includes(link))) {
      const box = linkBox(link);
      const path = [queueOf(link), box, farEnd].flatMap((step) => step ?? []);
      if (!link.isOutbound) path.reverse();
      const tone = isTroubled(link) ? link.tone : "idle";
      path.slice(1).forEach((to, index) => arrows.push({ from: path[index], to, isMoving: Boolean(link.rate), tone }));
      links.push(box);
    }
    return farEnd;
  });

  /** @param {string} words */
  const none = (words) => (status.role ? words : "Shown only to users with a role");
  return diagram([
    { title: "Clients", boxes: clients, footer: footer(clients.length, status.connected_clients, "#connections", none("None is connected")) },
    { title: "Queues", boxes: [...queues.values()].map(({ box }) => box), footer: footer(queues.size, status.queues.length, "#queues", "None is in use") },
    { title: "Routes and channels", boxes: links, footer: footer(links.length, mainLinks.length, "#connections", none("None is configured")) },
    { title: "Peers", boxes: far, footer: footer(far.length, ends.length, "#connections", none("None is configured")) },
  ], 1, arrows, width);
}
