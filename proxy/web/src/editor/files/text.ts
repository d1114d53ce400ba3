// A file's text as it is edited: with LF alone and no byte order mark. Both come back when it is saved.

import { diffArrays } from "diff";
import { diff3Merge } from "node-diff3";

const BOM = "\ufeff";
const ENDING = /\r\n?|\n/g;

const [YOURS, THEIRS, END] = ["<<<<<<< yours", "======= theirs", ">>>>>>> end"];
const LINES = String.raw`((?:(?!${YOURS}\n)[^\n]*\n)*?)`;
const CLASH = new RegExp(String.raw`^${YOURS}\n${LINES}${THEIRS}\n${LINES}${END}\n`, "gm");
export const MARKER = new RegExp(`^(${YOURS}|${THEIRS}|${END})$`, "m");

export const plain = (content: string) => content.replace(/^\ufeff/, "").replace(ENDING, "\n");

/** `text` in the form of `original`. Where that mixes line endings, each line that stays keeps its own. */
export function inFormOf(original: string, text: string) {
  const endings = original.match(ENDING) ?? [];
  const [usual = "\n"] = endings;
  const bom = original.startsWith(BOM) ? BOM : "";
  if (endings.every((ending) => ending === usual)) return bom + text.replaceAll("\n", usual);

  let at = 0;
  const kept = diffArrays(plain(original).split("\n"), text.split("\n")).flatMap(
    ({ value, added, removed }) => {
      if (added) return value.map(() => usual);
      at += value.length;
      return removed ? [] : value.map((_, line) => endings[at - value.length + line] ?? usual);
    },
  );
  let line = 0;
  return bom + text.replaceAll("\n", () => kept[line++]!);
}

/** Both sides' changes to `base`. Where they touch the same lines, both versions stand between markers. */
export function merge(base: string, yours: string, theirs: string) {
  if (yours === base) return theirs;
  return diff3Merge(yours.split("\n"), base.split("\n"), theirs.split("\n"))
    .flatMap(({ ok, conflict }) =>
      conflict ? [YOURS, ...conflict.a, THEIRS, ...conflict.b, END] : (ok ?? []),
    )
    .join("\n");
}

/** A file may have such lines of its own. */
export const hasClash = ({ base, text }: { base: string; text: string }) =>
  MARKER.test(text) && !MARKER.test(base);

export const KEEP = { mine: "$1", theirs: "$2", both: "$1$2" };

export const settle = (text: string, keep: keyof typeof KEEP) =>
  `${text}\n`.replace(CLASH, KEEP[keep]).slice(0, -1);
