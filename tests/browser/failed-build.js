// A head that does not build: its error, the older preview labelled as such, and the override.

import { app, apply, build, button, inChromium, region, sees, state } from "./harness.js";

await inChromium(async (page) => {
  await sees(region(page, "Preview").getByRole("alert"), /src\/App\.tsx:\d+/);
  await sees(region(page, "Preview"), "Older snapshot");
  await sees(app(page), "Last good");
  await sees(build(page, "Checks"), "Failed");
  await sees(build(page, "Checks"), "Passes on the base");
  await state(page, "failed-build");

  await apply(page, "APPLY app");
  await sees(region(page, "Decision").getByRole("alert"), "ended as failed");
  await button(page, "Override").click();
  await page.getByLabel("Reason to land").fill("The next job mends it");
  await state(page, "override");
  await button(page, "Apply anyway").click();
  await sees(page, "Landed on main");
});
