// The first page: whether messages are moving, and what is in their way.

/** @import { Child } from "./dom.js" */
/** @import { Page, Status } from "./types.js" */

import { h, refresh } from "./dom.js";
import { flow } from "./flow.js";
import { count, rate, visible } from "./format.js";
import { farEnds, isTroubled, linksOf } from "./links.js";
import { members } from "./members.js";
import { ratesOf } from "./readings.js";
import { badge, fullness, heading, isSought, note, panel, queueLink, searchBox, tile } from "./widgets.js";

const TROUBLES_MAX = 8;

/** Shown below the drawing. Each gives nothing while it has nothing to say. @type {((status: Status) => Child)[]} */
const PANELS = [troubles, members];

/** @param {Status} status */
export function deadLetterCount(status) {
  return status.queues.find(({ name }) => name === status.dead_letter_queue)?.depth ?? 0;
}

/** @param {Status} status */
function tiles(status) {
  /** @param {"in" | "out"} way */
  const total = (way) => {
    const known = status.queues.flatMap((queue) => ratesOf(queue)[way] ?? []);
    return rate(known.length > 0 ? known.reduce((a, b) => a + b) : undefined);
  };
  const [letters, units] = [deadLetterCount(status), status.stalled_units];
  return [
    tile("Messages queued", count(status.queues.reduce((sum, { depth }) => sum + depth, 0)), { href: "#queues" }),
    tile("In", total("in")),
    tile("Out", total("out")),
    tile("Awaited receipts", count(status.awaited_receipts), { href: "#trace" }),
    status.role && tile("Blocked units", count(units), { href: "#units", tone: units > 0 ? "warn" : "idle" }),
    status.dead_letter_queue && tile("Dead letters", count(letters), { href: "#dead-letters", tone: letters > 0 ? "warn" : "idle" }),
  ];
}

/** @param {Status} status */
function troubles(status) {
  const ends = farEnds(linksOf(status)).filter(({ worst }) => isTroubled(worst)).map(({ worst }) =>
    h("li", {}, badge(worst.tone, worst.state), h("a", { href: "#connections" }, visible(worst.far)), h("span", {}, visible(worst.error ?? ""))));
  const queues = status.queues.filter((queue) => fullness(queue) !== "idle").map((queue) =>
    h("li", {}, badge(fullness(queue), fullness(queue) === "bad" ? "full" : "nearly full"), queueLink(queue.name),
      h("span", {}, `${count(queue.depth)} of ${count(queue.max_depth)} messages`)));
  const all = [...ends, ...queues];
  return all.length > 0 && panel("Needs attention", h("ul", { class: "troubles" }, all.slice(0, TROUBLES_MAX)),
    all.length > TROUBLES_MAX && note(`and ${count(all.length - TROUBLES_MAX)} more`));
}

/** @type {Page} */
export function overview(_, status) {
  const [figures, drawing, panels] = [h("div", { class: "tiles" }), h("div", { class: "scroll" }), h("div")];
  const search = searchBox("Find queues", () => update(status));
  /** @param {Status} next */
  const update = (next) => {
    status = next;
    refresh(figures, tiles(status));
    refresh(panels, PANELS.map((make) => make(status)));
    refresh(drawing, flow(status, search.value.trim() ? (name) => isSought(name, search) : null, drawing.clientWidth));
  };
  return { title: "Overview", element: h("div", {}, heading("Overview", search), figures, panel("", drawing), panels), update };
}
