// From a first message to a landed commit. The model's answers are in tests/e2e/editor.rs.

import assert from "node:assert/strict";
import { existsSync, writeFileSync } from "node:fs";
import { setTimeout } from "node:timers/promises";

import { openFile, preview } from "./editor.js";
import { apply, button, choose, facts, inChromium, region, sees, state } from "./harness.js";

await inChromium(
  async (page) => {
    const [chat, log] = [region(page, "Chat"), page.getByRole("log", { name: "Preview log" })];
    const message = page.getByLabel("Message to the agent");
    const say = async (text) => {
      await message.fill(text);
      await button(chat, "Send").click();
    };

    await page.getByRole("link", { name: "Open the editor" }).click();
    await page.getByLabel("Describe the change").fill("Show the opening hours");
    await button(page, "Start a job").click();
    await sees(chat, "read_file index.html");
    await sees(preview(page), "Fresh bread");
    await message.fill("Half a thought");
    await page.reload();
    await sees(chat, "read_file index.html");
    assert.equal(await message.inputValue(), "Half a thought");
    assert.ok(await button(page, "Submit for review").isDisabled());
    await state(page, "editor-working");
    writeFileSync(facts.reloadedFile, "");
    await sees(chat, "The hours now stand below the greeting.");
    await sees(preview(page), "Open Monday to Saturday.");

    await openFile(page, "js/app.js");
    await button(region(page, "Open file"), "Close").click();
    await sees(chat, "About js/app.js");
    await say("Light the oven");
    await sees(chat, "<b>It is lit.</b>");
    await sees(log, "<img src=x onerror=alert(1)> no oven");
    assert.equal(await page.locator(".editor").locator("img, b").count(), 0);
    await state(page, "editor-error");
    await button(log, "Fix this").click();
    await sees(preview(page), "The oven is warm.");
    await log.getByText("no oven").waitFor({ state: "detached" });

    await say("Think for ever");
    await sees(chat.getByRole("article").nth(3), "Asking");
    for (let tries = 0; tries < 1200 && !existsSync(facts.thinkingFile); tries++) await setTimeout(100);
    await button(chat, "Stop").click();
    await sees(chat, "Stopped");

    await button(page, "Submit for review").click();
    await choose(page, "Conversation");
    await page.getByLabel("Your comment on the whole job").fill("We open on Sundays too");
    await button(page, "Comment").click();
    await button(page, "Send comments to the agent").waitFor();
    await state(page, "editor-from-review");
    await button(page, "Send comments to the agent").click();
    await sees(chat, "Sunday is in.");
    await sees(preview(page), "Monday to Sunday");

    await button(page, "Submit for review").click();
    await apply(page, "APPLY app");
    await sees(page, "Landed on main");
    await page.goBack();
    await sees(page, "The preview ended when the job was applied.");
  },
  { expectedError: /no oven/ },
);
