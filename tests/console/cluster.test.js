// The console on a member of a real cluster.

import { after, test } from "node:test";
import { launch, openConsole } from "./browser.js";
import { Gateway, postgres, until } from "./servers.js";

const browser = await launch();
after(() => browser.close());

async function showsRows(page, ...expected) {
  await until(`the tables show ${expected.join(" and ")}`, async () => {
    const rows = await page.locator("tbody tr").evaluateAll((all) => all.map((row) => [...row.cells].map((cell) => cell.textContent).join("|")));
    return expected.every((row) => rows.includes(row));
  });
}

test("the overview shows where messages lie, and follows a takeover", async () => {
  const url = await postgres();
  const join = (member) => Gateway.start(`
    cluster = { url = "${url}", member = "${member}" }
    queues.JOBS = { distributed = true, prefer_local = true }`);
  const east = await join("east");
  const west = await join("west");
  for (const member of [east, east, west, west, west]) await member.call("put", { queue: "JOBS", text: "job" });

  const inConsole = await openConsole(browser, west.url);
  await inConsole(async (page) => {
    await showsRows(page, "east|alive|Runs them|2", "west (this one)|alive|Stands by|3", "JOBS|2|3|5");
    await east.kill();
    await showsRows(page, "west (this one)|alive|Runs them|5", "JOBS|5|5");
  });
});
