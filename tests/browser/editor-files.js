// With no model: the layouts, the keyboard, making and removing files, and the timeline.

import assert from "node:assert/strict";

import { code, openFile, preview, saved, tree } from "./editor.js";
import { button, choose, confirm, facts, inChromium, region, sees, state } from "./harness.js";

const DOT =
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
const PARTS = ["Chat", "Preview", "Open file", "Files and timeline"];

await inChromium(async (page) => {
  const [pane, dialog] = [region(page, "Open file"), page.getByRole("dialog")];
  /** The parts that can be seen, from the left or from the top. */
  async function along(axis) {
    const places = [];
    for (const name of PARTS) {
      if (await region(page, name).isVisible())
        places.push([name, (await region(page, name).boundingBox())[axis]]);
    }
    assert.equal(new Set(places.map(([, at]) => at)).size, places.length);
    return places.sort((a, b) => a[1] - b[1]).map(([name]) => name);
  }
  async function answer(label, text) {
    await dialog.getByLabel(label).fill(text);
    await page.keyboard.press("Enter");
  }
  async function upload(name, buffer) {
    await button(page, "Upload images").click();
    await dialog.getByLabel("Images").setInputFiles({ name, buffer, mimeType: "image/png" });
    await answer("Folder", "images");
  }

  await page.goto(`${facts.url}/editor/agent`);
  await sees(page, "The agent has no model");
  await state(page, "editor-start");
  await region(page, "Open jobs").getByRole("link").click();
  await sees(region(page, "Chat"), "ANTEROOM_MODEL_KEY");
  await sees(preview(page), "Fresh bread");
  assert.deepEqual(await along("x"), ["Chat", "Preview", "Files and timeline"]);
  await page.getByLabel("Hot reload").click();
  await sees(page, "has no dev server");
  await button(page, "Dismiss").click();

  await page.keyboard.type("/index");
  await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  await code(page, "index.html").and(page.locator(":focus")).waitFor();
  assert.deepEqual(await along("x"), ["Preview", "Open file", "Files and timeline"]);
  await page.keyboard.press("Control+End");
  await page.keyboard.type("Six mixed loaves?");
  await sees(preview(page), "Six mixed loaves?");
  for (const key of ["Escape", "Shift+Tab", "x"]) await page.keyboard.press(key);
  await button(tree(page), "index.html").and(page.locator(":focus")).waitFor();
  assert.deepEqual(await along("x"), ["Chat", "Preview", "Files and timeline"]);

  await page.setViewportSize({ width: 390, height: 844 });
  assert.deepEqual(await along("y"), ["Preview", "Chat"]);
  await button(page, "Files").click();
  await page.getByLabel("Filter files").clear();
  await openFile(page, "index.html");
  assert.deepEqual(await along("y"), ["Open file", "Preview"]);
  await page.reload();
  await code(page, "index.html").locator(".tok-string").first().waitFor();
  await button(page, "Files").click();
  await state(page, "editor-drawer");
  await page.keyboard.press("Escape");

  await button(page, "New file").click();
  await answer("Path", ".env");
  await sees(region(page, "Files and timeline").getByRole("alert"), /hidden/);
  await button(page, "New file").click();
  await answer("Path", "notes/ideas.md");
  await code(page, "notes/ideas.md").fill("# Plans");
  await button(pane, "Rename").click();
  await answer("New path", "notes/plans.md");
  await sees(code(page, "notes/plans.md"), "# Plans");
  await saved(page);

  await upload("huge.png", Buffer.alloc(6 << 20));
  await sees(page.getByRole("alert"), "limits.file_bytes");
  await upload("dot.png", Buffer.from(DOT, "base64"));
  await sees(pane, "1 × 1");
  await confirm(pane, "Delete", "Delete file");
  await button(tree(page), "dot.png").waitFor({ state: "detached" });

  await choose(page, "Timeline");
  const entries = region(page, "Timeline").getByRole("listitem");
  await confirm(entries.filter({ hasText: "Upload images/dot.png" }), "Roll back", "Roll back to it");
  await sees(entries.first(), "Roll back to");
  await state(page, "editor-timeline");
});
