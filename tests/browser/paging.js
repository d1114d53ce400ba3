// 105 jobs, of which the list shows the newest 100 at first.

import assert from "node:assert/strict";

import { asAuthor, button, inChromium, region, sees } from "./harness.js";

await inChromium(async (page) => {
  const titles = () => region(page, "In progress").locator("li strong").allTextContents();
  const changes = (newest, oldest) =>
    Array.from({ length: newest - oldest + 1 }, (_, at) => `Change ${newest - at}`);
  await sees(page, "Change 105");
  assert.deepEqual(await titles(), changes(105, 6));

  await button(page, "Show older jobs").click();
  await sees(page, /^Change 1$/);
  assert.deepEqual(await titles(), changes(105, 1));
  assert.equal(await button(page, "Show older jobs").count(), 0);

  // A new job moves every page along by one.
  await asAuthor("/projects/app/jobs", { requirement: "Change 106" });
  await sees(page, "Change 106");
  assert.deepEqual(await titles(), changes(106, 1));
});
