// The dead-letter queue, explained, and the replay of its letters.

/** @import { Letter, Page } from "./types.js" */

import { call } from "./api.js";
import { h } from "./dom.js";
import { counted, destination, reason, time, visible } from "./format.js";
import { address, badge, confirmed, empty, heading, load, note, pager, panel, table, traceLink } from "./widgets.js";

/** @type {Page} */
export function deadLetters(_, status) {
  const mayReplay = status.role === "operator" || status.role === "administrator";
  const outcome = h("div", { role: "status", tabindex: -1 });

  /** @param {string} question @param {string} detail @param {object} selection */
  const replay = async (question, detail, selection) => {
    if (!(await confirmed(question, `${detail} If one is refused again, all stay where they are.`, "Replay"))) return;
    await load(outcome, async () => {
      const { replayed, without_header } = await call("dlq/replay", selection);
      const rest = without_header > 0 ? ` Left, with no destination: ${counted(without_header, "message")}.` : "";
      return h("div", { class: `notice ${replayed > 0 ? "good" : "warn"}` }, `Replayed ${counted(replayed, "letter")}.${rest}`);
    });
    outcome.focus();
    letters.restart();
  };

  /** @param {Letter} letter */
  const row = ({ message_id: id, dead_letter: header, ...letter }) => {
    const replayIt = header && (() => replay("Replay this letter?", `It goes to ${visible(destination(header))}, with any others for there that have its id and reason.`,
      { id, reason: header.reason, queue: header.queue }));
    return [
      [traceLink(id), letter.report && badge("idle", letter.report), h("p", { class: "note" }, h("time", {}, time(letter.set_aside_at))), letter.set_aside_by && note(`by ${visible(letter.set_aside_by)}`)],
      header && badge("bad", reason(header)),
      header && visible(destination(header)),
      [visible(letter.cause), note(visible(letter.remedy))],
      h("div", { class: "actions" }, h("a", { href: address("queue", { name: status.dead_letter_queue ?? "", id }) }, "View"),
        mayReplay && replayIt && h("button", { click: replayIt }, "Replay")),
    ];
  };

  const replayAll = h("button", {
    class: "primary",
    disabled: true,
    click: () => replay("Replay all dead letters?", "Each goes to where it was bound.", { all: true }),
  }, "Replay all");
  const letters = pager(async (cursor) => {
    /** @type {{ letters: Letter[], cursor: string | null }} */
    const page = await call("dlq/list", { cursor });
    replayAll.disabled = page.letters.length === 0 && !cursor;
    if (page.letters.length === 0) {
      return { content: empty("No dead letters", "A message that cannot be delivered is set aside here, with the reason."), cursor: null };
    }
    const after = await call("dlq/list", { cursor: page.cursor });
    const content = table(["Message", "Reason", "Bound for", "Cause and remedy", ""], page.letters.map(row));
    return { content, cursor: after.cursor && page.cursor };
  });
  const top = heading("Dead letters", h("button", { click: letters.reload }, "Refresh"), mayReplay && replayAll);
  return { title: "Dead letters", element: h("div", {}, top, outcome, panel("", letters.element)) };
}
