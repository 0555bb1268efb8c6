// The real binary, and the other programs and servers that tests start. All end with the test file.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, chownSync, existsSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

/** Only a failing test waits this long. */
export const PATIENCE_MS = 60_000;
export const PASSWORD = "correct hörse";
export const BINARY = process.env.MQGATE_BIN ?? assert.fail("MQGATE_BIN must name the gateway: run scripts/test-console");
const DEBIAN_POSTGRES = "/usr/lib/postgresql";
const NOBODY = 65534;

const root = mkdtempSync(join(tmpdir(), "mqgate-console-"));
const children = [];
process.on("exit", () => {
  // Only its own stop frees PostgreSQL's shared memory.
  children.forEach((child) => child.kill(child.spawnfile.endsWith("postgres") ? "SIGQUIT" : "SIGKILL"));
  rmSync(root, { recursive: true, force: true, maxRetries: 5 });
});

/** A new directory with these files, by name. */
export function scratch(files = {}) {
  const directory = mkdtempSync(join(root, "files-"));
  Object.entries(files).forEach(([name, text]) => writeFileSync(join(directory, name), text));
  return directory;
}

export async function until(what, isSo) {
  const deadline = Date.now() + PATIENCE_MS;
  while (!(await isSo())) {
    assert.ok(Date.now() < deadline, `it never came about: ${what}`);
    await sleep(20);
  }
}

/** Returns once the program's output matches `ready`. */
export async function start(program, args, cwd, ready, user = {}) {
  const child = spawn(program, args, { cwd, env: { PATH: `${process.env.PATH}:/usr/sbin`, LC_ALL: "C.UTF-8" }, ...user });
  children.push(child);
  let log = "";
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (log += text)).unref();
  child.unref();
  await until(`${program} is ready`, () => ready.test(log) || (child.exitCode !== null && assert.fail(`${program} has ended:\n${log}`)));
  return { child, log };
}

/** Gives the free port on which one of Node's servers now listens. */
export async function listen(server) {
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return server.address().port;
}

export async function freePort() {
  const finder = createServer();
  const port = await listen(finder);
  await once(finder.close(), "close");
  return port;
}

/** Writes ca.pem, and server.pem and server.key for 127.0.0.1. */
export function certificates() {
  const cwd = scratch();
  const request = (rest) => execFileSync("openssl", `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes ${rest}`.split(" "), { cwd, stdio: "pipe" });
  request("-subj /CN=authority -keyout ca.key -out ca.pem");
  request("-subj /CN=gateway -CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE -keyout server.key -out server.pem");
  return (name) => join(cwd, name);
}

/** Gives the URL of a new PostgreSQL's empty database. */
export async function postgres() {
  // Debian keeps the server's programs off the PATH, and the server refuses to run as root.
  const versions = existsSync(DEBIAN_POSTGRES) ? readdirSync(DEBIAN_POSTGRES).sort((a, b) => b - a) : [];
  const folder = versions.map((version) => join(DEBIAN_POSTGRES, version, "bin")).find((bin) => existsSync(join(bin, "initdb"))) ?? "";
  const user = process.getuid() === 0 ? { uid: NOBODY, gid: NOBODY } : {};
  const cwd = scratch();
  if (user.uid) {
    chmodSync(root, 0o711);
    chownSync(cwd, user.uid, user.gid);
  }
  execFileSync(join(folder, "initdb"), ["--pgdata=data", "--username=mqgate", "--auth=trust", "--locale=C", "--no-sync"], { cwd, stdio: "pipe", ...user });
  const port = await freePort();
  await start(join(folder, "postgres"), ["-D", "data", "-h", "127.0.0.1", "-p", `${port}`, "-k", ""], cwd, /ready to accept connections/, user);
  return `postgres://mqgate@127.0.0.1:${port}/postgres`;
}

export const basic = (user, password = PASSWORD) => `Basic ${Buffer.from(`${user}:${password}`).toString("base64")}`;

export class Gateway {
  ports = { mq: 0, openwire: 0, http: 0 };

  /** The file `password` holds PASSWORD. */
  static async start(toml = "", mqsc = "") {
    const gateway = new Gateway();
    gateway.directory = scratch({ "mqgate.toml": `dev = true\nmqsc = ["objects.mqsc"]\n${toml}`, "objects.mqsc": mqsc, password: PASSWORD });
    await gateway.run();
    return gateway;
  }

  /** A second run has the HTTP port of the first. */
  async run() {
    const flags = Object.entries({ mq: 0, openwire: 0, http: this.ports.http }).map(([name, port]) => `--listen-${name}=127.0.0.1:${port}`);
    const { child, log } = await start(BINARY, ["serve", "--config=mqgate.toml", ...flags], this.directory, /INFO ready/);
    for (const [, name, port] of log.matchAll(/listening protocol="(\w+)" address=\S+:(\d+)/g)) this.ports[name] = Number(port);
    this.child = child;
    this.url = `http://127.0.0.1:${this.ports.http}`;
  }

  async kill() {
    this.child.ref();
    this.child.kill("SIGKILL");
    await once(this.child, "exit");
  }

  /** As `root`, whom a gateway without passwords takes at its word. It must succeed. */
  async call(route, request) {
    const response = await fetch(`${this.url}/api/v1/${route}`, {
      method: request ? "POST" : "GET",
      headers: { "Content-Type": "application/json", Authorization: basic("root") },
      body: request && JSON.stringify(request),
    });
    const answer = await response.json();
    assert.ok(response.ok, `${route}: ${answer.error}`);
    return answer;
  }

  async texts(queue) {
    return (await this.call("browse", { queue })).messages.map(({ text }) => text);
  }
}
