// Other web sites cannot use a gateway through its visitor's browser; and HTTPS.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { createServer } from "node:http";
import { after, before, test } from "node:test";
import { REBOUND_HOST, launch, newPage, openConsole, sees } from "./browser.js";
import { BINARY, Gateway, PASSWORD, certificates, listen, until } from "./servers.js";

const QUEUE = "DEV.QUEUE.1";
const MESSAGE = `/ibmmq/rest/v2/messaging/qmgr/QM1/queue/${QUEUE}/message`;
/** A message that is also a script. */
const SECRET = "window.stolen = true";

let browser, tab, gateway, elsewhere;
before(async () => {
  const site = createServer((_, response) => response.setHeader("Content-Type", "text/html").end("<body>Another site</body>"));
  [browser, gateway, elsewhere] = await Promise.all([launch(), Gateway.start(), listen(site)]);
  await gateway.call("put", { queue: QUEUE, text: SECRET });
});
after(() => browser.close());

/** Runs in a page: each way that it has to put, take or read a message. Gives those that it could see succeed. */
async function attempt({ target, queue, message }) {
  const body = JSON.stringify({ queue, text: "forged" });
  const put = `${target}/api/v1/put`;
  const fetched = async (url, options) => (await fetch(url, options)).ok;
  const added = (tag, properties) => document.body.appendChild(Object.assign(document.createElement(tag), properties));
  const ways = {
    json: () => fetched(put, { method: "POST", body, headers: { "Content-Type": "application/json" } }),
    text: () => fetched(put, { method: "POST", body }),
    blind: () => fetched(put, { method: "POST", body: new Blob([body]), mode: "no-cors" }),
    ibm: () => fetched(target + message, { method: "POST", body: "forged", headers: { "ibm-mq-rest-csrf-token": "x" } }),
    status: () => fetched(`${target}/api/v1/status`),
    browse: () => fetched(target + message),
    take: () => fetched(target + message, { method: "DELETE", headers: { "ibm-mq-rest-csrf-token": "x" } }),
    script: () => new Promise((done) => added("script", { src: target + message, onload: () => done(window.stolen), onerror: () => done(false) })),
  };
  const successes = [];
  for (const [name, way] of Object.entries(ways)) {
    if (await way().catch(() => false)) successes.push(name);
  }
  return successes;
}

async function pageAt(url) {
  const page = (tab ??= await newPage(browser));
  await page.goto(url);
  return { page, attempts: (target) => page.evaluate(attempt, { target, queue: QUEUE, message: MESSAGE }) };
}

test("the attempts work on a server without guards", async () => {
  const careless = await listen(createServer((_, response) => {
    ["Origin", "Headers", "Methods"].forEach((name) => response.setHeader(`Access-Control-Allow-${name}`, "*"));
    response.setHeader("Content-Type", "text/plain").end(SECRET);
  }));
  const { attempts } = await pageAt(`http://127.0.0.1:${elsewhere}`);
  assert.deepEqual(await attempts(`http://127.0.0.1:${careless}`), ["json", "text", "ibm", "status", "browse", "take", "script"]);
});

test("a page on another loopback origin can neither change nor read anything", async () => {
  const { page, attempts } = await pageAt(`http://127.0.0.1:${elsewhere}`);
  assert.deepEqual(await attempts(gateway.url), []);
  // A form can send JSON as plain text, and needs no preflight.
  await page.setContent(`<form method=post enctype=text/plain action="${gateway.url}/api/v1/put">
    <input name='{"queue":"${QUEUE}","text":"' value='forged"}'><button>Send</button></form>`);
  const [answer] = await Promise.all([page.waitForResponse(/put$/), page.getByRole("button").click()]);
  assert.equal(answer.status(), 403);
  assert.deepEqual(await gateway.texts(QUEUE), [SECRET]);
});

test("a page whose name now leads to the gateway is refused", async () => {
  // The probe's answer stands in for the page that came before the name was pointed here.
  const origin = `http://${REBOUND_HOST}:${gateway.ports.http}`;
  const page = await newPage(browser, { bypassCSP: true });
  await page.goto(`${origin}/live`);
  assert.deepEqual(await page.evaluate(attempt, { target: origin, queue: QUEUE, message: MESSAGE }), []);
  assert.equal(await page.evaluate(async () => (await fetch("/api/v1/status")).status), 403);
  assert.deepEqual(await gateway.texts(QUEUE), [SECRET]);
});

test("another site can link to the console, and cannot frame it", async () => {
  const { page } = await pageAt(`http://127.0.0.1:${elsewhere}`);
  const complaints = [];
  page.on("console", (message) => complaints.push(message.text()));
  await page.setContent(`<iframe src="${gateway.url}"></iframe><a href="${gateway.url}">Console</a>`);
  await until("the frame is refused", () => complaints.some((text) => text.includes("frame-ancestors")));
  assert.equal(await page.frames()[1].locator("#page").count(), 0);
  await page.getByRole("link").click();
  await sees(page, ".box", QUEUE);
});

test("the console's own page can call the API, but can run no message and write no markup", async () => {
  const own = await Gateway.start();
  await own.call("put", { queue: QUEUE, text: SECRET });
  const { page, attempts } = await pageAt(own.url);
  assert.deepEqual(await attempts(own.url), ["json", "ibm", "status", "browse", "take"]);
  assert.deepEqual(await own.texts(QUEUE), ["forged", "forged"]);
  await assert.rejects(page.evaluate(() => (document.body.innerHTML = "<b>")), /TrustedHTML/);
});

test("the commands and the console work over HTTPS", async () => {
  const [file, strangers] = [certificates(), certificates()];
  const secure = await Gateway.start(`tls = { certificate = "${file("server.pem")}", key = "${file("server.key")}" }
    users.root = { password_file = "password", role = "administrator" }`);
  const url = secure.url.replace("http", "https");
  const run = (env, ...args) => spawnSync(BINARY, args, { encoding: "utf8", env: { MQGATE_URL: url, MQGATE_USER: "root", MQGATE_PASSWORD: PASSWORD, ...env } });
  assert.match(run({}, "put", QUEUE, "sealed", "--ca", file("ca.pem")).stdout, /^ID:/);
  assert.match(run({ MQGATE_CA: file("ca.pem") }, "browse", QUEUE).stdout, /sealed/);
  for (const [env, cause] of [
    [{}, /UnknownIssuer.*--ca/s],
    [{ MQGATE_CA: strangers("ca.pem") }, /invalid peer certificate/],
    [{ MQGATE_CA: file("ca.pem"), MQGATE_URL: url.replace("127.0.0.1", "localhost") }, /not valid for name/],
    [{ MQGATE_CA: file("ca.pem"), MQGATE_URL: gateway.url.replace("http", "https") }, /needs \[tls\]/],
    [{ MQGATE_CA: file("server.key") }, /holds no certificate/],
  ]) {
    const { status, stderr } = run(env, "get", QUEUE);
    assert.notEqual(status, 0);
    assert.match(stderr, cause);
  }
  const visit = await openConsole(browser, `${url}/#queue?name=${QUEUE}`, "root", { ignoreHTTPSErrors: true });
  await visit((page) => sees(page, ".body pre", "sealed"));
});
