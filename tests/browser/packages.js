// The packages that a change brings in, above its files.

import assert from "node:assert/strict";

import { inChromium, sees, state } from "./harness.js";

await inChromium(async (page) => {
  await sees(page, "2 added packages");
  const rows = page.getByRole("group").filter({ hasText: "2 added packages" }).getByRole("listitem");
  assert.deepEqual(await rows.allTextContents(), ["button 1.0.0asked for", "a-leaf 1.0.0needed by another"]);
  await state(page, "packages");
});
