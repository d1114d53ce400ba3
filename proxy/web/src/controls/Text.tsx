// Text that an author wrote. Characters that are invisible, or that reorder others, show as their code points.

import { Fragment } from "react";

const UNSEEN = String.raw`[[\p{Cc}\p{Cf}\p{Z}\p{Default_Ignorable_Code_Point}\u2800\ufffd]--[\t\n \u3000]]`;
const ANY_UNSEEN = new RegExp(UNSEEN, "v");
// An emoji's own joiners and selectors hide nothing, so emoji are matched first and left whole.
const EMOJI_OR_UNSEEN = new RegExp(String.raw`(\p{RGI_Emoji})|(${UNSEEN})\2*`, "gv");
// ASCII alone, and no `user@` before the host, so that an address cannot pass for another.
const ADDRESS = /\b(https?:\/\/[\w.:-]*\w(?![\w.:-]*[@\w])(?:\/(?:[\w.~:/?#@!$&*+,;=%-]*[\w/=])?)?)/;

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

/** Several lines of an author's prose, whose line endings do not matter. A link shows its whole address. */
export function Prose({ children: text }: { children: string }) {
  const pieces = text.replaceAll("\r\n", "\n").split(ADDRESS);
  return (
    <div className="prose">
      {pieces.map((piece, at) =>
        at % 2 ? (
          <OutsideLink key={at} href={piece}>
            {piece}
          </OutsideLink>
        ) : (
          <Text key={at}>{piece}</Text>
        ),
      )}
    </div>
  );
}

/** Anything but an http(s) address stays text. */
export function OutsideLink({ href, children }: { href: string; children: string }) {
  if (!/^https?:\/\//.test(href)) return children;
  return (
    <a href={href} target="_blank" rel="noreferrer">
      {children}
    </a>
  );
}

export const hasUnseen = (text: string) => ANY_UNSEEN.test(text) && unseenRuns(text).length > 0;

const unseenRuns = (text: string) => [...text.matchAll(EMOJI_OR_UNSEEN)].filter(([, emoji]) => !emoji);

function codePoints(run: string) {
  const name = `U+${run.codePointAt(0)!.toString(16).toUpperCase().padStart(4, "0")}`;
  const times = [...run].length;
  return times > 1 ? `${name}×${times}` : name;
}
