// A busy gateway: real clients, Mosquitto, a peer that is down, a second gateway, and markup wherever text can go.

import { readFileSync } from "node:fs";
import { createServer } from "node:net";
import { userInfo } from "node:os";
import { fileURLToPath } from "node:url";
import { Gateway, PASSWORD, freePort, listen, scratch, start, until } from "./servers.js";

export const SCRIPT = "<script>alert('body')</script><img src=x onerror=alert(1)>";
export const NAME = "<script>alert(2)</script>";
export const ODD_QUEUE = "A/../B%2F";
export const BRANCHES = 300;

const here = (path) => fileURLToPath(new URL(path, import.meta.url));

async function mosquitto() {
  const port = await freePort();
  const settings = `user ${userInfo().username}\nlistener ${port} 127.0.0.1\nallow_anonymous true\nset_tcp_nodelay true\n`;
  await start("mosquitto", ["-c", "settings"], scratch({ settings }), /running/);
  return port;
}

const settings = (hub, rabbit) => `
name = "LONDON"
users.root = { password_file = "password", role = "administrator" }
users.oncall = { password_file = "password", role = "operator" }
users.monitor = { password_file = "password", role = "viewer" }
users.app = { password_file = "password" }
queues.BATCHES.unit_of_work = true
peers.hub.url = "mqtt://127.0.0.1:${hub}"
peers.rabbit.url = "amqp://127.0.0.1:${rabbit}/%2f"
[[routes]]
from = { queue = "ORDERS.OUT" }
to = { peer = "hub", topic = "orders" }
unroutable = "drop"
[[routes]]
from = { peer = "hub", topic = "orders" }
to = { queue = "TILL.RECEIPTS" }
[[routes]]
from = { queue = "PAYMENTS.OUT" }
to = { peer = "rabbit", routing_key = "payments" }
`;

const QUEUES = ["ORDERS.OUT", "PAYMENTS.OUT", "TILL.RECEIPTS", "INVOICES", "LEDGER", "REPORTS", "INBOX", ODD_QUEUE];
const branches = Array.from({ length: BRANCHES }, (_, index) => `BRANCH.${String(index + 1).padStart(3, "0")}`);

const objects = (paris) => `
ALTER AUTHINFO(SYSTEM.DEFAULT.AUTHINFO.IDPWOS) FAILDLAY(0)
${[...QUEUES, ...branches].map((name) => `DEFINE QLOCAL('${name}')`).join("\n")}
DEFINE QLOCAL(PARIS) USAGE(XMITQ)
DEFINE QREMOTE(SETTLEMENTS) RNAME(SETTLEMENTS) RQMNAME(PARIS)
DEFINE CHANNEL(LONDON.PARIS) CHLTYPE(SDR) XMITQ(PARIS) CONNAME('127.0.0.1(${paris})')
`;

async function fill(gateway) {
  const put = (request) => gateway.call("put", request);
  const work = (name, part, isEnd) => put({
    queue: "BATCHES",
    text: `part ${part}`,
    properties: [
      { name: "JMS_BEA_UnitOfWork", value: name },
      { name: "JMS_BEA_UnitOfWorkSequenceNumber", type: "int", value: String(part) },
      { name: "JMS_BEA_IsUnitOfWorkEnd", type: "boolean", value: String(isEnd) },
    ],
  });
  await work("payroll-12", 1, false);
  await work("payroll-12", 3, true);
  await work(NAME, 2, false);

  await put({ queue: "INBOX", text: "order 17", correlation_id: "order-17", reports: ["coa", "cod"], reply_to: "REPORTS" });
  await gateway.call("get", { queue: "INBOX" });
  await put({ queue: "PAYMENTS.OUT", text: "refund 9", reports: ["coa"], reply_to: "REPORTS" });
  // Their reports have nowhere to go.
  for (const reply_to of ["RETIRED", "MISSPELT"]) await put({ queue: "INVOICES", text: "late", reports: ["coa"], reply_to });
  await put({ queue: ODD_QUEUE, text: SCRIPT, correlation_id: NAME, properties: [{ name: NAME, value: SCRIPT }], reports: ["cod"], reply_to: "REPORTS" });
}

export async function stage() {
  const [hub, rabbit, paris] = await Promise.all([
    mosquitto(),
    listen(createServer((socket) => socket.resetAndDestroy())),
    Gateway.start('name = "PARIS"', "DEFINE CHANNEL(LONDON.PARIS) CHLTYPE(RCVR)\nDEFINE QLOCAL(SETTLEMENTS)"),
  ]);
  const gateway = await Gateway.start(settings(hub, rabbit), objects(paris.ports.mq));
  await fill(gateway);
  const isSubscribed = ({ direction, state }) => direction === "inbound" && state === "running";
  await until("the gateway has subscribed", async () => (await gateway.call("status")).routes.some(isSubscribed));
  const classpath = readFileSync(here("../clients/target/classpath"), "utf8").trim();
  const program = [here("Applications.java"), gateway.ports.mq, gateway.ports.openwire, PASSWORD, NAME];
  const { child } = await start("java", ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", classpath, ...program], scratch(), /sending/);
  return { gateway, applications: child };
}
