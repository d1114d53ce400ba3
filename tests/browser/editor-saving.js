// Typed text becomes patches, whatever gets in its way.

import assert from "node:assert/strict";

import { code, contentOf, openEditor, openFile, saved, tree, typeAt } from "./editor.js";
import { asAuthor, button, confirm, edit, facts, inChromium, region, rest, sees, state } from "./harness.js";

const job = `/jobs/${facts.jobId}`;
const LIST = "notes/list.txt";
const patch = (operation) => asAuthor(`${job}/patches`, { summary: "Meanwhile", operations: [operation] });

await inChromium(async (page) => {
  const pane = region(page, "Open file");
  /** Lands `operation` between the page's reading of the file and its save. */
  const overtake = (operation) =>
    page.route("**/patches", (route) => patch(operation).then(() => route.continue()), { times: 1 });
  await page.clock.install();
  await openEditor(page);

  await openFile(page, "notes/windows.txt");
  await page.clock.pauseAt(Date.now() + 60_000);
  await page.keyboard.press("Control+End");
  await page.keyboard.type("maté\n");
  await page.clock.resume();
  await saved(page);
  assert.equal(
    (await rest(facts.authorToken, "GET", `${job}/snapshots`)).items.length,
    2,
    "five keys, one patch",
  );
  await openFile(page, "notes/mixed.txt");
  await typeAt(page, "notes/mixed.txt", "Home", "new\n");
  await saved(page);

  await openFile(page, LIST);
  await patch(edit(LIST, "three", "3"));
  await sees(code(page, LIST), "3");
  await overtake(edit(LIST, "five", "5"));
  await typeAt(page, LIST, "Home", "my ");
  await saved(page);
  assert.equal(await contentOf(LIST), "my one\ntwo\n3\nfour\n5\n");

  await overtake(edit(LIST, "my one", "their one"));
  await page.keyboard.insertText("own ");
  await sees(pane, "were changed meanwhile");
  await page.reload();
  await sees(pane, "were changed meanwhile");
  await sees(code(page, LIST), "my own one");
  await state(page, "editor-clash");
  assert.match(await contentOf(LIST), /^their one\ntwo/);
  await button(pane, "Keep both").click();
  await saved(page);
  assert.equal(await contentOf(LIST), "my own one\ntheir one\ntwo\n3\nfour\n5\n");

  await overtake(edit(LIST, "my own one\ntheir one", "1"));
  await typeAt(page, LIST, "Home", "still ");
  await button(pane, "Keep theirs").click();
  await saved(page);
  await code(page, LIST).press("Control+z");
  await button(pane, "Keep mine").click();
  await saved(page);
  assert.match(await contentOf(LIST), /^still my own one\ntheir one\ntwo/);

  await overtake({ op: "delete_file", path: LIST });
  await typeAt(page, LIST, "End", "six\n");
  await button(pane, "Create it again").click();
  await saved(page);
  assert.match(await contentOf(LIST), /5\nsix\n$/);

  await page.route("**/patches", (route) => route.abort());
  await typeAt(page, LIST, "End", "seven\n");
  await page.reload();
  await sees(pane, "The daemon did not answer");
  await page.unroute("**/patches");
  await saved(page);
  assert.match(await contentOf(LIST), /six\nseven\n$/);

  await openFile(page, "Makefile");
  await typeAt(page, "Makefile", "End", "clean:\n");
  await sees(pane.getByRole("alert"), /grant/);
  await button(pane, "Close").click();
  await sees(tree(page), "Not saved");
  await button(page, "Submit for review").click();
  await sees(page, "Not submitted");
  await button(page, "Open it").click();
  await sees(code(page, "Makefile"), "clean:");
  await state(page, "editor-refused");
  await button(pane, "Discard my edit").click();
  await saved(page);
  await typeAt(page, "Makefile", "End", "test:\n");
  await button(pane, "Ask for a grant").click();
  await page.getByLabel("Why it is needed").fill("To run the tests");
  await button(page, "Ask").click();
  await button(page, "Allow").click();
  await sees(page, "Granted");
  await page.goBack();
  await saved(page);

  await openFile(page, LIST);
  await typeAt(page, LIST, "End", "eight\n");
  await button(page, "Submit for review").click();
  await page.getByRole("link", { name: "Open in the editor" }).click();
  assert.match(await contentOf(LIST), /eight\n$/);
  await openFile(page, LIST);
  await page.keyboard.type("x");
  await sees(pane, "Read only");
  await button(page, "Withdraw it and edit").click();
  await saved(page);
  assert.match(await contentOf(LIST), /^still my own/);

  await page.route("**/patches", (route) => route.abort());
  await typeAt(page, LIST, "End", "nine\n");
  await confirm(page, "Log out", "Discard and log out");
  await sees(page, "Your login has ended");
  const tab = await page.context().newPage();
  await tab.goto((await rest(facts.adminToken, "POST", "/login-links", {})).url);
  await saved(page);
  assert.doesNotMatch(await code(page, LIST).textContent(), /nine/);
});
