// Numbers, times and names in words.

/** @import { Client, DeadLetter } from "./types.js" */

const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
/** Controls other than tabs and line ends, and the marks that reorder text. */
const UNSEEN = /[^\P{Cc}\t\n\r]|[\u202a-\u202e\u2066-\u2069]/gu;

/** @param {number} number */
export const count = (number) => WHOLE.format(number);

/** @param {number} number */
export const compact = (number) => COMPACT.format(number);

/** @param {number} number @param {string} noun */
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

/** @param {number | undefined} perSecond Unknown until two readings have come. */
export function rate(perSecond) {
  if (perSecond === undefined) return "–";
  return `${compact(perSecond < 10 ? Math.round(perSecond * 10) / 10 : Math.round(perSecond))}/s`;
}

/** @param {number} ms */
export function duration(ms) {
  /** @type {[string, number][]} */
  const units = [["d", 86_400_000], ["h", 3_600_000], ["min", 60_000], ["s", 1000]];
  const [name, size] = units.find(([, size]) => ms >= size) ?? ["ms", 1];
  return `${Math.floor(ms / size)} ${name}`;
}

/** In UTC, as in the log. @param {string | null | undefined} rfc3339 */
export const time = (rfc3339) => rfc3339?.replace("T", " ").replace("Z", " UTC") ?? "";

/** The end of an id is what tells it from others. @param {string} id */
export const shortId = (id) => (id.length > 24 ? `…${id.slice(-16)}` : id);

/** Shows what would be invisible, or could disguise the text around it. @param {string} text */
export function visible(text) {
  return text.replace(UNSEEN, (character) => {
    const code = character.charCodeAt(0);
    return code < 0x20 ? String.fromCharCode(0x2400 + code) : `\\u{${code.toString(16)}}`;
  });
}

/** @param {DeadLetter} letter */
export const reason = (letter) => `${letter.reason} ${letter.reason_name ?? ""}`.trim();

/** @param {DeadLetter} letter */
export const destination = ({ queue, manager }) => (manager ? `${queue} at ${manager}` : queue);

/** @param {Client} client */
export const protocol = (client) => ({ mq: "IBM MQ", openwire: "OpenWire" })[client.protocol] ?? client.protocol;
