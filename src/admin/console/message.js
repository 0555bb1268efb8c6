// One message: its properties, its body in three views, and its headers.

/** @import { Header, Inspected, Item } from "./types.js" */

import { Refusal } from "./api.js";
import { fill, h } from "./dom.js";
import { count, counted, destination, reason, time, visible } from "./format.js";
import { address, facts, load, note, queueLink, table } from "./widgets.js";

const ITEMS_MAX = 1000;
const ROW_BYTES = 16;

/** By CCSID, the character of each byte. @returns {Promise<Record<string, string>>} */
async function codePages() {
  try {
    return await (await fetch("console/ebcdic.json")).json();
  } catch {
    throw new Refusal(0, "the gateway does not answer");
  }
}

/** @param {number} byte */
const ascii = (byte) => (byte < 0x80 ? String.fromCharCode(byte) : ".");

/** @param {Uint8Array} bytes @param {(byte: number) => string} character */
function dump(bytes, character) {
  const lines = [];
  for (let offset = 0; offset < bytes.length; offset += ROW_BYTES) {
    const row = [...bytes.subarray(offset, offset + ROW_BYTES)];
    const hex = row.map((byte) => byte.toString(16).padStart(2, "0")).join(" ").padEnd(3 * ROW_BYTES);
    lines.push(`${offset.toString(16).padStart(6, "0")}  ${hex} ${row.map(character).join("").replace(/\p{C}/gu, ".")}`);
  }
  return h("pre", { class: "dump", tabindex: 0 }, lines.join("\n"));
}

/** @param {string} text */
const textBlock = (text) => h("pre", { tabindex: 0 }, visible(text));

/** @param {Item[]} items */
function itemTable(items) {
  const rows = items.slice(0, ITEMS_MAX).map(({ name, type, value }, index) => [visible(name ?? String(index)), type, h("code", {}, visible(value))]);
  return h("div", {}, table(["Name", "Type", "Value"], rows), items.length > ITEMS_MAX && note(`The first ${count(ITEMS_MAX)} of ${count(items.length)}`));
}

/** @param {Uint8Array} bytes @param {number} ccsid The message's own, which is chosen if it is EBCDIC. */
async function ebcdicView(bytes, ccsid) {
  const pages = await codePages();
  const shown = h("div");
  const show = () => {
    /** @param {number} byte */
    const character = (byte) => pages[choice.value][byte];
    fill(shown, textBlock(Array.from(bytes, character).join("")), dump(bytes, character));
  };
  const choice = h("select", { change: show }, Object.keys(pages).map((page) => h("option", { selected: page === String(ccsid) }, page)));
  show();
  return [h("label", { class: "note" }, "Read as CCSID ", choice), shown];
}

/** @param {Inspected} inspected */
function body({ message, start, length, ccsid }) {
  if (length === 0) return [h("h3", {}, "Body"), note("It is empty.")];
  const bytes = Uint8Array.from(atob(start), (character) => character.charCodeAt(0));
  const views = {
    Text: async () => (message.items ? itemTable(message.items) : textBlock(message.text ?? new TextDecoder().decode(bytes))),
    Hex: async () => dump(bytes, ascii),
    EBCDIC: () => ebcdicView(bytes, ccsid),
  };
  const shown = h("div", { class: "body" });
  const buttons = Object.entries(views).map(([name, view]) => h("button", {
    click() {
      buttons.forEach((button) => button.setAttribute("aria-pressed", String(button.textContent === name)));
      load(shown, view);
    },
  }, name));
  buttons[message.text === undefined && !message.items ? 1 : 0].click();
  const about = `${message.body_type}, ${counted(length, "byte")}, CCSID ${ccsid}`;
  return [
    h("div", { class: "heading" }, h("h3", {}, "Body ", h("small", {}, about)), h("div", { class: "switch", role: "group", "aria-label": "View" }, buttons)),
    shown,
    bytes.length < length && note(`Only the first ${count(bytes.length)} bytes are shown. \`mqgate browse\` gives all.`),
  ];
}

/** @param {Header} header */
function headerView({ name, fields }) {
  const rows = fields.flatMap(({ name, value, usual }) => [h("dt", {}, name), h("dd", { class: usual && "usual" }, visible(value))]);
  return h("details", {}, h("summary", {}, visible(name)), h("dl", { class: "fields" }, rows));
}

/** @param {Inspected} inspected */
export function messageView(inspected) {
  const { message, headers, damage } = inspected;
  const letter = message.dead_letter;
  const fault = damage ?? message.conversion_error;
  /** @param {string | undefined} id */
  const traced = (id) => id && h("a", { class: "id", href: address("trace", { id }), title: "Trace it" }, visible(id));
  return [
    letter && h("div", { class: "notice warn" }, h("strong", {}, `Dead letter, ${reason(letter)}. `), `It was bound for ${visible(destination(letter))}.`),
    fault && h("div", { class: "notice bad" }, h("strong", {}, "It cannot be converted: "), visible(fault)),
    facts([
      ["Message id", traced(message.message_id)],
      ["Correlation id", traced(message.correlation_id)],
      ["Report", message.report && `${message.report.feedback} ${message.report.feedback_name ?? ""}`],
      ["Put", time(message.put_at)],
      ["Expires", time(message.expires_at)],
      ["Delivery", `${message.persistent ? "persistent" : "not persistent"}, priority ${message.priority}`],
      ["Backouts", message.backout_count > 0 && count(message.backout_count)],
      ["Reply to", queueLink(message.reply_to ?? null)],
      ["JMS type", visible(message.jms_type ?? "")],
    ]),
    ...body(inspected),
    ...(message.properties.length > 0 ? [h("h3", {}, "Properties"), itemTable(message.properties)] : []),
    h("h3", {}, "Headers ", h("small", {}, "as an MQ client gets them")),
    ...headers.map(headerView),
  ];
}
