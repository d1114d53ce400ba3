// Two rounds of review: the diff's tools, threads that follow their lines, and what changed in between.

import assert from "node:assert/strict";

import {
  apply,
  asAuthor,
  button,
  choose,
  confirm,
  edit,
  facts,
  file,
  inChromium,
  region,
  rest,
  sees,
  state,
  submit,
} from "./harness.js";

await inChromium(async (page) => {
  const [code, notes] = [file(page, "src/prices.ts"), file(page, "docs/notes.md")];
  await code.locator("ins .word").first().waitFor();
  assert.deepEqual(await code.locator("del .word").allTextContents(), ["30"]);
  await sees(code.locator("ins .tok-keyword"), "const");

  assert.equal(await code.getByText("price7 ").count(), 0);
  await button(code, "Show 26 unchanged lines").click();
  await sees(code, "price7 = 7");
  await button(code, "First 20").click();
  await sees(code, "price53 = 53");
  await button(code, "Show 47 unchanged lines").waitFor();

  await choose(page, "Split");
  const [before, after] = await Promise.all(["del", "ins"].map((tag) => code.locator(tag).boundingBox()));
  assert.ok(before.y === after.y && before.x < after.x, "a changed line stands beside the old one");

  for (const [line, words] of [
    [30, "Why ten times as much?"],
    [7, "This one is unused."],
  ]) {
    await button(code, `Comment on line ${line}`).click();
    await page.keyboard.type(words);
    await page.keyboard.press("Control+Enter");
    await sees(code.getByRole("article"), words);
  }
  const [question] = (await rest(facts.authorToken, "GET", `/jobs/${facts.jobId}/comments`)).items;
  await asAuthor(`/comments/${question.id}/replies`, { body: "A slip. I will mend it." });
  await sees(code, "A slip. I will mend it.");
  await notes.getByLabel("Viewed").check();
  await code.getByText("A slip.").scrollIntoViewIfNeeded();
  await state(page, "split-with-threads");
  await code.getByLabel("Viewed").check();
  await sees(page, "2 of 2 viewed");

  await button(page, "Request changes").click();
  await page.getByLabel("What should change").fill("See my two comments.");
  await state(page, "request-changes");
  await button(page, "Send to the author").click();
  await sees(page, "Ready for code");
  await submit(
    facts.jobId,
    "Mend the price",
    edit("src/prices.ts", "= 300;", "= 31;"),
    edit("src/prices.ts", "export const price1 ", "// In cents.\nexport const price1 "),
  );
  await sees(page, "This job has a newer snapshot");

  await page.reload();
  await sees(page, "1 of 2 viewed");
  assert.ok(await notes.getByLabel("Viewed").isChecked());
  const followed = code.locator(".pair", { hasText: "price7 " }).locator("+ .line-notes");
  await button(followed, "Resolve").click();
  await sees(followed, "Resolved");

  await choose(page, "Unified");
  await button(page, "Since I last looked").click();
  await sees(page, "An approval always covers the whole change");
  await sees(code.locator("del"), "price30 = 300");
  await sees(page, "1 changed file");
  await sees(region(page, "Decision"), "Covers the whole change: 2 files");
  await state(page, "since-last-look");

  await choose(page, "Conversation");
  const outdated = region(page, "Conversation")
    .getByRole("article")
    .filter({ hasText: "The line has changed" });
  await sees(outdated, "price30 = 300");
  await button(outdated, "Reply").click();
  await page.keyboard.type("Thank you.");
  await button(outdated, "Send").click();
  await sees(outdated.locator(".message"), "Thank you.");
  await state(page, "conversation");

  await confirm(page, "Request changes", "Send to the author");
  await choose(page, "Timeline");
  const first = page.getByRole("listitem").filter({ has: page.locator("strong", { hasText: "Snapshot 2" }) });
  await button(first, "Roll back").waitFor();
  await state(page, "timeline");
  await confirm(first, "Roll back", "Roll back to it");
  await sees(page, "2 of 2 viewed");
  await button(page, "Request approval").click();
  await apply(page, "APPLY app");
  await sees(page, "Landed on main");
});
