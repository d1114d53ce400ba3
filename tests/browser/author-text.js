// Markup in a requirement, a path and a line shows as it was written, and nothing in a diff is out of sight.

import assert from "node:assert/strict";

import { inChromium, region, sees, state } from "./harness.js";

const MARKUP = `<img src=x onerror="document.title='ran'">`;

await inChromium(async (page) => {
  const file = (name) => page.locator("details.file", { has: page.locator("summary", { hasText: name }) });
  const assertNoneRan = async () => {
    assert.equal(await page.locator("main :is(img, script, b)").count(), 0);
    assert.match(await page.title(), /· Anteroom$/);
  };

  await sees(page.getByRole("heading", { level: 1 }), MARKUP);
  await sees(page, "<b>bold</b>");
  await sees(file(`${MARKUP}.txt`).locator("ins"), "</span><script>document.title='ran'</script>");
  await page.getByText("Audit trail").click();
  await sees(page.getByRole("listitem"), "request approval");
  await assertNoneRan();

  const marks = (name) => file(name).locator("mark").allTextContents();
  assert.deepEqual(await marks("café #1?.js"), ["U+202E", "U+2066", "U+200B×2"]);
  assert.doesNotMatch(await region(page, "Changes").textContent(), /[\u202e\u2066\u200b]/);
  assert.deepEqual(await marks("endings.txt"), ["LF", "LF", "CRLF", "no newline at end"]);
  await sees(file("old.txt → new.txt"), "The content is unchanged");
  await sees(file("dot.png"), "Binary file added: 6 bytes");
  await sees(file("gone.txt").locator("del"), "gone");
  await page.getByRole("link", { name: "café" }).click();
  await state(page, "odd-diff");

  await page.getByRole("link", { name: "Anteroom" }).click();
  await sees(region(page, "Waiting for you"), MARKUP);
  await assertNoneRan();
});
