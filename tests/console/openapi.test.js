// The gateway does what its OpenAPI description says. A Rust test checks that both have the same paths.

import assert from "node:assert/strict";
import { createServer } from "node:net";
import { before, test } from "node:test";
import { METHODS, contractOf, fits } from "./contract.js";
import { Gateway, listen } from "./servers.js";

const IBM_MQSC = "/ibmmq/rest/{version}/admin/action/qmgr/{manager}/mqsc";
const IBM_MESSAGE = "/ibmmq/rest/{version}/messaging/qmgr/{manager}/queue/{queue}/message";
const values = { version: "v3", manager: "QM1", queue: "DEV.QUEUE.3", "ibm-mq-rest-csrf-token": "x", file: "main.js" };
const queue = "DEV.QUEUE.1";

let contract;
before(async () => {
  const down = await listen(createServer((socket) => socket.resetAndDestroy()));
  contract = await contractOf(await Gateway.start(`
    users.root = { password_file = "password", role = "administrator" }
    users.monitor = { password_file = "password", role = "viewer" }
    queues.BATCHES.unit_of_work = true
    peers.hub.url = "mqtt://127.0.0.1:${down}"
    routes = [{ from = { queue = "DEV.QUEUE.2" }, to = { peer = "hub", topic = "out" } }]`, `
    ALTER AUTHINFO(SYSTEM.DEFAULT.AUTHINFO.IDPWOS) FAILDLAY(0)
    DEFINE CHANNEL(FROM.PARIS) CHLTYPE(RCVR)`));
});

const post = (name, body, status, user) => contract.exchange("post", `/api/v1/${name}`, { body, user }, status);
const get = (path, status) => contract.exchange("get", path, { values }, status);

test("every operation takes and gives what is described", async () => {
  const properties = [{ name: "n", type: "int", value: "7" }];
  const { message_id } = await post("put", { queue, text: "a", properties, correlation_id: "c", reply_to: "LATER", reports: ["coa", "cod"], priority: 9, persistent: true, expiry_ms: 600_000 });
  await post("put", { queue, bytes: "AAE=" });
  await post("put", { queue: "DEV.DEAD.LETTER.QUEUE" });
  await post("put", { queue: "BATCHES", properties: [{ name: "JMS_BEA_UnitOfWork", value: "w" }, { name: "JMS_BEA_UnitOfWorkSequenceNumber", type: "int", value: "2" }] });
  const status = await get("/api/v1/status");
  const lists = [
    status.queues, status.routes, status.channels, status.units,
    (await post("trace", { id: message_id })).events,
    (await get("/api/v1/unconfirmed")).messages,
    (await post("dlq/list", {})).letters,
    (await post("mqsc", { script: "DEFINE QLOCAL(LATER)\nDISPLAY QLOCAL(LATER)\nNONSENSE" })).results,
  ];
  for (const name of ["browse", "inspect"]) {
    const { messages, cursor } = await post(name, { queue, count: 2 });
    assert.deepEqual(await post(name, { queue, cursor }), { messages: [], cursor: null });
    lists.push(messages, (await post(name, { queue: "DEV.DEAD.LETTER.QUEUE" })).messages);
  }
  // An empty list would fit any schema.
  lists.forEach((list, index) => assert.ok(list.length > 0, `list ${index}`));
  assert.equal((await post("dlq/replay", { reason: 2085, queue: "LATER", id: message_id })).replayed, 1);
  const { hold_id } = await post("get", { queue, message_id, wait_ms: 10, hold: true });
  await post("settle", { hold_id, outcome: "consumed" });
  assert.equal((await post("get", { queue, message_id })).message, null);
  const { arrived, removed } = (await get("/api/v1/status")).queues.find(({ name }) => name === queue);
  assert.deepEqual([arrived, removed], [2, 1]);

  const ibm = (method, path, body, status) => contract.exchange(method, path, { values: { ...values, wait: 1, "ibm-mq-md-persistence": "persistent" }, body }, status);
  await ibm("post", IBM_MQSC, { type: "runCommand", parameters: { command: "DISPLAY QMGR" } });
  await ibm("post", IBM_MQSC, { type: "runCommandJSON", command: "display", qualifier: "qlocal", name: queue, responseParameters: ["curdepth"] });
  await ibm("post", IBM_MESSAGE, "hello", 201);
  assert.deepEqual([await ibm("get", IBM_MESSAGE), await ibm("delete", IBM_MESSAGE)], ["hello", "hello"]);
  await ibm("delete", IBM_MESSAGE, undefined, 204);

  await post("faults", { call: "put", reason: 2053 });
  await post("stubs", { queue: "LATER" });
  await post("clock", { advance_ms: 1000 });
  await post("reset", {});
  for (const path of ["/", "/console/{file}", "/api/v1/openapi.yaml", "/live", "/ready", "/metrics"]) await get(path);
  assert.deepEqual(contract.succeeded, new Set(contract.operations.map(({ method, path }) => `${method} ${path}`)));
});

test("no path takes a method that is not described", async () => {
  for (const [path, item] of Object.entries(contract.paths)) {
    for (const method of METHODS.filter((method) => !item[method])) {
      assert.equal((await contract.send(method, path, { values })).status, 405, `${method} ${path}`);
    }
  }
});

test("exactly the operations that are described as open need no login", async () => {
  for (const { method, path, security } of contract.operations) {
    await contract.exchange(method, path, { values, user: "nobody" }, security?.length === 0 ? 200 : 401);
  }
});

test("refusals are as described", async () => {
  await post("put", { queue: "UNKNOWN" }, 404);
  await post("put", { queue }, 403, "monitor");
  await post("settle", { hold_id: "x", outcome: "released" }, 409);
  await contract.exchange("get", IBM_MESSAGE, { values: { ...values, manager: "OTHER" } }, 404);
});

test("what the description forbids, the gateway refuses", async () => {
  for (const [name, body] of [
    ["put", {}], ["put", { queue, txet: "a" }], ["put", { queue, priority: 10 }], ["put", { queue, expiry_ms: 0 }], ["put", { queue, reports: ["pan"] }],
    ["get", { queue, wait_ms: 60_001 }], ["browse", { queue, count: 0 }], ["inspect", { queue, count: 1001 }], ["settle", { hold_id: "x", outcome: "lost" }],
    ["trace", { id: 7 }], ["dlq/replay", { all: "yes" }], ["reset", { all: true }], ["clock", { advance_ms: -1 }],
  ]) {
    const path = `/api/v1/${name}`;
    assert.ok(!fits(contract.paths[path].post.requestBody.content["application/json"].schema, body), JSON.stringify(body));
    assert.equal((await contract.send("post", path, { body })).status, 400, JSON.stringify(body));
  }
});
