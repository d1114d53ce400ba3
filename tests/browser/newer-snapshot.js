// The author swaps the snapshot while the reviewer has the phrase typed.

import assert from "node:assert/strict";

import {
  app,
  apply,
  asAuthor,
  buildsPass,
  button,
  edit,
  facts,
  inChromium,
  rest,
  sees,
  state,
  submit,
} from "./harness.js";

const job = `/jobs/${facts.jobId}`;

async function replaceSnapshot(find, replace) {
  await asAuthor(`${job}/withdraw`);
  await submit(facts.jobId, "Rename it", edit("src/App.tsx", find, replace));
}

await inChromium(async (page) => {
  // A page whose event stream is down learns nothing, and must still name the snapshot that it shows.
  await page.route("**/api/v1/events", (route) => route.abort());
  await page.reload();
  await sees(page, "Reconnecting");
  await sees(page.locator("ins"), "First");
  await replaceSnapshot("<h1>First", "<h1>Unseen");
  await apply(page, "APPLY app");
  await sees(page.getByRole("alert"), "Review it again");

  await page.unroute("**/api/v1/events");
  await page.getByText("Reconnecting").waitFor({ state: "hidden" });
  await button(page, "Load the new snapshot").click();
  await sees(app(page), "Unseen");
  await page.getByLabel("to confirm").fill("APPLY app");

  await replaceSnapshot("<h1>Unseen", "<h1>Second");
  await sees(page, "This job has a newer snapshot");
  await sees(page, "Awaiting approval");
  assert.ok(await button(page, "Apply").isDisabled());
  await apply(page, "APPLY app");
  await sees(page.locator("ins"), "Unseen");
  await button(page, "Reload").click();
  await sees(app(page), "Unseen");
  await state(page, "newer-snapshot");
  assert.equal((await rest(facts.authorToken, "GET", job)).stage, "awaiting_human_approval");

  await button(page, "Load the new snapshot").click();
  await sees(page.locator("ins"), "Second");
  assert.equal(await page.getByLabel("to confirm").inputValue(), "");
  await sees(app(page), "Second");
  await buildsPass(page);
  await apply(page, "APPLY app");
  await sees(page, "Landed on main");
});
