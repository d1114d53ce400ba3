// A 50,000-line file, a 1 MB line and 2,000 more files: all can be reached, and little is rendered at once.

import assert from "node:assert/strict";

import { inChromium, sees } from "./harness.js";

await inChromium(async (page) => {
  const line = (text) => page.locator("ins").getByText(text, { exact: true }).waitFor();
  await sees(page, "2,002 changed files");
  await line("line 1");

  await page.getByRole("link", { name: "b-wide.js" }).click();
  await line("line 50000");
  await page.getByRole("button", { name: "999,000 more characters" }).click();
  await sees(page, "990,000 more characters");

  await page.getByRole("navigation").scrollIntoViewIfNeeded();
  await page.getByRole("navigation").evaluate((list) => list.scrollTo(0, list.scrollHeight));
  await page.getByRole("link", { name: "many/1999.txt" }).click();
  await line("file 1999");

  const rendered = await page.locator(".line").count();
  assert.ok(rendered < 5000, `${rendered} lines are rendered`);
});
