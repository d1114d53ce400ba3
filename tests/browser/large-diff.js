// A 50,000-line file, a 1 MB line and 5,000 files in all: all can be reached, and little is rendered at once.

import assert from "node:assert/strict";

import { inChromium, sees } from "./harness.js";

await inChromium(async (page) => {
  const line = (text) => page.locator("ins").getByText(text, { exact: true }).waitFor();
  await sees(page, "5,000 changed files");
  await line("line 1");

  const tree = page.getByRole("navigation", { name: "Changed files" });
  await tree.getByRole("button", { name: "b-wide.js" }).click();
  await line("line 50000");
  await page.getByRole("button", { name: "999,000 more characters" }).click();
  await sees(page, "990,000 more characters");

  await page.getByLabel("Filter files").fill("4997");
  await tree.getByRole("button", { name: "4997.txt" }).click();
  await line("file 4997");

  const rendered = await page.locator(".line").count();
  assert.ok(rendered < 5000, `${rendered} lines are rendered`);
});
