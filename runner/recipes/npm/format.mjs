// Writes files back as their owner keeps them, so that a reviewer's diff shows the packages and nothing else.
import { parse } from "./client.mjs";

const TOKEN = /"(?:[^"\\]|\\.)*"|[{}[\]]/g;

/** `text` with the line ends, byte order mark and last newline of `original`. */
export function likeOriginal(text, original) {
  const [mark] = /^\uFEFF?/.exec(original);
  const body = text.replace(/^\uFEFF/, "").trimEnd() + (original.endsWith("\n") ? "\n" : "");
  return mark + body.replace(/\r?\n/g, original.includes("\r\n") ? "\r\n" : "\n");
}

/** A manifest's text with those of its top-level objects that differ replaced or added, and no other byte changed. */
export function withSections(text, sections) {
  const indent = /^[ \t]+(?=")/m.exec(text)?.[0] ?? "";
  const newline = indent && (text.includes("\r\n") ? "\r\n" : "\n") + indent;
  for (const [name, section] of Object.entries(sections)) {
    const manifest = parse(text);
    if (JSON.stringify(section) === JSON.stringify(manifest[name])) continue;
    const value = JSON.stringify(section, null, indent).replaceAll("\n", newline);
    const last = text.slice(0, text.lastIndexOf("}")).trimEnd().length;
    const [start, end] = manifest[name] ? span(text, name) : [last, last];
    const key = `${Object.keys(manifest).length > 0 ? "," : ""}${newline}"${name}": `;
    text = text.slice(0, start) + (manifest[name] ? "" : key) + value + text.slice(end);
  }
  return text;
}

function span(text, name) {
  let [depth, previous, start] = [0];
  for (const { 0: token, index } of text.matchAll(TOKEN)) {
    if (depth === 1 && token === "{" && previous === `"${name}"`) start = index;
    if ("{[".includes(token)) depth++;
    if ("}]".includes(token) && --depth === 1 && start) return [start, index + 1];
    previous = token;
  }
}
