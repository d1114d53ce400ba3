// An author edits a component and its style while the dev server's page holds state.

import assert from "node:assert/strict";

import { asAuthor, button, edit, facts, inChromium, sees } from "./harness.js";

const job = `/jobs/${facts.jobId}`;
const patch = (operation) => asAuthor(`${job}/patches`, { summary: "An edit", operations: [operation] });

await inChromium(async (page) => {
  const connected = page.waitForEvent("console", (message) => message.text().includes("[vite] connected"));
  await page.goto((await asAuthor(`${job}/preview`, { mode: "dev" })).url);
  await connected;
  await page.getByLabel("New task").fill("Keep this state");
  await button(page, "Add").click();
  await sees(page, "Keep this state");

  await patch(edit("src/App.tsx", "<h1>Today", "<h1>Tomorrow"));
  await sees(page, "Tomorrow");
  await patch({ op: "update_file", path: "src/index.css", content: "h1 { color: rgb(1, 2, 3) }" });
  await page.waitForFunction(() => getComputedStyle(document.querySelector("h1")).color === "rgb(1, 2, 3)");
  assert.ok(await page.getByText("Keep this state").isVisible());
});
