// Headless Chromium, with pages that are watched for errors and for requests to anywhere else.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";
import { PASSWORD, PATIENCE_MS } from "./servers.js";

/** A name that a stranger has pointed at this machine. */
export const REBOUND_HOST = "rebound.example";

export function launch() {
  const candidates = process.env.PATH.split(delimiter).map((directory) => join(directory, "chromium"));
  return chromium.launch({
    executablePath: candidates.find(existsSync) ?? assert.fail("chromium is not on PATH"),
    args: ["--disable-gpu", "--disable-quic", `--host-resolver-rules=MAP ${REBOUND_HOST} 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1`],
  });
}

/** A page with a context of its own. */
export async function newPage(browser, options = {}) {
  const page = await browser.newPage({ viewport: { width: 1280, height: 800 }, reducedMotion: "reduce", ...options });
  page.setDefaultTimeout(PATIENCE_MS);
  return page;
}

/**
 * Opens the console, and gives a function that runs `use` on its page and then fails if anything has gone wrong there.
 * Its `failures` matches the failed requests that `use` brings about, which Chromium logs as errors.
 */
export async function openConsole(browser, url, user, options) {
  const page = await newPage(browser, options);
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("dialog", (dialog) => faults.push(`a dialog: ${dialog.message()}`) && dialog.dismiss());
  page.on("request", (request) => new URL(request.url()).origin === new URL(url).origin || faults.push(`a request for ${request.url()}`));
  page.on("console", (message) => faults.push(message.text()));
  const visit = async (use, failures) => {
    try {
      await use(page);
    } finally {
      assert.deepEqual(faults.splice(0).filter((text) => !(text.startsWith("Failed to load resource") && failures?.test(text))), []);
    }
  };
  await visit(async () => {
    await page.goto(url);
    if (user) await logIn(page, user, PASSWORD);
    await page.getByRole("navigation").getByRole("link").first().waitFor();
  }, user && /401/);
  return visit;
}

export async function logIn(page, user, password) {
  await page.getByLabel("User").fill(user);
  await page.getByLabel("Password").fill(password);
  await page.keyboard.press("Enter");
}

/** Waits for something that matches `selector` to show the text. */
export const sees = (page, selector, hasText) => page.locator(selector, { hasText }).first().waitFor();

export const goTo = (page, name) => page.getByRole("navigation").getByRole("link", { name }).click();

export const press = (scope, name) => scope.getByRole("button", { name, exact: true }).click();

export async function picture(page, name) {
  if (process.env.SCREENSHOTS) await page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}.png`), fullPage: true });
}
