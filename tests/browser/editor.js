// The editor's parts, as its scripts name them.

import { button, facts, region, rest, sees } from "./harness.js";

export const openEditor = (page) => page.goto(`${facts.url}/editor/agent?job=${facts.jobId}`);

export const preview = (page) => region(page, "Preview").frameLocator("iframe");

export const tree = (page) => page.getByRole("navigation", { name: "Files" });

export const code = (page, path) => page.getByRole("textbox", { name: path, exact: true });

export const saved = (page) => sees(region(page, "Open file"), /^Saved$/);

export const contentOf = async (path) =>
  (await rest(facts.authorToken, "GET", `/jobs/${facts.jobId}/files/${path}`)).content;

export async function openFile(page, path) {
  await button(tree(page), path.split("/").at(-1)).click();
  await code(page, path).waitFor();
}

/** Types at the file's `Home` or `End`. */
export async function typeAt(page, path, where, text) {
  await code(page, path).press(`Control+${where}`);
  await page.keyboard.insertText(text);
}
