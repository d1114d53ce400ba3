// The editor in a frame of another site, in a browser where an admin is logged in too.

import assert from "node:assert/strict";
import { join } from "node:path";

import { code, openFile, preview } from "./editor.js";
import { app, buildsPass, button, confirm, facts, inChromium, rest, sees } from "./harness.js";

const APP = "src/App.tsx";

const asAdmin = (method, route, body) => rest(facts.adminToken, method, route, body);

async function link(more) {
  const body = { endUser: "user-1", name: "End user 1", project: "app", embedIn: facts.platform, ...more };
  return (await asAdmin("POST", "/login-links", body)).url;
}

async function embed(page, origin, src) {
  await page.goto(origin);
  await page.evaluate((src) => {
    addEventListener("message", ({ data }) => (document.title = data.type));
    const frame = Object.assign(document.createElement("iframe"), { src, width: 1320, height: 740 });
    document.body.append(frame);
  }, src);
  return page.frameLocator("iframe");
}

async function isBlocked(page, origin, src) {
  const refused = page.waitForEvent("console", (message) => message.text().includes("frame-ancestors"));
  await embed(page, origin, src);
  await refused;
  assert.deepEqual(
    page.frames().filter((frame) => frame.url().startsWith(facts.url)),
    [],
  );
}

async function picture(page, name) {
  if (process.env.SCREENSHOTS) await page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}.png`) });
}

await inChromium(
  async (page) => {
    await isBlocked(page, facts.stranger, await link());
    await isBlocked(page, facts.second, await link());
    await sees(await embed(page, facts.platform, `${facts.url}/`), "you are not logged in");

    let editor = await embed(page, facts.platform, await link());
    await editor.getByLabel("Describe the change").fill("Rename the list");
    await button(editor, "Start a job").click();
    await sees(preview(editor), "Today");
    const [job] = (await asAdmin("GET", "/jobs")).items;
    const { content } = await asAdmin("GET", `/jobs/${job.id}/files/${APP}`);
    async function retitle(title) {
      await code(editor, APP).press("Control+a");
      await page.keyboard.insertText(content.replace("<h1>Today", `<h1>${title}`));
      await sees(preview(editor), title);
    }
    await openFile(editor, APP);
    await retitle("Built");
    const connected = page.waitForEvent("console", (message) => message.text().includes("[vite] connected"));
    await editor.getByLabel("Hot reload").click();
    await connected;
    // The socket opens before the modules have loaded, and an update that comes between is lost.
    await sees(preview(editor), "Built");
    await retitle("Framed");
    await picture(page, "embedded-editor");

    // The platform's own script has the frame's cookie sent for it, and can still neither read nor write.
    const attempts = await page.evaluate(async (route) => {
      await fetch(`${route}/discard`, { method: "POST", mode: "no-cors", credentials: "include" }).catch(
        () => {},
      );
      return fetch(route, { credentials: "include" }).then(
        () => "read",
        () => "refused",
      );
    }, `${facts.url}/api/v1/jobs/${job.id}`);
    assert.equal(attempts, "refused");
    assert.notEqual((await asAdmin("GET", `/jobs/${job.id}`)).stage, "discarded");

    // From here on the frame has no storage, as under a browser's strictest settings.
    await page.addInitScript(() =>
      Object.defineProperty(window, "localStorage", {
        get() {
          throw new DOMException("Access is denied for this document.", "SecurityError");
        },
      }),
    );
    editor = await embed(page, facts.platform, await link({ jobId: job.id }));
    await button(editor, "Submit for review").click();
    await buildsPass(editor);
    await sees(app(editor), "Framed");
    assert.equal(
      await button(editor, "Share")
        .or(editor.getByRole("radio", { name: "Audit" }))
        .count(),
      0,
    );
    await picture(page, "embedded-review");
    await editor.getByLabel("to confirm").fill("APPLY app");
    await button(editor, "Apply").click();
    await sees(editor, "Applied");

    await editor.getByRole("link", { name: "Releases and usage" }).click();
    await confirm(editor, "Publish a release", "Publish");
    await sees(editor, /^Active$/);
    await picture(page, "embedded-releases");

    await asAdmin("DELETE", "/owners/user-1");
    await editor.getByRole("link", { name: "Its jobs" }).click();
    await sees(editor, "Your login has ended");
    await page.waitForFunction(() => document.title === "anteroom.logged_out");
  },
  { expectedError: /frame-ancestors/ },
);
