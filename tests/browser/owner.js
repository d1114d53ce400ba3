// An admin makes an owner and sets a quota; the owner runs into it, and reads why.

import assert from "node:assert/strict";

import { button, choose, confirm, facts, inChromium, region, sees, state } from "./harness.js";

await inChromium(async (page) => {
  await page.goto(`${facts.url}/projects/app`);
  await choose(page, "Owner");
  await sees(page, "This project has no owner");
  await page.getByLabel("End user's id").fill("user-1");
  await page.getByLabel("Name (optional)").fill("End user 1");
  await button(page, "Make the link").click();
  const link = await page.getByText("/login?code=").textContent();
  await page.getByLabel("Disk, in bytes").fill("1024");
  await page.getByRole("spinbutton", { name: "Builds" }).fill("500");
  await button(page, "Save").click();
  await sees(region(page, "Usage"), "0 of 500");
  await state(page, "project-owner");

  const owner = await (await page.context().browser().newContext()).newPage();
  await owner.goto(link);
  await owner.getByLabel("Describe the change").fill("Anything");
  await button(owner, "Start a job").click();
  await sees(owner.getByRole("alert"), "quota of disk is used up");
  await owner.getByRole("link", { name: "Releases and usage" }).click();
  await sees(owner.getByRole("group", { name: "Disk" }), "Used up");
  assert.doesNotMatch(await owner.locator("body").innerText(), /git clone|Config|Target/);
  await state(owner, "owner-usage");

  await confirm(page, "Remove the owner", "Remove");
  await sees(page, "This project has no owner");
});
