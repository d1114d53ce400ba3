// A Vite app, broken and mended by hand, as builds and then with hot reloading.

import assert from "node:assert/strict";

import { code, contentOf, openEditor, openFile, preview } from "./editor.js";
import { button, inChromium, region, sees, state } from "./harness.js";

const APP = "src/App.tsx";

await inChromium(async (page) => {
  const original = await contentOf(APP);
  async function change(find, replace) {
    await code(page, APP).press("Control+a");
    await page.keyboard.insertText(original.replace(find, replace));
  }
  const app = preview(page);
  await openEditor(page);
  await sees(app, "Today");
  await openFile(page, APP);

  await change("</h1>", "</h2>");
  await sees(region(page, "Preview").getByRole("alert"), APP);
  await sees(page, "Below is the last good build");
  assert.ok(await app.getByText("Today").first().isVisible());
  await state(page, "editor-failed");
  await change("<h1>Today", "<h1>Mended");
  await sees(app, "Mended");

  const connected = page.waitForEvent("console", (message) => message.text().includes("[vite] connected"));
  await page.getByLabel("Hot reload").click();
  await connected;
  await app.getByLabel("New task").fill("Keep this state");
  await button(app, "Add").click();
  await change("<h1>Today", "<h1>Tomorrow");
  await sees(app, "Tomorrow");
  await sees(page, "Build passed");
  assert.ok(await app.getByText("Keep this state").isVisible());
});
