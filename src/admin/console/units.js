// Units of order and of work that cannot move.

/** @import { Page, Status } from "./types.js" */

import { h, refresh } from "./dom.js";
import { count, visible } from "./format.js";
import { badge, empty, heading, needsRole, note, panel, queueLink, table } from "./widgets.js";

/** @param {Status} status */
function listing({ units, stalled_units }) {
  if (units.length === 0) {
    return empty("No unit is blocked", "A unit of order is listed while its next message cannot be delivered, and a unit of work while it lacks a part.");
  }
  const rows = units.map((unit) => [
    h("strong", {}, visible(unit.name)), `Unit of ${unit.type}`, queueLink(unit.queue), count(unit.messages), badge("warn", unit.state), unit.text,
  ]);
  return [
    table(["Name", "Kind", "Queue", "#Messages", "State", "Why it waits"], rows),
    stalled_units > units.length && note(`The first ${count(units.length)} of ${count(stalled_units)}`),
  ];
}

/** @type {Page} */
export function units() {
  const content = panel("");
  return {
    title: "Blocked units",
    element: h("div", {}, heading("Blocked units"), content),
    update: (status) => refresh(content, status.role ? listing(status) : needsRole()),
  };
}
