// Opens Chromium on the daemon that tests/e2e/browser.rs set up. With SCREENSHOTS naming a folder, each state
// that a script names is saved there in light, in dark and at a phone's width.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

import axe from "axe-core";
import { chromium } from "playwright-core";

export const facts = JSON.parse(process.env.FACTS);

const PATIENCE_MS = 120_000;
const DESKTOP = { width: 1360, height: 850 };
const PHONE = { width: 390, height: 844 };
const OFFLINE = [
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-domain-reliability",
  // This replaces Playwright's own list, which also turns off the partitioning of storage that users have.
  "--disable-features=MediaRouter,NetworkTimeServiceQuerying,OptimizationHints,Translate",
  "--disable-sync",
  "--no-pings",
  "--no-proxy-server",
  "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost, EXCLUDE *.localhost",
];

/** Logs in and runs `steps`. It fails if one of Anteroom's pages throws or breaks its own policy. */
export async function inChromium(steps, { expectedError } = {}) {
  const browser = await chromium.launch({ executablePath: findChromium(), args: OFFLINE });
  try {
    const context = await browser.newContext({ viewport: DESKTOP });
    context.setDefaultTimeout(PATIENCE_MS);
    const page = await context.newPage();
    const faults = [];
    context.on("weberror", (fault) => faults.push(fault.error().message));
    context.on("console", (message) => {
      const ours = message.location().url.startsWith(facts.url);
      if (ours && /Content Security Policy|Trusted/.test(message.text())) faults.push(message.text());
    });
    await page.goto(facts.loginUrl);
    await steps(page).catch(async (error) => {
      console.error((await page.locator("body").ariaSnapshot()).slice(0, 8000));
      throw error;
    });
    const unexpected = faults.filter((fault) => !expectedError?.test(fault));
    assert.deepEqual(unexpected, []);
  } finally {
    await browser.close();
  }
}

/** REST, beside the browser. */
export async function rest(token, method, route, body) {
  const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json" };
  const response = await fetch(`${facts.url}/api/v1${route}`, {
    method,
    headers,
    body: JSON.stringify(body),
  });
  const answer = response.status === 204 ? undefined : await response.json();
  assert.ok(response.ok, JSON.stringify(answer));
  return answer;
}

export const asAuthor = (route, body = {}) => rest(facts.authorToken, "POST", route, body);

export const button = (scope, name) => scope.getByRole("button", { name, exact: true });

export const region = (page, name) => page.getByRole("region", { name, exact: true });

export const build = (page, name) => region(page, "Builds").getByRole("group", { name });

export const app = (page) => page.getByRole("group", { name: "This snapshot" }).frameLocator("iframe");

export const file = (scope, path) => scope.getByRole("group", { name: path, exact: true }).first();

export const choose = (page, name) => page.getByRole("radio", { name }).check();

/** Waits until `text` can be seen. */
export const sees = (scope, text) => scope.getByText(text).filter({ visible: true }).first().waitFor();

export const edit = (path, find, replace) => ({ op: "update_file", path, edits: [{ find, replace }] });

/** As the author: a patch, and a request for approval. */
export async function submit(job, summary, ...operations) {
  await asAuthor(`/jobs/${job}/patches`, { summary, operations });
  await asAuthor(`/jobs/${job}/request-approval`);
}

/** Opens a dialog by its button, and says yes. */
export async function confirm(scope, opener, yes) {
  await button(scope, opener).click();
  await button(scope.getByRole("dialog"), yes).click();
}

export async function buildsPass(page) {
  for (const name of ["Preview build", "Checks"]) await sees(build(page, name), "Passed");
}

export async function apply(page, phrase) {
  await page.getByLabel("to confirm").fill(phrase);
  await page.keyboard.press("Enter");
}

/** Checks that the state fits a phone's width and passes axe, and takes its screenshots. */
export async function state(page, name) {
  if (!(await page.evaluate(() => "axe" in window))) await page.evaluate(axe.source);
  for (const [look, colorScheme, viewport] of [
    ["phone", "light", PHONE],
    ["dark", "dark", DESKTOP],
    ["light", "light", DESKTOP],
  ]) {
    await page.setViewportSize(viewport);
    await page.emulateMedia({ colorScheme });
    const width = await page.evaluate(() => document.documentElement.scrollWidth);
    assert.ok(width <= viewport.width, `${name} is ${width} pixels wide in ${look}`);
    if (process.env.SCREENSHOTS) {
      await page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}-${look}.png`), fullPage: true });
    }
    if (viewport === DESKTOP) assert.deepEqual(await seriousFindings(page), [], `${name} in ${look}`);
  }
}

async function seriousFindings(page) {
  // What a preview's frame holds is the author's.
  const options = { iframes: false, preload: false, resultTypes: ["violations"] };
  const { violations } = await page.evaluate((options) => window.axe.run(options), options);
  return violations
    .filter(({ impact }) => impact === "serious" || impact === "critical")
    .flatMap(({ id, nodes }) =>
      nodes.map((node) => `${id}: ${node.html.slice(0, 200)} ${node.failureSummary}`),
    );
}

function findChromium() {
  const folders = process.env.PATH.split(delimiter);
  const names = ["chromium", "chromium-browser", "google-chrome"];
  const onPath = names.flatMap((name) => folders.map((folder) => join(folder, name))).find(existsSync);
  return process.env.CHROMIUM ?? onPath ?? assert.fail("install Chromium, or put its path in CHROMIUM");
}
