// A log of 4 MiB opens at its end, its start can be reached, and little is rendered at once.

import assert from "node:assert/strict";

import { build, inChromium, sees } from "./harness.js";

await inChromium(async (page) => {
  await build(page, "Preview build").locator("summary").click();
  const log = page.getByRole("log");
  await sees(log, "the last line of output");
  await sees(log, "output line 1 ");
  const rendered = await log.locator("div").count();
  assert.ok(rendered < 3000, `${rendered} elements are rendered`);
});
