// Text that an author wrote. Characters that are invisible, or that reorder others, show as their code points.

import { Fragment } from "react";

const UNSEEN = String.raw`[[\p{Cc}\p{Cf}\p{Z}\p{Default_Ignorable_Code_Point}\u2800\ufffd]--[\t\n \u3000]]`;
const ANY_UNSEEN = new RegExp(UNSEEN, "v");
// An emoji's own joiners and selectors hide nothing, so emoji are matched first and left whole.
const EMOJI_OR_UNSEEN = new RegExp(String.raw`(\p{RGI_Emoji})|(${UNSEEN})\2*`, "gv");

export function Text({ children: text }: { children: string }) {
  if (!ANY_UNSEEN.test(text)) return text;
  const runs = unseenRuns(text);
  const ends = [0, ...runs.map((run) => run.index + run[0].length)];
  return (
    <>
      {runs.map((run, at) => (
        <Fragment key={run.index}>
          {text.slice(ends[at], run.index)}
          <mark className="unseen" title="An invisible or direction-changing character">
            {codePoints(run[0])}
          </mark>
        </Fragment>
      ))}
      {text.slice(ends.at(-1))}
    </>
  );
}

/** Several lines of an author's prose, whose line endings do not matter. */
export function Prose({ children: text }: { children: string }) {
  return (
    <div className="prose">
      <Text>{text.replaceAll("\r\n", "\n")}</Text>
    </div>
  );
}

export const hasUnseen = (text: string) => ANY_UNSEEN.test(text) && unseenRuns(text).length > 0;

const unseenRuns = (text: string) => [...text.matchAll(EMOJI_OR_UNSEEN)].filter(([, emoji]) => !emoji);

function codePoints(run: string) {
  const name = `U+${run.codePointAt(0)!.toString(16).toUpperCase().padStart(4, "0")}`;
  const times = [...run].length;
  return times > 1 ? `${name}×${times}` : name;
}
