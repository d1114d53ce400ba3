// A pushed change of mode is marked, and lands on a branch of its own, on which a second job follows.

import assert from "node:assert/strict";

import { apply, button, facts, file, inChromium, sees, state } from "./harness.js";

await inChromium(async (page) => {
  await sees(file(page, "run.sh"), "Mode 100755 → 100644");
  await apply(page, "APPLY app");
  await sees(page, `Landed on anteroom/${facts.jobId}`);
  const link = page.getByRole("link", { name: "Open a pull request" });
  assert.equal(await link.getAttribute("href"), "https://forge.example/app/pull/new/change");
  await state(page, "pull-request");

  await button(page, "Follow up").click();
  await page.getByLabel("What should change").fill("Answer the forge's review");
  await button(page, "Open the job").click();
  await sees(page.getByRole("heading", { level: 1 }), "Answer the forge's review");
});
