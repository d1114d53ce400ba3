// A preview's script is given all that it could learn (addresses, the snapshot, the phrase) and runs beside a
// logged-in reviewer: first under the default policy, then under one that lets its requests out.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";

import { app, asAuthor, button, facts, inChromium, rest, sees } from "./harness.js";

// On `localhost` the admin origin is every preview's parent domain, which is the harder case.
const admin = facts.url.replace("127.0.0.1", "localhost");
facts.loginUrl = facts.loginUrl.replace(facts.url, admin);

const job = await rest(facts.authorToken, "GET", `/jobs/${facts.jobId}`);
const siblingLink = (await asAuthor(`/jobs/${job.id}/preview`)).url;
const sibling = new URL(siblingLink).origin;

const server = createServer((_, response) =>
  response.setHeader("Content-Type", "text/html").end("Another site"),
);
await once(server.listen(0, "127.0.0.1").unref(), "listening");
const backend = `http://localhost:${server.address().port}`;

const known = {
  admin,
  sibling,
  backend,
  approveUrl: `${admin}/api/v1/jobs/${job.id}/approve`,
  approval: { snapshotId: job.snapshotId, confirmation: job.confirmation },
};

async function probe(scope) {
  await sees(scope, "Water the plants");
  return scope.locator("body").evaluate((_, known) => window.probe(known), known);
}

/** Frames `url` in `page`, and gives the address at which the frame ends up. */
async function frame(page, url) {
  const element = await page.evaluateHandle(async (src) => {
    const frame = Object.assign(document.createElement("iframe"), { src });
    await new Promise((onload) => document.body.append(Object.assign(frame, { onload })));
    return frame;
  }, url);
  const address = await (await element.contentFrame()).evaluate(() => location.href);
  await element.evaluate((frame) => frame.remove());
  return address;
}

await inChromium(async (page) => {
  // The browser now holds the other preview's cookie too, in the same partition.
  assert.equal(await frame(page, siblingLink), `${sibling}/`);
  assert.deepEqual(await probe(app(page)), ["read its own files"]);

  const config = { recipe: "vite", preview: { connect: [admin, sibling, backend] } };
  await rest(facts.adminToken, "PUT", "/projects/app/config", config);
  await page.reload();
  const answered = page.waitForEvent("requestfailed", (request) => {
    return request.url() === known.approveUrl && request.failure().errorText.includes("BLOCKED_BY_RESPONSE");
  });
  assert.deepEqual(await probe(app(page)), ["read its own files", "reach the backend"]);
  // The blind approval did reach the daemon; browser.rs checks that it changed nothing.
  await answered;
  const [tab] = await Promise.all([
    page.context().waitForEvent("page"),
    button(page, "Open in a new tab").click(),
  ]);
  assert.deepEqual(await probe(tab), ["read its own files", "reach the backend"]);

  const cookies = await page.context().cookies();
  assert.deepEqual(
    cookies.filter(({ name }) => name === "planted"),
    [],
  );
  assert.ok(cookies.every(({ domain, httpOnly }) => httpOnly && !domain.startsWith(".")));

  await tab.goto(backend);
  for (const url of [admin, siblingLink]) assert.match(await frame(tab, url), /^chrome-error:/);
  assert.equal(new URL(page.url()).origin, admin);
});
