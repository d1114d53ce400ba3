// With no worker, builds wait: Apply asks for a reason, and a build can be cancelled and queued again.

import { apply, build, button, inChromium, region, sees, state } from "./harness.js";

await inChromium(async (page) => {
  const preview = build(page, "Preview build");
  await sees(region(page, "Preview"), "waiting for a worker");
  await preview.locator("summary").click();
  await sees(preview, "Waiting for output");
  await state(page, "waiting-build");

  await apply(page, "APPLY app");
  await sees(page.getByRole("alert"), "still queued");
  await page.getByLabel("Reason to land").waitFor();

  await button(preview, "Cancel").click();
  await sees(preview, "Cancelled");
  await sees(preview, "The build wrote nothing");
  await button(preview, "Rebuild").click();
  await sees(preview, "Queued");
});
