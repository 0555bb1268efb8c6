// Reads the status again and again, and shows the page that the address names.

/** @import { Page, Status, View } from "./types.js" */

import { Refusal, call, setLogin, user } from "./api.js";
import { connections } from "./connections.js";
import { deadLetters } from "./dead-letters.js";
import { fill, h, refresh } from "./dom.js";
import { compact, visible } from "./format.js";
import { loginForm } from "./login.js";
import { deadLetterCount, overview } from "./overview.js";
import { queue } from "./queue.js";
import { queues } from "./queues.js";
import { forget, record } from "./readings.js";
import { trace } from "./trace.js";
import { units } from "./units.js";
import { badge, empty, panel } from "./widgets.js";

const INTERVAL_MS = 2000;
/** Rates need a second reading. */
const FIRST_INTERVAL_MS = 700;

/** One with a label is in the menu. @type {Map<string, { page: Page, label?: string, alerts?: (status: Status) => number }>} */
const PAGES = new Map([
  ["overview", { page: overview, label: "Overview" }],
  ["queues", { page: queues, label: "Queues" }],
  ["queue", { page: queue }],
  ["connections", { page: connections, label: "Connections" }],
  ["trace", { page: trace, label: "Trace" }],
  ["units", { page: units, label: "Blocked units", alerts: (status) => status.stalled_units }],
  ["dead-letters", { page: deadLetters, label: "Dead letters", alerts: deadLetterCount }],
]);

const [top, banner, main] = ["top", "banner", "page"].map((id) => /** @type {HTMLElement} */ (document.getElementById(id)));
const [identity, menu, account] = [h("div", { class: "identity" }), h("nav", { "aria-label": "Pages" }), h("span")];
const logIn = h("button", { hidden: true, click: askForLogin }, "Log in");
const logOut = h("button", { hidden: true, click: () => location.reload() }, "Log out");

/** @type {Status | undefined} */
let status;
/** @type {View | undefined} */
let view;
/** Why the latest status did not come. @type {Refusal | undefined} */
let outage;
/** Goes up when the login form is shown, which ends the polling that was under way. */
let logins = 0;

function place() {
  const [name, ...query] = location.hash.slice(1).split("?");
  return { name: PAGES.has(name) ? name : "overview", parameters: new URLSearchParams(query.join("?")) };
}

function showFrame() {
  const known = status;
  const current = place().name.replace(/^queue$/, "queues");
  const trouble = outage ? ({ 0: "unreachable", 403: "refused" }[outage.status] ?? "not ready") : known?.ready === false && "not ready";
  const state = trouble ? badge("bad", trouble) : known && badge("good", "ready");
  refresh(identity, h("img", { src: "console/icon.svg", alt: "", width: 24, height: 24 }),
    h("strong", { title: known && `mqgate ${known.version}` }, known?.name ?? "mqgate"), state);
  refresh(menu, known && [...PAGES].map(([name, { label, alerts }]) => {
    const number = alerts?.(known) ?? 0;
    return label && h("a", { href: `#${name}`, "aria-current": name === current && "page" }, label, number > 0 && badge("warn", compact(number)));
  }));
  refresh(account, known && [visible(user()), known.role].filter(Boolean).join(" · "));
  logIn.hidden = !known || Boolean(user()) || known.role === "administrator";
  logOut.hidden = !user();
  const words = outage
    ? `No status: ${outage.message}. Trying again${known ? "; what is shown is out of date" : ""}.`
    : known && !known.ready && "The gateway is not ready: its store cannot take writes, or it is stopping.";
  refresh(banner, words && h("div", { class: "notice bad" }, words));
  main.classList.toggle("stale", Boolean(outage && known));
}

function showPage() {
  if (!status) return;
  const { name, parameters } = place();
  view = PAGES.get(name)?.page(parameters, status);
  document.title = `${view?.title} · ${status.name}`;
  fill(main, view?.element);
  view?.update?.(status);
  showFrame();
}

function askForLogin() {
  logins += 1;
  setLogin("", "");
  forget();
  status = view = outage = undefined;
  showFrame();
  fill(main, loginForm(() => poll(logins)));
  main.querySelector("input")?.focus();
}

/** @param {number} login */
async function poll(login) {
  const start = performance.now();
  const pause = status || outage ? INTERVAL_MS : FIRST_INTERVAL_MS;
  /** @type {Status | Refusal} */
  const answer = await call("status").catch((refusal) => refusal);
  if (login !== logins) return;
  if (!(answer instanceof Refusal)) {
    record(answer, performance.now());
    [status, outage] = [answer, undefined];
    if (view) view.update?.(answer);
    else showPage();
  } else if (answer.status === 401) {
    return askForLogin();
  } else {
    outage = answer;
    if (!view) fill(main, panel("", empty("Waiting for the gateway", "This page carries on by itself once the gateway is ready.")));
  }
  showFrame();
  // A gateway with very many queues, or a busy one, is asked less often.
  setTimeout(() => poll(login), outage ? pause : Math.max(pause, 5 * (performance.now() - start)));
}

fill(top, identity, menu, h("div", { class: "account" }, account, logIn, logOut));
addEventListener("hashchange", () => {
  showPage();
  scrollTo(0, 0);
  main.focus({ preventScroll: true });
});
addEventListener("resize", () => status && view?.update?.(status));
showFrame();
poll(logins);
