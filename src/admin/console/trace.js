// A message's history as a timeline, and the messages whose reports have not come.

/** @import { Page, TraceEvent, Unconfirmed } from "./types.js" */
/** @import { Tone } from "./widgets.js" */

import { call } from "./api.js";
import { h } from "./dom.js";
import { count, duration, time, visible } from "./format.js";
import { address, badge, empty, heading, load, note, panel, queueLink, searchBox, table, traceLink } from "./widgets.js";

const UNCONFIRMED_MAX = 200;

/** @type {[Tone, string[]][]} */
const TONES = [
  ["good", ["arrived", "confirmed", "receipt", "consumed", "replayed"]],
  ["warn", ["waiting", "rolled-back", "handoff", "receipt-given-up", "expired", "discarded"]],
  ["bad", ["dead-lettered", "given-up", "dropped", "lost"]],
];

/** @param {TraceEvent} event @param {TraceEvent | undefined} previous */
function step(event, previous) {
  const [tone] = TONES.find(([, events]) => events.includes(event.event)) ?? ["idle"];
  const gap = previous && `+${duration(Math.max(0, Date.parse(event.at) - Date.parse(previous.at)))}`;
  return h("li", { class: `${tone}${event.event === "waiting" ? " waiting" : ""}` },
    h("div", { class: "when" }, h("time", { datetime: event.at }, time(event.at)), h("small", {}, gap)),
    h("div", { class: "what" },
      h("div", {}, event.report && badge("idle", event.report), h("strong", {}, event.event), traceLink(event.message_id)),
      h("p", {}, visible(event.text))));
}

/** @param {string} id */
async function timeline(id) {
  /** @type {{ events: TraceEvent[], omitted: number }} */
  const { events, omitted } = await call("trace", { id });
  if (events.length === 0) {
    return empty("The history has nothing on this id", "It holds messages that ask for a report, and all on queues with trace = true.");
  }
  return [
    omitted > 0 && note(`${count(omitted)} earlier events are left out.`),
    h("ol", { class: "timeline" }, events.map((event, index) => step(event, events[index - 1]))),
  ];
}

async function unconfirmed() {
  /** @type {{ messages: Unconfirmed[], omitted: number }} */
  const { messages, omitted } = await call("unconfirmed");
  if (messages.length === 0) return empty("No report is outstanding", "To follow a message, enter its id or its correlation id.");
  const rows = messages.slice(0, UNCONFIRMED_MAX).map((one) => [
    traceLink(one.message_id), time(one.put_at), queueLink(one.queue), one.missing.map((report) => badge("warn", report)), visible(one.last.text),
  ]);
  return [
    table(["Message", "Put", "Queue", "Lacks", "Last event"], rows),
    messages.length > rows.length && note(`The oldest ${rows.length} of ${count(messages.length + omitted)}`),
  ];
}

/** @type {Page} */
export function trace(parameters) {
  const id = parameters.get("id") ?? "";
  const content = h("div");
  const show = () => load(content, () => (id ? timeline(id) : unconfirmed()));
  const search = searchBox("Message id or correlation id", () => {}, id);
  /** @param {Event} event */
  const submit = (event) => {
    event.preventDefault();
    if (search.value === id) show();
    else location.hash = address("trace", { id: search.value });
  };
  show();
  const form = h("form", { class: "wide", submit }, search, h("button", { class: "primary" }, "Trace"));
  return { title: "Trace", element: h("div", {}, heading("Trace", form), panel(id ? "Timeline" : "Waiting for a report", content)) };
}
