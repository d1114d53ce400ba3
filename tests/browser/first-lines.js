// For the benchmark: prints how long after its address is opened a page has painted `text`, in milliseconds,
// for Anteroom's page and for the same content as a plain file.

import { pathToFileURL } from "node:url";

import { build, facts, inChromium } from "./harness.js";

await inChromium(async (page) => {
  await (await page.context().newCDPSession(page)).send("Network.clearBrowserCache");
  const painted = async (url, selector, prepare) => {
    await page.goto("about:blank");
    await page.goto(url, { waitUntil: "commit" });
    await prepare?.();
    await page.waitForFunction(
      ([selector, text]) =>
        [...document.querySelectorAll(selector)].some((it) => it.textContent.includes(text)),
      [selector, facts.text],
    );
    return page.evaluate(
      () => new Promise((done) => requestAnimationFrame(() => setTimeout(() => done(performance.now())))),
    );
  };
  const job = `${facts.url}/jobs/${facts.jobId}`;
  const ours = facts.log
    ? await painted(job, "[role=log]", () =>
        build(page, "Preview build").locator("summary").dispatchEvent("click"),
      )
    : await painted(job, "ins");
  console.log(JSON.stringify([ours, await painted(pathToFileURL(facts.plainFile).href, "pre")]));
});
