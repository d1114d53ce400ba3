// A reviewer shares a preview and takes the link back. An admin then publishes twice, and rolls back.

import assert from "node:assert/strict";

import { apply, button, choose, confirm, facts, inChromium, region, rest, sees, state } from "./harness.js";

await inChromium(async (page) => {
  const guest = await page.context().browser().newPage();
  const visit = (url, text) => guest.goto(url).then(() => sees(guest, text));
  const releases = region(page, "Releases");
  const release = (number) => releases.getByRole("listitem").filter({ hasText: `Release ${number}` });
  const address = (scope) => scope.locator(".command code").textContent();

  await rest(facts.adminToken, "POST", "/projects/app/releases");
  const shares = region(page, "Share links");
  await button(page, "Share").click();
  await button(shares, "Make the link").click();
  const link = await address(shares);
  await visit(link, "The new site");
  await sees(shares.getByRole("listitem"), "in 7 days");
  await state(page, "shares");
  await confirm(shares, "Revoke", "Revoke link");
  await shares.getByRole("listitem").waitFor({ state: "hidden" });
  await visit(link, "this preview has ended");
  await apply(page, "APPLY app");
  await shares.waitFor({ state: "hidden" });

  await page.goto(`${facts.url}/projects/app`);
  await sees(release(1), "Active");
  assert.equal(await button(releases, "Make public").count(), 0);

  await page.goto(facts.adminLoginUrl);
  await page.goto(`${facts.url}/projects/app`);
  await choose(page, "Releases");
  await button(releases, "Publish a release").click();
  await page.getByLabel("Open it to anyone").check();
  await button(page.getByRole("dialog"), "Publish").click();
  await sees(release(2), /^Active$/);
  await visit(await address(releases), "The new site");
  await state(page, "releases");

  await confirm(release(1), "Roll back to this", "Show it");
  await sees(release(1), /^Active$/);
  await visit(await address(releases), "needs a fresh link");
  const [tab] = await Promise.all([page.context().waitForEvent("page"), button(release(1), "Open").click()]);
  await sees(tab, "A site");
  const [download] = await Promise.all([
    page.waitForEvent("download"),
    button(release(1), "Download").click(),
  ]);
  assert.equal(download.suggestedFilename(), "app-1.tar");
});
