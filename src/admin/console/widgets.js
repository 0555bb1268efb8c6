// The parts that pages share.

/** @import { Child } from "./dom.js" */
/** @import { Queue } from "./types.js" */
/** @typedef {"good" | "idle" | "warn" | "bad"} Tone */

import { Refusal } from "./api.js";
import { fill, h } from "./dom.js";
import { shortId, visible } from "./format.js";

/** @param {string} page @param {Record<string, string>} parameters */
export const address = (page, parameters) => `#${page}?${new URLSearchParams(parameters)}`;

/** @param {string | null} name */
export const queueLink = (name) => name && h("a", { href: address("queue", { name }) }, name);

/** @param {string} id */
export const traceLink = (id) => h("a", { class: "id", href: address("trace", { id }), title: id }, visible(shortId(id)));

/** @param {Tone} tone @param {string} text */
export const badge = (tone, text) => h("span", { class: `badge ${tone}` }, text);

/** @param {string} title @param {...(Child | Child[])} tools */
export const heading = (title, ...tools) => h("div", { class: "heading" }, h("h1", {}, title), ...tools);

/** @param {string} title @param {...(Child | Child[])} content */
export const panel = (title, ...content) => h("section", { class: "panel" }, title && h("h2", {}, title), ...content);

/** @param {string} title @param {string} [hint] */
export const empty = (title, hint) => h("div", { class: "empty" }, h("strong", {}, title), hint && h("p", {}, hint));

/** @param {string} text */
export const note = (text) => h("p", { class: "note" }, text);

/** @param {string} label @param {string} value @param {{ href?: string, tone?: Tone }} [more] */
export function tile(label, value, { href, tone = "idle" } = {}) {
  return h(href ? "a" : "div", { class: `tile ${tone}`, href }, h("span", {}, label), h("strong", {}, value));
}

/** @param {string} label @param {() => void} input @param {string} [value] */
export function searchBox(label, input, value) {
  return h("input", { type: "search", placeholder: label, "aria-label": label, spellcheck: "false", value, input });
}

/** @param {string} text @param {HTMLInputElement} box */
export const isSought = (text, box) => text.toLowerCase().includes(box.value.trim().toLowerCase());

/**
 * @param {string[]} columns One that begins with `#` holds numbers.
 * @param {(Child | Child[])[][]} rows
 */
export function table(columns, rows) {
  /** @param {number} index */
  const kind = (index) => columns[index].startsWith("#") && "number";
  const heads = columns.map((name, index) => h("th", { class: kind(index), scope: "col" }, name.replace("#", "")));
  const lines = rows.map((row) => h("tr", {}, row.map((cell, index) => h("td", { class: kind(index) }, cell))));
  return h("div", { class: "scroll" }, h("table", {}, h("thead", {}, h("tr", {}, heads)), h("tbody", {}, lines)));
}

/** Leaves out those without a value. @param {[string, Child][]} pairs */
export function facts(pairs) {
  const given = pairs.filter(([, value]) => value);
  return h("dl", {}, given.flatMap(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]));
}

/** @param {Queue} queue @returns {Tone} */
export function fullness({ depth, max_depth }) {
  if (depth > 0 && depth >= max_depth) return "bad";
  return depth > 0.8 * max_depth ? "warn" : "idle";
}

/** @param {unknown} error */
export function failure(error) {
  if (!(error instanceof Refusal)) throw error;
  const title = error.status === 403 ? "You may not see or do this" : "That did not work";
  return h("div", { class: "notice bad", role: "alert" }, h("strong", {}, `${title}: `), error.message);
}

/** @type {WeakMap<Element, object>} */
const latestLoad = new WeakMap();

/**
 * Fills `place` with what `produce` gives, or with why it failed. A later load overtakes an earlier.
 * @param {Element} place
 * @param {() => Promise<Child | Child[]>} produce
 */
export async function load(place, produce) {
  const turn = {};
  latestLoad.set(place, turn);
  if (!place.hasChildNodes()) fill(place, note("Loading…"));
  const content = await produce().catch(failure);
  if (latestLoad.get(place) === turn) fill(place, content);
}

/**
 * One page of a listing at a time, so that a deep queue cannot fill the browser.
 * @param {(cursor: string | undefined) => Promise<{ content: Child | Child[], cursor: string | null }>} read
 *   It gives no cursor for the last page.
 */
export function pager(read) {
  const element = h("div");
  /** @type {(string | undefined)[]} */
  let trail = [];
  /** @param {(string | undefined)[]} cursors Those of the pages up to the wanted one. */
  const show = (cursors) => load(element, async () => {
    trail = cursors;
    const { content, cursor } = await read(cursors.at(-1));
    const buttons = (cursor || cursors.length > 1) && h("div", { class: "pager" },
      h("button", { disabled: cursors.length === 1, click: () => turn(cursors.slice(0, -1)) }, "Previous"),
      `Page ${cursors.length}`,
      h("button", { disabled: !cursor, click: () => turn([...cursors, cursor ?? undefined]) }, "Next"));
    return [content, buttons].flat();
  });
  /** @param {(string | undefined)[]} cursors */
  const turn = (cursors) => show(cursors).then(() => element.querySelector("button")?.focus());
  show([undefined]);
  return { element, reload: () => show(trail), restart: () => show([undefined]) };
}

/** @param {string} question @param {string} detail @param {string} action @returns {Promise<boolean>} */
export function confirmed(question, detail, action) {
  return new Promise((resolve) => {
    const close = () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    };
    const dialog = h("dialog", { close, "aria-label": question }, h("h2", {}, question), h("p", {}, detail),
      h("form", { method: "dialog" }, h("button", {}, "Cancel"), h("button", { class: "primary", value: "yes" }, action)));
    document.body.append(dialog);
    dialog.showModal();
  });
}

export const needsRole = () => empty("This page needs a role", "It is for viewers, operators and administrators.");
