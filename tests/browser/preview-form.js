// A server's form, guarded by an antiforgery cookie, in the review page's frame and in a tab of its own.

import assert from "node:assert/strict";

import { app, asAuthor, button, facts, inChromium, sees } from "./harness.js";

const hearSocket = () =>
  new Promise((resolve, onerror) =>
    Object.assign(new WebSocket(`${location.origin.replace("http", "ws")}/socket`), {
      onmessage: ({ data }) => resolve(data),
      onerror,
    }),
  );

async function use(scope) {
  await button(scope, "Send").click();
  await sees(scope, "The form was accepted");
  assert.equal(await scope.locator("body").evaluate(hearSocket), "hi");
}

// A proxy in front has a certificate that the test made, so the login takes a context that accepts it.
const { loginUrl } = facts;
facts.loginUrl = "about:blank";

await inChromium(async (blank) => {
  const context = await blank.context().browser().newContext({ ignoreHTTPSErrors: true });
  const page = await context.newPage();
  await page.goto(loginUrl);
  await use(app(page));
  await page.getByText("Preview log").click();
  await sees(page.getByRole("log", { name: "Preview log" }), /^\d+$/);
  await page.goto((await asAuthor(`/jobs/${facts.jobId}/preview`)).url);
  await use(page);

  const ours = (await context.cookies()).filter(({ name }) => name.includes("anteroom"));
  const bound = ours.every(({ name, secure }) => secure && name.startsWith("__Host-"));
  assert.equal(bound, loginUrl.startsWith("https:"), JSON.stringify(ours.map(({ name }) => name)));
});
