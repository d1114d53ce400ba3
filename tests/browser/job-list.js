// The job list from empty to full with no reload, its filters, then Discard and logging out.

import assert from "node:assert/strict";

import { asAuthor, button, choose, confirm, facts, inChromium, region, sees, state } from "./harness.js";

await inChromium(async (page) => {
  await sees(page, "anteroom token create --role author --project app");
  await state(page, "no-jobs");

  const older = await asAuthor("/projects/app/jobs", { requirement: "Reword the greeting" });
  await asAuthor("/projects/app/jobs", { requirement: "Explain the set-up" });
  const operations = [{ op: "update_file", path: "a.txt", content: "b\n" }];
  await asAuthor(`/jobs/${older.id}/patches`, { summary: "Reword it", operations });
  await asAuthor(`/jobs/${older.id}/request-approval`);
  await sees(region(page, "Waiting for you"), "Reword the greeting");
  const titles = await page.locator("li strong").allTextContents();
  assert.deepEqual(titles, ["Reword the greeting", "Explain the set-up"]);
  await state(page, "jobs");

  const shows = async (title) => {
    await page.waitForFunction(
      (title) => [...document.querySelectorAll("li strong")].map((it) => it.textContent).join() === title,
      title,
    );
  };
  await page.getByLabel("Search jobs").fill("GREETING");
  await shows("Reword the greeting");
  await page.getByLabel("Stage").selectOption("Ready for code");
  await sees(page, "No job matches");
  await page.getByLabel("Search jobs").clear();
  await page.getByLabel("Project", { exact: true }).selectOption("app");
  await page.getByLabel("Owner").selectOption("author");
  await page.reload();
  await shows("Explain the set-up");
  await page.getByLabel("Stage").selectOption("Any stage");

  await page.getByRole("link", { name: "Explain the set-up" }).click();
  await button(page, "Request approval").click();
  await page.getByRole("alert").waitFor();
  await state(page, "empty-change");
  await page.goBack();

  await page.getByRole("link", { name: "Reword the greeting" }).press("Enter");
  const diff = await region(page, "Changes").boundingBox();
  assert.ok(diff.width > 0.9 * page.viewportSize().width, "with no recipe, the diff takes the width");

  await button(page, "Discard").click();
  await state(page, "discard");
  await page.keyboard.press("Enter");
  await page.getByRole("dialog").waitFor({ state: "hidden" });
  await sees(page, "Awaiting approval");
  await confirm(page, "Discard", "Discard job");
  await sees(page, "This job was discarded");
  await choose(page, "Audit");
  await sees(region(page, "Audit trail"), "discard");
  await state(page, "discarded");

  await page.goto(`${facts.url}/jobs/0123456789abcdef`);
  await page.getByRole("alert").waitFor();
  await state(page, "no-such-job");

  await button(page, "Log out").click();
  await sees(page, "anteroom login");
  await state(page, "logged-out");
});
