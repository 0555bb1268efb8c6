// The members of a cluster, and where its messages lie.

/** @import { Member, Status } from "./types.js" */

import { h } from "./dom.js";
import { count, visible } from "./format.js";
import { badge, note, panel, queueLink, table } from "./widgets.js";

const QUEUES_MAX = 20;

/** @param {Member} member @param {string} queue */
const depthOn = (member, queue) => Object.hasOwn(member.depths, queue) ? member.depths[queue] ?? 0 : 0;

/** @param {Member[]} all */
function shares(all) {
  const total = (/** @type {string} */ queue) => all.reduce((sum, member) => sum + depthOn(member, queue), 0);
  const queues = [...new Set(all.flatMap((member) => Object.keys(member.depths)))].sort((a, b) => total(b) - total(a));
  const rows = queues.slice(0, QUEUES_MAX).map((queue) => [
    queueLink(queue), ...all.map((member) => count(depthOn(member, queue))), h("strong", {}, count(total(queue))),
  ]);
  return rows.length > 0 && panel("Where messages lie", table(["Queue", ...all.map(({ name }) => `#${visible(name)}`), "#All"], rows),
    queues.length > QUEUES_MAX && note(`The deepest ${count(QUEUES_MAX)} of ${count(queues.length)}`));
}

/** @param {Status} status */
export function members({ members: all }) {
  const rows = all.map((member) => [
    [h("strong", {}, visible(member.name)), member.this_one && " (this one)"],
    member.late ? badge("warn", "late") : badge("good", "alive"),
    member.bridges ? "Runs them" : "Stands by",
    count(Object.values(member.depths).reduce((sum, depth) => sum + depth, 0)),
  ]);
  return rows.length > 0 && h("div", {},
    panel("Cluster", table(["Member", "State", "Routes and channels", "#Messages"], rows), note("All other figures are this member's alone.")),
    shares(all));
}
