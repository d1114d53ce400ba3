// An admin's way through the project page, and the login of a reviewer whom they invite.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";

import { button, choose, confirm, facts, inChromium, region, rest, sees, state } from "./harness.js";

await inChromium(async (page) => {
  const form = (name) => page.getByRole("form", { name });
  const secretOf = (name) => form(name).locator(".command code").textContent();
  await page.getByRole("navigation", { name: "Projects" }).getByRole("link", { name: "app" }).click();

  await page.getByLabel("Config, as TOML").fill('[policy]\nhiden = ["notes/"]\n');
  await sees(page.getByRole("alert"), "hiden");
  await state(page, "config");
  await page.getByLabel("Config, as TOML").fill('[policy]\nhidden = ["notes/"]\n');
  await sees(page, "Valid, not saved yet");
  assert.deepEqual((await rest(facts.adminToken, "GET", "/projects/app")).config.policy.hidden, []);
  await button(page, "Save").click();
  await sees(page, /^Saved$/);

  await choose(page, "Hidden files");
  for (const path of [".env", "notes"]) await sees(region(page, "Hidden files"), path);
  await confirm(page, "Purge the mirror", "Purge");
  await sees(page, "A new mirror has begun");
  await state(page, "hidden-files");

  await choose(page, "Webhooks");
  await page.getByLabel("Address").fill(facts.hookUrl);
  await button(page, "Add").click();
  assert.match(await secretOf("New webhook"), /^\S{32,}$/);
  await state(page, "webhooks");
  await confirm(page, "Remove", "Remove webhook");
  await sees(page, "No webhooks yet");

  await choose(page, "Access");
  await page.getByLabel("Holder's name").fill("nightly agent");
  await page.getByLabel("Expires").selectOption("In 7 days");
  await button(page, "Create").click();
  const token = await secretOf("New token");
  assert.equal((await rest(token, "GET", "/caller")).name, "nightly agent");
  const row = page.getByRole("listitem").filter({ hasText: "nightly agent" });
  await sees(row, "in 7 days");
  await page.getByLabel("Reviewer's name").fill("guest reviewer");
  await button(page, "Make the link").click();
  const link = await secretOf("Login link");
  await state(page, "access");
  await confirm(row, "Revoke", "Revoke token");
  await row.waitFor({ state: "hidden" });
  await assert.rejects(rest(token, "GET", "/caller"), /unauthenticated/);

  await choose(page, "Audit");
  await page.reload();
  await sees(region(page, "Audit trail"), "Configure project");
  await state(page, "project-audit");
  await page.getByLabel("Search the audit trail").fill("purge");
  const [download] = await Promise.all([
    page.waitForEvent("download"),
    button(page, "Export 1 event").click(),
  ]);
  assert.equal(JSON.parse(readFileSync(await download.path(), "utf8")).action, "purge_project");

  await page.goto(link);
  await sees(page.getByRole("banner"), "guest reviewer");
  await page.goto(`${facts.url}/projects/app`);
  await sees(page, "Only an admin");
});
