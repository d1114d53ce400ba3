// From the job list to a landed commit, with no pointer.

import assert from "node:assert/strict";

import { file, inChromium, sees, state } from "./harness.js";

await inChromium(async (page) => {
  const press = async (...keys) => {
    for (const key of keys) await page.keyboard.press(key);
  };
  const hasFocus = (control) => control.and(page.locator(":focus")).waitFor();
  const tabTo = async (control) => {
    await control.waitFor();
    for (let stops = 0; !(await control.evaluate((it) => it === document.activeElement)); stops++) {
      assert.ok(stops < 30, "Tab does not reach it");
      await press("Tab");
    }
  };

  await tabTo(page.getByRole("listitem").getByRole("link"));
  await press("Enter");
  await sees(page, "2 changed files");
  await press("?");
  await sees(page.getByRole("dialog"), "Next file");
  await state(page, "shortcuts");
  await press("Escape", "j");
  await hasFocus(file(page, "docs/notes.md"));
  await press("v");
  await sees(page, "1 of 2 viewed");

  await press("j");
  await hasFocus(file(page, "src/prices.ts"));
  await press("s");
  await page.locator(".pair").first().waitFor();
  await press("u", "ArrowDown", "ArrowDown", "Enter");
  await page.keyboard.type("Just a visit");
  await press("Control+Enter");
  await sees(page.getByRole("article"), "Just a visit");
  await hasFocus(page.getByRole("button", { name: "Comment on line 28" }));

  await press("2");
  await sees(page, "src/prices.ts:28");
  await tabTo(page.getByRole("button", { name: "Resolve" }));
  await press("Enter");
  await sees(page, "Resolved");
  await press("a");
  await page.keyboard.type("APPLY app");
  await press("Enter");
  await sees(page, "Landed on main");
});
