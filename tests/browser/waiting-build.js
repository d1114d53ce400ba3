// With no worker, builds wait: a build can be cancelled and queued again, and an approval can wait for it.

import { apply, build, button, inChromium, region, sees, state } from "./harness.js";

await inChromium(async (page) => {
  const preview = build(page, "Preview build");
  await sees(region(page, "Preview"), "waiting for a worker");
  await preview.locator("summary").click();
  await sees(preview, "Waiting for output");
  await state(page, "waiting-build");

  await apply(page, "APPLY app");
  await sees(page.getByRole("alert"), "still queued");
  await button(page, "Override").waitFor();

  await button(preview, "Cancel").click();
  await sees(preview, "Cancelled");
  await sees(preview, "The build wrote nothing");
  await button(preview, "Rebuild").click();
  await sees(preview, "Queued");

  await button(page, "Refresh and apply").click();
  await sees(page, "It lands in its turn");
  await state(page, "approved-and-waiting");
});
