// In path mode previews share a host, so a page gets an opaque origin, and must still load its own files.

import assert from "node:assert/strict";

import { app, inChromium, sees } from "./harness.js";

await inChromium(async (page) => {
  await sees(app(page), "Water the plants");
  const seen = await app(page)
    .locator("body")
    .evaluate(async () => {
      const init = { method: "PUT", headers: { "Content-Type": "application/json" }, body: "{}" };
      return [window.origin, (await (await fetch("api/echo", init)).json()).method];
    });
  assert.deepEqual(seen, ["null", "PUT"]);
});
