// Clients, routes and channels, in full.

/** @import { Link } from "./links.js" */
/** @import { Client, Page, Status } from "./types.js" */

import { h, refresh } from "./dom.js";
import { count, protocol, rate, visible } from "./format.js";
import { linksOf } from "./links.js";
import { ratesOf } from "./readings.js";
import { badge, empty, heading, needsRole, note, panel, queueLink, table } from "./widgets.js";

/** @param {string[]} names */
const queueList = (names) => h("div", { class: "names" }, names.map(queueLink));

/** @param {Client} client */
function clientRow(client) {
  const rates = ratesOf(client);
  return [
    visible(client.application), protocol(client), client.address, visible(client.user), queueList(client.writes),
    queueList(client.reads), count(client.connections), rate(rates.in), rate(rates.out),
  ];
}

/** @param {Link} link */
function linkRow(link) {
  return [
    visible(link.far), link.name, queueLink(link.queue), badge(link.tone, link.state), rate(link.rate), count(link.total),
    h("span", { class: "note" }, visible(link.error ?? "")),
  ];
}

/** @param {Status} status */
function panels(status) {
  const links = linksOf(status);
  /** @param {Link["farKind"]} kind @param {string} noun */
  const linkTable = (kind, noun) => {
    const rows = links.filter((link) => link.farKind === kind).map(linkRow);
    return rows.length > 0 ? table([kind, noun, "Queue", "State", "#Rate", "#Messages", "Last error"], rows) : empty("None is configured");
  };
  const columns = ["Application", "Protocol", "Address", "User", "Puts to", "Gets from", "#Connections", "#Puts", "#Gets"];
  return [
    panel("Clients", status.clients.length > 0 ? table(columns, status.clients.map(clientRow)) : empty("None is connected"),
      status.connected_clients > status.clients.length && note(`The first ${count(status.clients.length)} of ${count(status.connected_clients)}`)),
    panel("Routes", linkTable("Peer", "Route")),
    panel("Message channels", linkTable("Queue manager", "Channel")),
  ];
}

/** @type {Page} */
export function connections() {
  const content = h("div");
  return {
    title: "Connections",
    element: h("div", {}, heading("Connections"), content),
    update: (status) => refresh(content, status.role ? panels(status) : panel("", needsRole())),
  };
}
