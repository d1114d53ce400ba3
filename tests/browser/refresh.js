// A remote target has moved: "Fetch the target", the job's Refresh button, and the conflict that it brings.

import assert from "node:assert/strict";

import { asAuthor, button, facts, inChromium, sees, state } from "./harness.js";

await inChromium(async (page) => {
  await page.getByRole("link", { name: "app", exact: true }).click();
  await button(page, "Fetch the target").click();
  await button(page, "Fetched").waitFor();
  await page.getByRole("link", { name: "Its jobs" }).click();
  await page.getByRole("link", { name: /Behind/ }).click();

  await sees(page, "has moved on");
  await button(page, "Refresh").click();
  const conflict = page.getByRole("alert").filter({ hasText: "conflict markers" });
  assert.match(await conflict.getByRole("listitem").innerText(), /^a\.txt/);
  assert.equal(await page.getByRole("alert").getByRole("listitem").count(), 1);
  await sees(page, "<<<<<<<");
  await button(page, "Refresh").waitFor({ state: "detached" });
  await state(page, "conflict");

  const operations = [{ op: "update_file", path: "a.txt", content: "both\n" }];
  await asAuthor(`/jobs/${facts.jobId}/patches`, { summary: "Resolve it", operations });
  await conflict.waitFor({ state: "detached" });
});
