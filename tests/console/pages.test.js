// Clicks through every page of the console. The tests are one visit, so their order matters.

import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { goTo, launch, logIn, openConsole, picture, press, sees } from "./browser.js";
import { contractOf } from "./contract.js";
import { BRANCHES, NAME, ODD_QUEUE, SCRIPT, stage } from "./scene.js";
import { Gateway, PASSWORD, until } from "./servers.js";

const MOVING = /[1-9][\d.]*\/s/;

let browser, gateway, applications, inConsole;
before(async () => {
  [browser, { gateway, applications }] = await Promise.all([launch(), stage()]);
  inConsole = await openConsole(browser, gateway.url, "oncall");
});
after(() => browser.close());

const box = (page, column, hasText) => page.getByRole("region", { name: column }).locator(".box", { hasText });
const row = (page, hasText) => page.locator("tbody tr", { hasText });

async function openQueue(page, name) {
  await goTo(page, "Queues");
  await page.getByLabel("Find queues").fill(name);
  await page.getByRole("link", { name, exact: true }).click();
  await sees(page, "h1", name);
}

async function assertInert(page) {
  assert.equal(await page.locator("main script, main img").count(), 0);
}

test("the overview draws clients, queues, routes and peers, with their state and rate", () => inConsole(async (page) => {
  for (const [column, ...texts] of [
    ["Clients", "order-service", "IBM MQ · app · 127.0.0.1", MOVING],
    ["Clients", "billing", "OpenWire", MOVING],
    ["Clients", NAME],
    ["Queues", "ORDERS.OUT", new RegExp(`in ${MOVING.source} · out ${MOVING.source}`)],
    ["Queues", "PAYMENTS.OUT", "out 0/s"],
    ["Routes and channels", "Inbound", "running", MOVING],
    ["Routes and channels", "LONDON.PARIS", "running", MOVING],
    ["Peers", "hub", "running", MOVING],
    ["Peers", "rabbit", "down"],
    ["Peers", "PARIS", "Queue manager · running"],
  ]) {
    await texts.reduce((found, hasText) => found.filter({ hasText }), box(page, column)).waitFor();
  }
  await sees(page, ".troubles li", "rabbit");
  assert.equal(await page.locator(".arrow.bad").count(), 2);
  await assertInert(page);
  await picture(page, "overview");

  await page.getByLabel("Find queues").fill("orders.out");
  assert.deepEqual(await page.locator(".box strong").allTextContents(), ["order-service", "ORDERS.OUT", "Outbound", "hub"]);
  await until("three arrows move", async () => (await page.locator(".arrow.moving").count()) === 3);
  await page.getByLabel("Find queues").fill("branch");
  assert.equal(await box(page, "Queues").count(), 12);
  await sees(page, ".column .note", /and \d{3} more/);
}));

// A real member is late only for moments, and cannot have such a name.
test("the overview marks a late member, and shows any name as text", () => inConsole(async (page) => {
  const member = (name, late, depths) => ({ name, late, depths, bridges: !late, this_one: !late, consumed: [] });
  const members = [member("east", false, { JOBS: 3 }), member(SCRIPT, true, { JOBS: 4, LEDGER: 1 })];
  await page.route("**/api/v1/status", async (route) => {
    await route.fulfill({ json: { ...(await (await route.fetch()).json()), members } });
  });
  await row(page, "east (this one)").waitFor();
  const cells = (hasText) => row(page, hasText).locator("td, th").allTextContents();
  assert.deepEqual(await cells("east"), ["east (this one)", "alive", "Runs them", "3"]);
  assert.deepEqual((await cells("Stands by")).slice(1), ["late", "Stands by", "5"]);
  assert.deepEqual(await cells("JOBS"), ["JOBS", "3", "4", "7"]);
  await assertInert(page);
  await picture(page, "cluster");
  await page.unrouteAll({ behavior: "wait" });
}));

test("the keyboard reaches a queue, and a refresh keeps the focus", () => inConsole(async (page) => {
  await page.getByLabel("Find queues").fill("LEDGER");
  await until("a queue has the focus", async () => {
    await page.keyboard.press("Tab");
    return (await page.evaluate(() => document.activeElement.textContent)).startsWith("LEDGER");
  });
  const figures = () => page.locator(".tiles").textContent();
  const earlier = await figures();
  await until("the page is refreshed", async () => (await figures()) !== earlier);
  await page.keyboard.press("Enter");
  await sees(page, "h1", "LEDGER");
}));

test("hundreds of queues are listed, searched and charted", () => inConsole(async (page) => {
  await goTo(page, "Queues");
  await sees(page, ".note", "The first 200 of");
  await page.getByLabel("Order").selectOption("By name");
  await sees(page, "tbody tr:first-child", ODD_QUEUE);
  await page.getByLabel("Find queues").fill(`branch.${BRANCHES}`);
  assert.equal(await row(page).count(), 1);
  await page.getByLabel("Find queues").fill("no such queue");
  await sees(page, ".empty", "No queue matches");
  await page.getByLabel("Find queues").fill("S");
  await page.getByLabel("Order").selectOption("Busiest first");
  await row(page, "PAYMENTS.OUT").filter({ hasText: MOVING }).waitFor();
  await picture(page, "queues");

  await openQueue(page, "PAYMENTS.OUT");
  await until("the chart rises", async () => {
    const heights = await page.locator(".chart polyline").evaluate((line) => [...line.points].map(({ y }) => y));
    return heights.at(-1) < heights[0];
  });
  await picture(page, "queue");
}));

test("a message is shown with its headers, and as text, hex and EBCDIC", () => inConsole(async (page) => {
  await openQueue(page, "LEDGER");
  await sees(page, ".body pre", "CREDIT [4711] 000012500 EUR!");
  await press(page, "Hex");
  await sees(page, ".dump", "000000  c3 d9 c5 c4 c9 e3 40 4a");
  await press(page, "EBCDIC");
  await sees(page, ".dump", "CREDIT [4711]");
  await page.getByText("MQMD", { exact: true }).click();
  await sees(page, ".fields dd", "order-service");
  await picture(page, "message-ebcdic");
  await page.getByLabel("Read as CCSID").selectOption("37");
  await sees(page, ".body pre", "CREDIT ¢4711! 000012500 EUR|");

  await page.getByRole("button", { name: /^map/ }).click();
  await row(page, /quantityint12/).waitFor();
  await page.getByRole("button", { name: /"order": 4711/ }).click();
  await row(page, /regionstringZürich/).waitFor();
  await page.getByText("MQRFH2", { exact: true }).click();
  await sees(page, ".fields dd", "<usr><region>Zürich</region></usr>");
  await picture(page, "message");
}));

test("a deep queue is browsed in pages, and a long body is cut", () => inConsole(async (page) => {
  for (let number = 1; number <= 25; number++) await gateway.call("put", { queue: "BRANCH.001", text: `note ${number}`, persistent: false });
  await gateway.call("put", { queue: "BRANCH.001", text: `\u202e\u0007${"€".repeat(100_000)}`, persistent: false });
  await openQueue(page, "BRANCH.001");
  await sees(page, ".list button:last-child", "note 25");
  await press(page, "Next");
  await sees(page, ".message .note", "Only the first 65,536 bytes");
  assert.equal(await page.locator(".body pre").textContent(), `\\u{202e}␇${"€".repeat((65_536 - 4) / 3)}`);
  assert.ok(await page.getByRole("button", { name: "Next" }).isDisabled());
  await press(page, "Previous");
  await sees(page, ".body pre", "note 1");
}));

test("markup in a body, a property, an id or a name stays text", () => inConsole(async (page) => {
  await openQueue(page, ODD_QUEUE);
  assert.equal(await page.locator(".body pre").textContent(), SCRIPT);
  assert.deepEqual(await page.locator(".message tbody td").allTextContents(), [NAME, "string", SCRIPT]);
  await page.getByText("MQRFH2", { exact: true }).click();
  await sees(page, ".fields dd", "&lt;script");
  await assertInert(page);
  await picture(page, "message-script");

  await page.getByRole("link", { name: NAME }).click();
  await sees(page, ".timeline", `put to ${ODD_QUEUE}`);
  assert.equal(await page.getByLabel("Message id").inputValue(), NAME);
  await assertInert(page);
  await page.goto(`${gateway.url}/#queue?name=${encodeURIComponent(NAME)}`);
  await sees(page, "h1", NAME);
  await sees(page, "main .notice.bad", NAME);
  await assertInert(page);
}, /404/));

test("a trace is a timeline", () => inConsole(async (page) => {
  await goTo(page, "Trace");
  await row(page, "PAYMENTS.OUT").waitFor();
  await picture(page, "unconfirmed");
  await row(page, "PAYMENTS.OUT").getByRole("link").first().click();
  await sees(page, ".timeline .waiting", "to be sent to");
  await page.getByLabel("Message id").fill("order-17");
  await press(page, "Trace");
  await sees(page, ".timeline", "consumed from INBOX by root");
  const { events } = await gateway.call("trace", { id: "order-17" });
  assert.deepEqual(await page.locator(".timeline p").allTextContents(), events.map(({ text }) => text));
  await picture(page, "trace");
  await page.getByLabel("Message id").fill("unheard of");
  await page.keyboard.press("Enter");
  await sees(page, ".empty", "nothing on this id");
}));

test("blocked units say what they wait for", () => inConsole(async (page) => {
  await goTo(page, "Blocked units");
  await row(page, "payroll-12").filter({ hasText: "it has 2 of 3 parts, and lacks part 2" }).waitFor();
  await row(page, NAME).waitFor();
  await assertInert(page);
  await picture(page, "units");
}));

test("dead letters are explained and replayed", () => inConsole(async (page) => {
  await goTo(page, "Dead letters");
  await row(page, "RETIRED").filter({ hasText: "2085 UNKNOWN_OBJECT_NAME" }).waitFor();
  await picture(page, "dead-letters");
  await row(page, "RETIRED").getByRole("link", { name: "View" }).click();
  await page.getByText("MQDLH", { exact: true }).click();
  await sees(page, ".fields dd", "RETIRED");
  assert.equal(await page.locator(".list button").count(), 1);

  await page.goBack();
  await press(page, "Replay all");
  await press(page.getByRole("dialog"), "Replay");
  await sees(page, "main .notice.bad", "nothing is replayed");
  await gateway.call("mqsc", { script: "DEFINE QLOCAL(RETIRED)\nDEFINE QLOCAL(MISSPELT)" });
  await press(row(page, "MISSPELT"), "Replay");
  await picture(page, "replay");
  await page.keyboard.press("Escape");
  await press(row(page, "RETIRED"), "Replay");
  await press(page.getByRole("dialog"), "Replay");
  await sees(page, ".notice.good", "Replayed 1 letter.");
  assert.deepEqual([(await gateway.texts("RETIRED")).length, (await gateway.texts("MISSPELT")).length], [1, 0]);
  await press(page, "Replay all");
  await press(page.getByRole("dialog"), "Replay");
  await sees(page, ".empty", "No dead letters");
  assert.equal((await gateway.texts("MISSPELT")).length, 1);
}, /404/));

test("in the dark and on a phone, no page is wider than the window", () => inConsole(async (page) => {
  await page.emulateMedia({ colorScheme: "dark" });
  await goTo(page, "Overview");
  await sees(page, ".tile", MOVING);
  await picture(page, "dark");
  await page.setViewportSize({ width: 390, height: 800 });
  for (const name of ["Overview", "Queues", "Connections", "Trace", "Blocked units", "Dead letters", "LEDGER"]) {
    await (name === "LEDGER" ? openQueue(page, name) : goTo(page, name));
    await sees(page, "h1", name);
    await page.getByText("Loading…").waitFor({ state: "detached" });
    assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), name);
  }
  await picture(page, "phone");
  await page.emulateMedia({ colorScheme: "light" });
  await page.setViewportSize({ width: 1280, height: 800 });
}));

test("clients are listed with their queues until they leave", () => inConsole(async (page) => {
  await goTo(page, "Connections");
  const cells = async (name) => (await row(page, name).first().locator("td").allTextContents()).slice(0, 7);
  await row(page, "billing").waitFor();
  // IBM's client connects once for the connection, and once for each session.
  assert.deepEqual(await cells(/^payments/), ["payments", "IBM MQ", "127.0.0.1", "app", "PARISPAYMENTS.OUT", "", "2"]);
  assert.deepEqual(await cells("billing"), ["billing", "OpenWire", "127.0.0.1", "app", "", "INVOICES", "1"]);
  await assertInert(page);
  await picture(page, "connections");
  // Only here are there real clients, and a map that one has sent, to hold to the API's description.
  const { exchange } = await contractOf(gateway);
  assert.equal((await exchange("get", "/api/v1/status")).clients.length, 5);
  assert.equal((await exchange("post", "/api/v1/inspect", { body: { queue: "LEDGER" } })).messages.length, 3);
  applications.kill();
  await sees(page, ".empty", "None is connected");
}));

test("nothing outlasts a logout, and a wrong password is refused", () => inConsole(async (page) => {
  assert.deepEqual(await page.evaluate(() => [document.cookie, localStorage.length, sessionStorage.length]), ["", 0, 0]);
  await press(page, "Log out");
  await logIn(page, "oncall", "wrong");
  await sees(page, "main .notice.bad", "the login is refused");
  await picture(page, "login");
}, /401/));

test("a viewer sees state, and no content", () => inConsole(async (page) => {
  await logIn(page, "monitor", PASSWORD);
  await sees(page, ".account", "monitor · viewer");
  await row(page, "LONDON.PARIS").waitFor();
  await openQueue(page, "LEDGER");
  await sees(page, "main .notice.bad", "You may not see");
  await sees(page, ".tile", /Depth.*3$/);
  await goTo(page, "Dead letters");
  await sees(page, "main .notice.bad", "You may not see");
  assert.equal(await page.getByRole("button", { name: "Replay" }).count(), 0);
}, /403/));

test("a new gateway has empty pages, a visitor can log in, and the console outlasts a restart", async () => {
  const fresh = await Gateway.start('users.root = { password_file = "password", role = "administrator" }', `
    ALTER AUTHINFO(SYSTEM.DEFAULT.AUTHINFO.IDPWOS) CHCKCLNT(REQDADM)
    SET AUTHREC OBJTYPE(QMGR) PRINCIPAL('anonymous') AUTHADD(CONNECT)`);
  const visit = await openConsole(browser, `${fresh.url}/#connections`);
  await visit(async (page) => {
    await sees(page, ".empty", "needs a role");
    await press(page, "Log in");
    await logIn(page, "root", PASSWORD);
    await sees(page, ".empty", "None is connected");
    for (const [name, words] of [["Trace", "No report is outstanding"], ["Blocked units", "No unit is blocked"], ["Dead letters", "No dead letters"]]) {
      await goTo(page, name);
      await sees(page, ".empty", words);
    }
    await goTo(page, "Overview");
    await picture(page, "empty");
    await box(page, "Queues", "DEV.QUEUE.1").click();
    await sees(page, ".empty", "No message to show");
  });
  await visit(async (page) => {
    await fresh.kill();
    await sees(page, "#banner", "the gateway does not answer");
    await picture(page, "unreachable");
    await fresh.run();
    await fresh.call("put", { queue: "DEV.QUEUE.1", text: "back" });
    await sees(page, ".tile", /Depth.*1$/);
    assert.equal(await page.locator("#banner").textContent(), "");
    await press(page, "Refresh");
    await sees(page, ".body pre", "back");
  }, /net::ERR_|503/);

  // A recovery or a full disk cannot be made to last, so these two answers are staged.
  await visit(async (page) => {
    const answers = [
      [{ status: 503, json: { error: "it is recovering" } }, "No status: it is recovering"],
      [{ json: { ...(await fresh.call("status")), ready: false } }, "The gateway is not ready"],
    ];
    await goTo(page, "Overview");
    for (const [answer, words] of answers) {
      await page.route("**/status", (route) => route.fulfill(answer));
      await page.reload();
      await sees(page, "#banner", words);
      await sees(page, ".identity", "not ready");
    }
  }, /503/);
});
