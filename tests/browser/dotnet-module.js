// A .NET module from nothing to the target: made from a template, edited, tried in its preview, and approved.

import assert from "node:assert/strict";

import { openFile, preview, saved, typeAt } from "./editor.js";
import { app, apply, build, button, facts, inChromium, region, sees, state } from "./harness.js";

const PAGE = "src/Site.Guests/Pages/Guests.cshtml";

await inChromium(async (page) => {
  await page.goto(`${facts.url}/editor/agent`);
  await page.getByRole("combobox", { name: "Module" }).selectOption("New, from site-module");
  await page.getByLabel("Name of the new module").fill("Site.Guests");
  await page.getByLabel("Title").fill("</Title>");
  await page.getByLabel("Readme").check();
  await page.getByLabel("Describe the change").fill("Add a guestbook");
  await button(page, "Start a job").click();
  await sees(page.getByRole("alert"), "The option Title must be text");
  await page.getByLabel("Title").fill("Les invités");
  await state(page, "new-module");
  await button(page, "Start a job").click();

  await openFile(page, PAGE);
  await typeAt(page, PAGE, "End", "<p>Edited: @(6 * 7)</p>");
  await saved(page);
  const job = new URL(page.url()).searchParams.get("job");
  await sees(preview(page), "The preview site");
  await state(page, "module-editor");
  await button(page, "Submit for review").click();
  await sees(page, "Awaiting approval");

  await page.goto(`${facts.url}/jobs/${job}`);
  await sees(build(page, "Preview build"), "Passed");
  const leftOut = page.getByRole("group").filter({ hasText: "1 scaffolded file will not land" });
  await sees(leftOut, "appsettings.json");
  await sees(region(page, "Changes"), "Site.Web.csproj");
  await app(page).getByRole("link", { name: "/Guests" }).click();
  await sees(app(page), "Les invités");
  await sees(app(page), "Edited: 42");
  await app(page).getByLabel("Name").fill("world");
  await button(app(page), "Sign").click();
  await sees(app(page), "Hello, world! You are guest 1.");
  await state(page, "module-review");

  await apply(page, "APPLY Site.Guests");
  await sees(page, "Deploying the change is your next step");
  await state(page, "module-landed");
  assert.equal(await button(page, "Revert").count(), 1);
});
