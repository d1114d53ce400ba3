// A grant, then each refusal of an approval with its next step, then a revert.

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";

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
} from "./harness.js";

const job = `/jobs/${facts.jobId}`;
const ask = (reason, path, content) =>
  asAuthor(`${job}/grants`, { reason, operations: [{ op: "create_file", path, content }] });

await inChromium(async (page) => {
  const grant = page.getByRole("group", { name: "Grant", exact: true });
  await ask("It should deploy itself.", ".github/workflows/deploy.yml", "on: push\n");
  await sees(grant.locator("ins"), "on: push");
  await page.getByLabel("Note for the author").fill("Not from a job");
  await button(grant, "Deny").click();
  await grant.waitFor({ state: "hidden" });

  await ask("The tests need one command.", "Makefile", "test:\n\tnode --test\n");
  await sees(grant.locator("ins"), "node --test");
  await state(page, "grant");
  await button(grant, "Allow").click();
  await sees(file(region(page, "Changes"), "Makefile"), "Granted");
  await choose(page, "Conversation");
  await sees(page, "Denied by reviewer: Not from a job");
  await choose(page, "Files");

  await asAuthor(`${job}/patches`, {
    summary: "Try a secret",
    operations: [edit("a.txt", "a", "for a moment")],
  });
  await asAuthor(`${job}/patches`, {
    summary: "Reword it",
    operations: [edit("a.txt", "for a moment", "b")],
  });
  await asAuthor(`${job}/request-approval`);
  await button(page, "Load the new snapshot").waitFor();
  await page.reload();
  await sees(page, "This change lands as 3 commits");
  await sees(region(page, "Commits").locator("ins"), "for a moment");
  await state(page, "commits");

  const local = `${facts.repo}/a.txt`;
  writeFileSync(local, "not committed\n");
  await apply(page, "APPLY app");
  await sees(page.getByRole("alert"), "a.txt");
  await state(page, "file-in-the-way");
  writeFileSync(local, "a\n");

  await rest(facts.adminToken, "POST", `/jobs/${facts.rivalId}/approve`, facts.rivalApproval);
  await sees(page, "has moved on");
  await button(page, "Try again").click();
  await button(page, "Refresh and apply").waitFor();
  await state(page, "target-moved");
  await button(page, "Refresh and apply").click();
  await sees(page, "Landed on main");
  assert.equal(readFileSync(local, "utf8"), "b\n");

  await confirm(page, "Revert", "Open the revert");
  await sees(page.getByRole("heading", { level: 1 }), "Revert");
  await sees(file(region(page, "Changes"), "a.txt").locator("del"), "b");
  await sees(grant.locator("del"), "node --test");
  await state(page, "revert");
});
