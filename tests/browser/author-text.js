// Markup in a requirement, a path and a line shows as it was written, and nothing in a diff is out of sight.

import assert from "node:assert/strict";

import { choose, file, inChromium, region, sees, state } from "./harness.js";

const MARKUP = `<img src=x onerror="document.title='ran'">`;

await inChromium(async (page) => {
  const assertNoneRan = async () => {
    assert.equal(await page.locator("main :is(img:not([alt]), script, b, a[href^=javascript])").count(), 0);
    assert.match(await page.title(), /· Anteroom$/);
  };

  await sees(page.getByRole("heading", { level: 1 }), MARKUP);
  await sees(page, "<b>bold</b>");
  await sees(file(page, `${MARKUP}.txt`).locator("ins"), "</span><script>document.title='ran'</script>");

  const marks = (name) => file(page, name).locator("mark").allTextContents();
  await file(page, "café #1?.js").scrollIntoViewIfNeeded();
  await file(page, "café #1?.js").locator(".tok-keyword").waitFor();
  assert.deepEqual(await marks("café #1?.js"), ["U+202E", "U+2066", "U+200B×2"]);
  assert.doesNotMatch(await region(page, "Changes").textContent(), /[\u202e\u2066\u200b]/);
  assert.deepEqual(await marks("endings.txt"), ["LF", "LF", "CRLF", "no newline at end"]);
  await sees(file(page, "new.txt"), /old\.txt → new\.txt/);
  await sees(file(page, "new.txt"), "The content is unchanged");
  await sees(file(page, "gone.txt").locator("del"), "gone");
  await file(page, "dot.png").scrollIntoViewIfNeeded();
  await sees(file(page, "dot.png"), "cannot be shown as an image");
  await state(page, "odd-diff");

  const picture = file(page, "logo.svg");
  await picture.scrollIntoViewIfNeeded();
  await sees(picture.getByRole("figure").first(), "40 × 40");
  await sees(picture.getByRole("figure").last(), "80 × 40");
  await sees(picture.locator("ins"), "<script>");
  await state(page, "images");
  await assertNoneRan();

  await choose(page, "Conversation");
  await page
    .getByLabel("Your comment")
    .fill(`${MARKUP} javascript:alert(1) https://example.com/a?b=c. https://example.com@other.example/`);
  await page.keyboard.press("Control+Enter");
  await sees(page.getByRole("article"), MARKUP);
  assert.deepEqual(await page.getByRole("article").getByRole("link").allTextContents(), [
    "https://example.com/a?b=c",
  ]);
  await assertNoneRan();
  for (const section of ["Timeline", "Audit"]) {
    await choose(page, section);
    await sees(page.locator(".pane.narrow"), /just now|ago/);
    await assertNoneRan();
  }

  await page.getByRole("link", { name: "Anteroom" }).click();
  await sees(region(page, "Waiting for you"), MARKUP);
  await assertNoneRan();
});
