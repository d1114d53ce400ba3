// The first minute of a new user: the demo's link, the diff beside the running app, the phrase, the commit.

import assert from "node:assert/strict";

import {
  app,
  apply,
  build,
  buildsPass,
  button,
  choose,
  facts,
  inChromium,
  region,
  sees,
  state,
} from "./harness.js";

await inChromium(async (page) => {
  await sees(page, "Awaiting approval");
  await sees(page.locator("ins"), "export function ProgressRing");
  await app(page).getByRole("img", { name: "2 of 4 done" }).waitFor();
  await buildsPass(page);
  const [diff, preview] = await Promise.all(
    ["Changes", "Preview"].map((name) => region(page, name).boundingBox()),
  );
  assert.ok(diff.x + diff.width <= preview.x, "the diff is beside the preview");
  await page.locator("ins .tok-keyword").first().waitFor();
  await state(page, "review");

  await app(page).getByLabel("New task").fill("Review the change");
  await page.keyboard.press("Enter");
  await app(page).getByRole("img", { name: "2 of 5 done" }).waitFor();
  await button(page, "Reload").click();
  await app(page).getByRole("img", { name: "2 of 4 done" }).waitFor();

  const [tab] = await Promise.all([
    page.context().waitForEvent("page"),
    button(page, "Open in a new tab").click(),
  ]);
  await sees(tab, "2 to go");
  await tab.goto(new URL("/settings/profile", tab.url()).href);
  await sees(tab, "2 to go");
  await tab.close();

  await page.getByLabel("Beside the base").check();
  const base = page.getByRole("group", { name: "The base" }).frameLocator("iframe");
  await sees(base, "A few things worth doing");
  for (const [name, width] of Object.entries({ Desktop: 1280, Tablet: 820, Phone: 390 })) {
    await choose(page, name);
    for (const frame of [base, app(page)]) {
      await frame.locator("html").evaluate(async (_, width) => {
        while (innerWidth !== width) await new Promise((resume) => setTimeout(resume, 20));
      }, width);
    }
  }
  await state(page, "beside-the-base");
  await page.getByLabel("Beside the base").uncheck();

  await build(page, "Preview build").locator("summary").click();
  await sees(page.getByRole("log"), "index.html");
  await apply(page, "APPLY something");
  await sees(page.getByRole("alert"), "not this job's phrase");
  await sees(page.getByRole("alert"), "Type APPLY demo exactly");
  await state(page, "wrong-phrase");

  await page.getByLabel("Commit message").fill("Add a progress ring\n\nIt shows how much is done.");
  await apply(page, "APPLY demo");
  await sees(page, /as commit [0-9a-f]{40}/);
  assert.equal(await page.locator("iframe").count(), 0);
  await state(page, "applied");

  await page.goto(facts.loginUrl);
  await sees(region(page, "Finished"), "Applied");
});
