// A recipe with checks and no preview: the log takes the preview's place, and a failure is tried on the base.

import assert from "node:assert/strict";

import { build, choose, inChromium, region, sees, state } from "./harness.js";

await inChromium(async (page) => {
  await sees(page.getByRole("log"), "<b>2 tests failed</b>");
  await sees(build(page, "Checks"), "Also fails on the base");
  assert.equal(await region(page, "Preview").count(), 0);
  await state(page, "checks");

  await choose(page, "Result");
  await region(page, "Changes").waitFor({ state: "hidden" });
});
