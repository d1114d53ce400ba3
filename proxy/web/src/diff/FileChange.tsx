// One file's part of the diff. It fetches its own lines when the whole diff had no room for them.

import { skipToken, useQuery, type UseQueryOptions } from "@tanstack/react-query";
import { type KeyboardEvent, useEffect, useState } from "react";

import type { Refusal } from "../api/client";
import { fileDiffQuery, fileQuery, type Range } from "../api/queries";
import type { Comment, DiffFile } from "../api/types";
import { useLineNotes } from "../comments/useLineNotes";
import { Badge } from "../controls/Badge";
import { count, size } from "../controls/format";
import { useNear } from "../controls/Lazy";
import { RefusalNotice } from "../controls/Notice";
import { FileMarks, FileName, LineCounts } from "./FileName";
import { Images, isImage } from "./Images";
import { Lines } from "./Lines";

/** A request to bring a file into view. Each new object is a new request. */
export type Jump = { path: string };

export type FileProps = {
  file: DiffFile;
  /** Left out for a change that is in no snapshot, which must then bring its hunks. */
  range?: Range;
  split: boolean;
  eagerRows: number;
  /** The threads on its lines. Left out, it takes no comments. */
  threads?: Comment[];
  viewed?: { is: boolean; set: (viewed: boolean) => void };
  jump?: Jump;
};

export function FileChange({ file, range, split, eagerRows, threads, viewed, jump }: FileProps) {
  const [section, near] = useNear<HTMLDivElement>();
  const [opened, setOpened] = useState<boolean>();
  const open = opened ?? !viewed?.is;
  useEffect(() => {
    if (!jump) return;
    section.current!.scrollIntoView();
    section.current!.focus({ preventScroll: true });
  }, [jump, section]);

  const twoSided = file.status === "modified" || file.status === "renamed";
  const fetched = useIf(open && !file.hunks && !file.binary && range && fileDiffQuery(range, file.path));
  const hunks = file.hunks ?? fetched.data?.hunks;
  const { data: whole } = useIf(
    open && near && twoSided && Boolean(hunks?.length) && range && fileQuery(range, file.path, "new"),
  );
  const notes = useLineNotes(file, range, threads);
  const pictured = range && isImage(file);

  const toggleViewed = () => {
    viewed?.set(!viewed.is);
    setOpened(undefined);
    // A long file that folds would leave the reader somewhere below it.
    requestAnimationFrame(() => section.current?.scrollIntoView({ block: "nearest" }));
  };
  return (
    <div
      ref={section}
      className="card file"
      role="group"
      aria-label={file.path}
      tabIndex={-1}
      data-path={file.path}
      data-key-scope
      onKeyDown={moveByLine}
    >
      <div className="card-bar">
        <button className="fold" aria-expanded={open} onClick={() => setOpened(!open)}>
          <FileName file={file} />
        </button>
        <FileMarks file={file} />
        {!open && threads && threads.length > 0 && (
          <Badge tone="neutral">{count(threads.length, "thread")}</Badge>
        )}
        <LineCounts {...file} />
        {viewed && (
          <label className="check">
            <input type="checkbox" aria-keyshortcuts="v" checked={viewed.is} onChange={toggleViewed} />
            Viewed
          </label>
        )}
      </div>
      {open && (
        <>
          <RefusalNotice refusal={fetched.error} />
          {pictured && near && <Images range={range} file={file} />}
          {hunks?.length ? (
            <Lines
              path={file.path}
              hunks={hunks}
              content={whole?.encoding === "utf8" ? whole.content : undefined}
              split={split && twoSided}
              near={near}
              eagerRows={Math.max(eagerRows, 1)}
              notes={notes}
            />
          ) : fetched.isLoading ? (
            <div style={{ height: `${file.additions + file.deletions + 1}lh` }} className="lines" aria-busy />
          ) : (
            !fetched.error && !(pictured && file.binary) && <p className="no-lines muted">{describe(file)}</p>
          )}
        </>
      )}
    </div>
  );
}

function useIf<T>(query: UseQueryOptions<T, Refusal, T, unknown[]> | false | undefined) {
  return useQuery<T, Refusal, T, unknown[]>(query || { queryKey: ["nothing"], queryFn: skipToken });
}

/** Thousands of lines must not be thousands of tab stops, so the arrow keys walk them. */
function moveByLine(event: KeyboardEvent<HTMLElement>) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const focused = event.target as HTMLElement;
  if (!step || !focused.matches(".file, .fold, .number")) return;
  const numbers = [...event.currentTarget.querySelectorAll<HTMLElement>("button.number")];
  const next = numbers[numbers.indexOf(focused) + step];
  if (!next) return;
  event.preventDefault();
  next.focus();
}

function describe({ binary, status, oldSizeBytes, sizeBytes }: DiffFile) {
  if (binary) {
    const sizes = [oldSizeBytes, sizeBytes].filter((bytes) => typeof bytes === "number");
    return `Binary file ${status}: ${sizes.map(size).join(" → ")}. Its content is not shown.`;
  }
  return status === "added" || status === "deleted" ? `Empty file ${status}.` : "The content is unchanged.";
}
