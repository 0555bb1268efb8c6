// One queue: its figures, its depth over time, and its messages.

/** @import { Inspected, Page, Queue } from "./types.js" */

import { call } from "./api.js";
import { depthChart } from "./chart.js";
import { fill, h, refresh } from "./dom.js";
import { count, counted, rate, shortId, time, visible } from "./format.js";
import { messageView } from "./message.js";
import { depthsOf, ratesOf } from "./readings.js";
import { address, empty, fullness, heading, pager, panel, tile } from "./widgets.js";

const PAGE_LENGTH = 25;

/** @param {Queue} queue */
function figures(queue) {
  return [
    h("div", { class: "tiles" },
      tile(`Depth, of ${count(queue.max_depth)}`, count(queue.depth), { tone: fullness(queue) }),
      tile("In", rate(ratesOf(queue).in)),
      tile("Out", rate(ratesOf(queue).out)),
      tile("Consumers", count(queue.input_handles)),
      tile("Producers", count(queue.output_handles))),
    panel("Depth", depthChart(depthsOf(queue))),
  ];
}

/** @param {Inspected} inspected */
function summary({ message, length }) {
  if (message.report) return `${message.report.feedback_name ?? "Report"} for ${shortId(message.correlation_id ?? "")}`;
  if (message.text) return message.text.slice(0, 120);
  return message.body_type === "none" ? "No body" : `${message.body_type}, ${counted(length, "byte")}`;
}

/** @param {Inspected[]} messages */
function browser(messages) {
  const detail = h("article", { class: "message", "aria-label": "The chosen message" });
  /** @param {number} chosen */
  const choose = (chosen) => {
    buttons.forEach((button, index) => button.setAttribute("aria-pressed", String(index === chosen)));
    fill(detail, messageView(messages[chosen]));
  };
  const buttons = messages.map((one, index) => h("button", { click: () => choose(index) },
    h("span", {}, visible(summary(one))), h("small", {}, time(one.message.put_at) || shortId(one.message.message_id))));
  choose(0);
  return h("div", { class: "browser" }, h("div", { class: "list", role: "group", "aria-label": "Messages" }, buttons), detail);
}

/** @type {Page} */
export function queue(parameters) {
  const name = parameters.get("name") ?? "";
  const id = parameters.get("id") ?? undefined;
  const messages = pager(async (cursor) => {
    const request = { queue: name, message_id: id };
    /** @type {{ messages: Inspected[], cursor: string | null }} */
    const page = await call("inspect", { ...request, count: PAGE_LENGTH, cursor });
    if (page.messages.length === 0) {
      return { content: empty("No message to show", "Those that are uncommitted, delayed or held by a consumer or a route cannot be browsed."), cursor: null };
    }
    // A page of long messages is short, so only an empty one shows the end.
    const after = await call("inspect", { ...request, count: 1, cursor: page.cursor });
    return { content: browser(page.messages), cursor: after.cursor && page.cursor };
  });
  const top = h("div");
  const tools = h("div", { class: "heading" }, h("h2", {}, id ? "One message" : "Messages"),
    id && h("a", { href: address("queue", { name }) }, "Show all"), h("button", { click: messages.reload }, "Refresh"));
  return {
    title: name,
    element: h("div", {}, heading(visible(name)), top, panel("", tools, messages.element)),
    update(status) {
      const found = status.queues.find((one) => one.name === name);
      refresh(top, found && figures(found));
    },
  };
}
