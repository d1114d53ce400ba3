// One line's text, in its colours. The text always comes from the line itself, so a highlighter cannot alter it.

import type { DiffLine } from "../api/types";
import { FIRST_CHARACTERS, LongLine } from "../controls/LongLine";
import { Text } from "../controls/Text";
import type { Highlighter } from "./highlight";
import { bodyOf } from "./rows";

type Props = { line: DiffLine; counterpart?: DiffLine; highlight?: Highlighter };

export function Code({ line, counterpart, highlight }: Props) {
  const text = bodyOf(line);
  if (!highlight || text.length > FIRST_CHARACTERS) return <LongLine>{text}</LongLine>;
  const spans = highlight(
    line,
    counterpart && counterpart.text.length <= FIRST_CHARACTERS ? counterpart : undefined,
  );
  const cuts = [...new Set([0, ...spans.flatMap(({ from, to }) => [from, to])])]
    .filter((cut) => cut < text.length && text.slice(0, cut).isWellFormed())
    .sort((one, other) => one - other);
  return cuts.map((cut, at) => {
    const classes = spans.filter(({ from, to }) => from <= cut && cut < to).map((span) => span.className);
    return (
      <span key={cut} className={classes.join(" ")}>
        <Text>{text.slice(cut, cuts[at + 1])}</Text>
      </span>
    );
  });
}
