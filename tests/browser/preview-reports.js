// A single-page app, opened at its build's origin and then at its job's. It fetches from a host that the
// project does not list, and throws.

import assert from "node:assert/strict";

import { asAuthor, facts, inChromium, rest, sees } from "./harness.js";

const job = `/jobs/${facts.jobId}`;

async function logWith(text) {
  for (let tries = 0; tries < 600; tries++) {
    const log = (await rest(facts.authorToken, "GET", `${job}/preview/log`)).text;
    if (log.includes(text)) return log;
    await new Promise((resolve) => setTimeout(resolve, 100));
  }
  assert.fail(`the log never had ${text}`);
}

// This page is meant to throw, so it gets a context of its own, and the review page stays shut.
facts.loginUrl = "about:blank";

await inChromium(async (blank) => {
  const page = await blank.context().browser().newPage();
  async function open(link) {
    await page.goto((await asAuthor(`${job}/preview`, link)).url);
    await page.goto(new URL("/settings/profile", page.url()).href);
    await sees(page, "Route /settings/profile");
    assert.deepEqual(await page.evaluate(() => [document.compatMode, document.scripts.length]), [
      "CSS1Compat",
      1,
    ]);
  }

  await open({ buildId: facts.buildId });
  assert.doesNotMatch(await logWith(`connect = ["${facts.unlisted}"]`), /Uncaught|secret/);

  await open({});
  await logWith("[page] Unhandled rejection: TypeError");
  assert.match(await logWith("[page] Uncaught error: Error: <b>broken</b>"), /\n {4,}at .*\/assets\/app\.js/);
});
