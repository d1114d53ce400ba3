// A file's hunks as numbered lines, unified or split, with marks for what the eye would miss.

import { Fragment, type ReactNode, useEffect, useMemo, useState } from "react";

import type { DiffLine, Hunk, Side } from "../api/types";
import { count } from "../controls/format";
import { LazyRows } from "../controls/Lazy";
import { LongLine } from "../controls/LongLine";
import { Notice } from "../controls/Notice";
import { hasUnseen } from "../controls/Text";
import { Code } from "./Code";
import type { Highlighter } from "./highlight";
import { bodyOf, endingOf, type Gap, type Pair, rowsOf, sideBySide, wholeFile } from "./rows";

const SIGNS = { context: "", added: "+", deleted: "−" };
const TAGS = { context: "span", added: "ins", deleted: "del" } as const;
const NUMBERS = { old: "oldLine", new: "newLine" } as const;
const STEP_LINES = 20;

/** What stands under lines, and how a reader adds to it. */
export type Notes = {
  sides: Side[];
  at: (side: Side, line: number) => ReactNode;
  add: (side: Side, line: number) => void;
};

type Props = {
  path: string;
  hunks: Hunk[];
  /** The new side's whole text, from which unchanged lines come. */
  content?: string;
  split: boolean;
  /** Whether the file has come near enough to be worth highlighting. */
  near: boolean;
  eagerRows: number;
  notes?: Notes;
};

export function Lines({ path, hunks, content, split, near, eagerRows, notes }: Props) {
  const facts = useMemo(() => factsOf(hunks), [hunks]);
  const whole = useMemo(() => (content === undefined ? null : wholeFile(hunks, content)), [hunks, content]);
  const lines = whole ?? facts.lines;
  const highlight = useHighlighter(path, lines, near);
  const [opened, setOpened] = useState<[number, number][]>([]);

  const noteAt = (side: Side, line?: DiffLine) =>
    line?.[NUMBERS[side]] && notes?.at(side, line[NUMBERS[side]]!);
  const rows = rowsOf(
    hunks,
    lines,
    (line) =>
      opened.some(([from, to]) => from <= line.newLine! && line.newLine! <= to) ||
      Boolean(noteAt("old", line) ?? noteAt("new", line)),
  );

  const number = (side: Side, line: DiffLine, takesNote: boolean) => {
    const at = line[NUMBERS[side]];
    if (!at || !takesNote || !notes?.sides.includes(side)) return <span className="number">{at}</span>;
    const label = `Comment on ${side === "old" ? "old " : ""}line ${at}`;
    return (
      <button className="number" tabIndex={-1} aria-label={label} onClick={() => notes.add(side, at)}>
        {at}
      </button>
    );
  };
  const cell = (line: DiffLine | undefined, sides: Side[]) => {
    if (!line) return <div className="line absent" />;
    const [Tag, ending] = [TAGS[line.kind], endingOf(line)];
    const marked = line.kind !== "context" && (facts.mixedEndings || !ending);
    return (
      <div className={`line ${line.kind}`}>
        {sides.map((side) => (
          <Fragment key={side}>{number(side, line, side === "new" || line.kind === "deleted")}</Fragment>
        ))}
        <span className="sign">{SIGNS[line.kind]}</span>
        <Tag className="code">
          <Code line={line} counterpart={facts.counterparts.get(line)} highlight={highlight} />
          {marked && <mark className="ending">{ending ?? "no newline at end"}</mark>}
        </Tag>
      </div>
    );
  };
  const show = (row: DiffLine | Gap | Pair) => {
    if (row.kind === "gap") {
      return (
        <GapRow
          key={`gap ${row.from}`}
          gap={row}
          open={whole ? (from, to) => setOpened([...opened, [from, to]]) : undefined}
        />
      );
    }
    const [old, now] = row.kind === "pair" ? [row.old, row.new] : [row, row];
    return (
      <Fragment key={`${old?.oldLine} ${now?.newLine}`}>
        {row.kind === "pair" ? (
          <div className="pair">
            {cell(old, ["old"])}
            {cell(now, ["new"])}
          </div>
        ) : (
          cell(row, ["old", "new"])
        )}
        {noteAt("old", old)}
        {noteAt("new", now)}
      </Fragment>
    );
  };

  return (
    <>
      {facts.addsUnseen && (
        <Notice tone="warning" title="Added lines hold invisible or direction-changing characters" />
      )}
      <div className="lines">
        <LazyRows<DiffLine | Gap | Pair>
          items={split ? sideBySide(rows) : rows}
          eagerRows={eagerRows}
          row={show}
        />
      </div>
    </>
  );
}

function factsOf(hunks: Hunk[]) {
  const lines = hunks.flatMap((hunk) => hunk.lines);
  const endings = new Set(lines.map(endingOf));
  const counterparts = new Map<DiffLine, DiffLine>();
  for (const pair of sideBySide(lines) as Pair[]) {
    if (pair.old && pair.new && pair.old !== pair.new)
      counterparts.set(pair.old, pair.new).set(pair.new, pair.old);
  }
  return {
    lines,
    counterparts,
    // Where every line ends alike, marks would only be noise.
    mixedEndings: endings.has("CRLF") && endings.has("LF"),
    addsUnseen: lines.some((line) => line.kind === "added" && hasUnseen(bodyOf(line))),
  };
}

function useHighlighter(path: string, lines: DiffLine[], wanted: boolean) {
  const [highlight, setHighlight] = useState<Highlighter>();
  useEffect(() => {
    if (!wanted) return;
    const work = new AbortController();
    import("./highlight")
      .then(({ highlighterFor }) => highlighterFor(path, lines, work.signal))
      // Without colours the diff is still whole.
      .then(
        (made) => work.signal.aborted || setHighlight(() => made),
        () => {},
      );
    return () => work.abort();
  }, [path, lines, wanted]);
  return highlight;
}

function GapRow({
  gap: { from, to, header },
  open,
}: {
  gap: Gap;
  open?: (from: number, to: number) => void;
}) {
  const length = to - from + 1;
  const words = count(length, "unchanged line");
  const button = (label: string, first: number, last: number) => (
    <button
      className="quiet"
      onClick={({ currentTarget }) => {
        // The button is about to go, and the keyboard's place with it.
        currentTarget.closest<HTMLElement>(".file")?.focus({ preventScroll: true });
        open?.(first, last);
      }}
    >
      {label}
    </button>
  );
  const stepwise = open && length > 2 * STEP_LINES;
  return (
    <div className="gap">
      {open ? button(`Show ${words}`, from, to) : <span>{words}</span>}
      {stepwise && from > 1 && button(`First ${STEP_LINES}`, from, from + STEP_LINES - 1)}
      {stepwise && header && button(`Last ${STEP_LINES}`, to - STEP_LINES + 1, to)}
      <span className="clipped">
        <LongLine>{header.replace(/^@@.*?@@ ?/, "")}</LongLine>
      </span>
    </div>
  );
}
