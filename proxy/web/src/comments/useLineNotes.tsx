// Puts a file's threads, and the boxes for new ones, under their lines.

import { useRef, useState } from "react";

import type { Range } from "../api/queries";
import type { Comment, DiffFile, Side } from "../api/types";
import type { Notes } from "../diff/Lines";
import { Composer } from "./Composer";
import { Thread } from "./Thread";

export function useLineNotes(file: DiffFile, range?: Range, threads?: Comment[]): Notes | undefined {
  const [writing, setWriting] = useState<string[]>([]);
  const opener = useRef<HTMLElement>(null);
  if (!range || !threads) return;
  const { jobId, snapshotId, since } = range;
  // An anchor's old side is the base, which a comparison with an earlier snapshot does not show.
  const sides: Side[] = since ? ["new"] : ["old", "new"];
  const byLine = Map.groupBy(threads, ({ position }) => `${position!.side} ${position!.line}`);

  const at = (side: Side, line: number) => {
    const key = `${side} ${line}`;
    if (!sides.includes(side) || !(byLine.has(key) || writing.includes(key))) return;
    const path = (side === "old" && file.oldPath) || file.path;
    const close = () => {
      setWriting((keys) => keys.filter((other) => other !== key));
      opener.current?.focus();
    };
    return (
      <div className={`line-notes ${side}`}>
        {byLine.get(key)?.map((thread) => (
          <Thread key={thread.id} thread={thread} />
        ))}
        {writing.includes(key) && (
          <Composer
            jobId={jobId}
            label={`Your comment on line ${line}`}
            verb="Comment"
            path={`/jobs/${jobId}/comments`}
            fields={{ path, side, line, snapshotId }}
            close={close}
          />
        )}
      </div>
    );
  };
  const add = (side: Side, line: number) => {
    opener.current = document.activeElement as HTMLElement;
    setWriting([...writing, `${side} ${line}`]);
  };
  return { sides, at, add };
}

/** The threads that stand on a file's lines. */
export const threadsOn = (file: DiffFile, threads: Comment[]) =>
  threads.filter(
    ({ position }) => position && position.path === ((position.side === "old" && file.oldPath) || file.path),
  );
