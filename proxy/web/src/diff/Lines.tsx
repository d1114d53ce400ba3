// A file's hunks as numbered lines, with marks for what the eye would miss.

import { memo } from "react";

import type { DiffLine, Hunk } from "../api/types";
import { LazyRows } from "../controls/Lazy";
import { LongLine } from "../controls/LongLine";
import { Notice } from "../controls/Notice";
import { hasUnseen } from "../controls/Text";

const SIGNS = { context: "", added: "+", deleted: "−" };
const TAGS = { context: "span", added: "ins", deleted: "del" } as const;

export const Lines = memo(function Lines({ hunks, eagerRows }: { hunks: Hunk[]; eagerRows: number }) {
  const lines = hunks.flatMap((hunk) => hunk.lines);
  const endings = new Set(lines.map(endingOf));
  // Where every line ends alike, marks would only be noise.
  const mixedEndings = endings.has("CRLF") && endings.has("LF");
  const addsUnseen = lines.some((line) => line.kind === "added" && hasUnseen(bodyOf(line)));

  return (
    <>
      {addsUnseen && (
        <Notice tone="warning" title="Added lines hold invisible or direction-changing characters" />
      )}
      <div className="lines">
        <LazyRows
          items={hunks.flatMap((hunk) => [hunk.header, ...hunk.lines])}
          eagerRows={eagerRows}
          row={(row, at) =>
            typeof row === "string" ? (
              <div key={at} className="hunk-header">
                <LongLine>{row.trimEnd()}</LongLine>
              </div>
            ) : (
              <Line key={at} line={row} mixedEndings={mixedEndings} />
            )
          }
        />
      </div>
    </>
  );
});

function Line({ line, mixedEndings }: { line: DiffLine; mixedEndings: boolean }) {
  const Tag = TAGS[line.kind];
  const ending = endingOf(line);
  const marked = line.kind !== "context" && (mixedEndings || !ending);
  return (
    <div className={`line ${line.kind}`}>
      <span className="number">{line.oldLine}</span>
      <span className="number">{line.newLine}</span>
      <span className="sign">{SIGNS[line.kind]}</span>
      <Tag className="code">
        <LongLine>{bodyOf(line)}</LongLine>
        {marked && <mark className="ending">{ending ?? "no newline at end"}</mark>}
      </Tag>
    </div>
  );
}

const endingOf = ({ text }: DiffLine) => (text.endsWith("\r\n") ? "CRLF" : text.endsWith("\n") ? "LF" : null);

const bodyOf = ({ text }: DiffLine) => text.replace(/\r?\n$/, "");
