// From a review link, through the provider, to a landing; then out, and in again by the page's own button.

import assert from "node:assert/strict";

import { apply, button, facts, inChromium, sees, state } from "./harness.js";

await inChromium(async (page) => {
  const signIn = () => page.getByRole("link", { name: "Sign in with Example ID" }).click();
  await state(page, "sign-in");
  await signIn();
  await button(page, "Deny").click();
  await sees(page, "did not sign you in: access_denied");

  await signIn();
  await page.getByLabel("User").fill("reviewer");
  await button(page, "Continue").click();
  await sees(page, "reviewer@example.com");
  assert.equal(page.url(), facts.loginUrl);
  await sees(page, "Covers the whole change");
  await apply(page, "APPLY app");
  await sees(page, "Applied");

  await button(page, "Log out").click();
  await sees(page, "Sign in with");
  await state(page, "signed-out");
  await signIn();
  await sees(page, "Applied");
});
