// Syntax colours and changed words. This module, and each language, loads after the first lines are on the screen.

import { LanguageDescription } from "@codemirror/language";
import { languages } from "@codemirror/language-data";
import { classHighlighter, highlightTree } from "@lezer/highlight";
import { diffWordsWithSpace } from "diff";

import type { DiffLine } from "../api/types";
import { bodyOf } from "./rows";

const MOST_CHARACTERS = 1_000_000;
const SLICE_MS = 10;
const MOST_EDITS = 60;

export type Span = { from: number; to: number; className: string };
export type Highlighter = (line: DiffLine, counterpart?: DiffLine) => Span[];

export async function highlighterFor(
  path: string,
  lines: DiffLine[],
  signal: AbortSignal,
): Promise<Highlighter> {
  const language = LanguageDescription.matchFilename(languages, path.split("/").at(-1)!);
  const [before, after] = await Promise.all([
    lines.some((line) => line.kind === "deleted")
      ? parse(
          language,
          lines.filter((line) => line.oldLine),
          signal,
        )
      : null,
    parse(
      language,
      lines.filter((line) => line.newLine),
      signal,
    ),
  ]);
  return (line, counterpart) => [
    ...((line.kind === "deleted" ? before : after)?.(line) ?? []),
    ...(counterpart ? changedWords(line, counterpart) : []),
  ];
}

/** In slices, so that no file can hold the page up. */
async function parse(language: LanguageDescription | null, lines: DiffLine[], signal: AbortSignal) {
  const starts = new Map<DiffLine, number>();
  let text = "";
  for (const line of lines) {
    starts.set(line, text.length);
    text += `${bodyOf(line)}\n`;
  }
  if (!language || text.length > MOST_CHARACTERS) return null;

  const parsing = (await language.load()).language.parser.startParse(text);
  let tree = null;
  for (let pause = performance.now() + SLICE_MS; !(tree = parsing.advance());) {
    if (performance.now() < pause) continue;
    await new Promise((resume) => setTimeout(resume));
    signal.throwIfAborted();
    pause = performance.now() + SLICE_MS;
  }
  return (line: DiffLine) => {
    const [spans, start] = [[] as Span[], starts.get(line)];
    if (start === undefined) return spans;
    const add = (from: number, to: number, className: string) =>
      spans.push({ from: from - start, to: to - start, className });
    highlightTree(tree, classHighlighter, add, start, start + bodyOf(line).length);
    return spans;
  };
}

/** None if the lines have so little in common that marks would cover them. */
function changedWords(line: DiffLine, counterpart: DiffLine) {
  const [old, now] = line.kind === "deleted" ? [line, counterpart] : [counterpart, line];
  const parts = diffWordsWithSpace(bodyOf(old), bodyOf(now), { maxEditLength: MOST_EDITS }) ?? [];
  const spans: Span[] = [];
  let [at, common] = [0, 0];
  for (const { value, added, removed } of parts) {
    if (line === old ? added : removed) continue;
    if (added || removed) spans.push({ from: at, to: at + value.length, className: "word" });
    else common += value.trim().length;
    at += value.length;
  }
  return common * 3 >= Math.min(old.text.trim().length, now.text.trim().length) ? spans : [];
}
