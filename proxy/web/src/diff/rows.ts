// Turns a file's hunks into the rows of its diff: lines, and gaps where unchanged ones are left out.

import type { DiffLine, Hunk } from "../api/types";

/** Unchanged lines `from` to `to` of the new side. */
export type Gap = { kind: "gap"; from: number; to: number; header: string };
export type Pair = { kind: "pair"; old?: DiffLine; new?: DiffLine };

/** Every line of both sides, given the new side's text. Null if the hunks are not of that text. */
export function wholeFile(hunks: Hunk[], content: string) {
  const texts = content.match(/[^\n]*\n|[^\n]+/g) ?? [];
  const lines: DiffLine[] = [];
  let [oldLine, newLine] = [1, 1];
  const fillTo = (end: number) => {
    for (; newLine < end; oldLine++, newLine++)
      lines.push({ kind: "context", oldLine, newLine, text: texts[newLine - 1] ?? "" });
  };
  for (const hunk of hunks) {
    fillTo(firstNewLine(hunk));
    for (const line of hunk.lines) {
      if (line.newLine && texts[newLine++ - 1] !== line.text) return null;
      if (line.oldLine && oldLine++ !== line.oldLine) return null;
      lines.push(line);
    }
  }
  fillTo(texts.length + 1);
  return lines;
}

/** A line of a hunk is always a row. Any other is one if `lines` has it and `isOpen` says so. */
export function rowsOf(hunks: Hunk[], lines: DiffLine[], isOpen: (line: DiffLine) => boolean) {
  const inHunk = new Set(hunks.flatMap((hunk) => hunk.lines));
  const starts = new Map(hunks.map((hunk) => [hunk.lines[0], hunk]));
  const rows: (DiffLine | Gap)[] = [];
  let next = 1;
  const skipTo = (end: number, header = "") => {
    if (end > next) rows.push({ kind: "gap", from: next, to: end - 1, header });
    next = Math.max(next, end);
  };
  for (const line of lines) {
    if (!inHunk.has(line) && !isOpen(line)) continue;
    const hunk = starts.get(line);
    skipTo(hunk ? firstNewLine(hunk) : (line.newLine ?? next), hunk?.header.trimEnd());
    if (line.newLine) next++;
    rows.push(line);
  }
  skipTo((lines.at(-1)?.newLine ?? 0) + 1);
  return rows;
}

/** Each deleted line beside the added one that stands in its place. */
export function sideBySide(rows: (DiffLine | Gap)[]) {
  const paired: (Pair | Gap)[] = [];
  let unpaired = 0;
  for (const row of rows) {
    if (row.kind === "deleted") paired.push({ kind: "pair", old: row });
    else if (row.kind === "added")
      paired[unpaired] = { ...(paired[unpaired++] as Pair), kind: "pair", new: row };
    else unpaired = paired.push(row.kind === "gap" ? row : { kind: "pair", old: row, new: row });
  }
  return paired;
}

export const endingOf = ({ text }: DiffLine) =>
  text.endsWith("\r\n") ? "CRLF" : text.endsWith("\n") ? "LF" : null;

export const bodyOf = ({ text }: DiffLine) => text.replace(/\r?\n$/, "");

/** A header names the line before an empty range. */
function firstNewLine({ header }: Hunk) {
  const [, start, length] = /\+(\d+)(?:,(\d+))?/.exec(header)!;
  return Number(start) + (length === "0" ? 1 : 0);
}
