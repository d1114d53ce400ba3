// Ten tabs on one stream, through the loss of the tab that holds it, of the daemon, and of the login.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";

import { asAuthor, button, choose, confirm, facts, inChromium, rest, sees, state } from "./harness.js";

await inChromium(async (page) => {
  const context = page.context();
  const streams = new Set();
  context.on("request", (request) => request.url().endsWith("/events") && streams.add(request));
  for (const end of ["requestfinished", "requestfailed"])
    context.on(end, (request) => streams.delete(request));

  const address = page.url();
  await page.goto("about:blank");
  streams.clear();
  const tabs = [];
  while (tabs.length < 10) {
    tabs.push(await context.newPage());
    await tabs.at(-1).goto(address);
    await choose(tabs.at(-1), "Conversation");
  }
  const allHear = async (body) => {
    await asAuthor(`/jobs/${facts.jobId}/comments`, { body });
    for (const tab of tabs) await sees(tab, body);
  };
  await allHear("To ten tabs");
  assert.equal(streams.size, 1);

  await tabs.shift().close();
  await allHear("After the first has closed");

  process.kill(facts.pid, "SIGKILL");
  for (const tab of tabs) await sees(tab, "Reconnecting");
  await state(tabs[0], "reconnecting");
  writeFileSync(facts.restartFile, "");
  for (const tab of tabs) await tab.getByText("Reconnecting").waitFor({ state: "hidden" });
  await allHear("After the restart");

  // This is what a browser does when the login's time is up.
  const [writer, other] = tabs;
  await writer.getByLabel("Your comment").fill("Half a thought");
  await context.clearCookies();
  // A refetch that is still on its way may find the login gone first, and take the button with it.
  await button(writer, "Comment").evaluateAll((buttons) => buttons.forEach((found) => found.click()));
  await sees(writer, "Your login has ended");
  await page.goto((await rest(facts.adminToken, "POST", "/login-links", {})).url);
  await choose(writer, "Conversation");
  assert.equal(await writer.getByLabel("Your comment").inputValue(), "Half a thought");

  await confirm(page, "Log out", "Discard and log out");
  for (const tab of [page, writer, other]) await sees(tab, "Your login has ended");
  assert.equal(await page.evaluate(() => localStorage.length), 0);
});
