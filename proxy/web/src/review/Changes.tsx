// A snapshot's diff with the reviewer's tools: what to compare, the tree, and the marks of what they have read.

import { useQuery } from "@tanstack/react-query";

import { diffQuery } from "../api/queries";
import type { Comment, DiffFile, Job, Snapshot } from "../api/types";
import { threadsOn } from "../comments/useLineNotes";
import { Choice } from "../controls/Choice";
import { count, shortId } from "../controls/format";
import { Loaded } from "../controls/Loaded";
import { Notice } from "../controls/Notice";
import type { Jump } from "../diff/FileChange";
import { FileMarks } from "../diff/FileName";
import { Files, useSplit } from "../diff/Files";
import { FileTree } from "../diff/FileTree";
import { useLastLooked, useViewed } from "./progress";

const STYLES = [
  { value: "unified", label: "Unified", shortcut: "u" },
  { value: "split", label: "Split", shortcut: "s" },
];

type Props = {
  job: Job;
  snapshotId: string;
  since?: string;
  compare: (since?: string) => void;
  timeline: Snapshot[];
  threads: Comment[];
  jump?: Jump;
  setJump: (jump: Jump) => void;
};

export function Changes({ job, snapshotId, since, compare, timeline, threads, jump, setJump }: Props) {
  const range = { jobId: job.id, snapshotId, since };
  const diff = useQuery(diffQuery(range));
  const whole = useQuery(diffQuery({ jobId: job.id, snapshotId })).data?.files;
  const [split, setSplit] = useSplit();
  const viewed = useViewed(job.id, whole);
  const lastLooked = useLastLooked(job, snapshotId);
  const earlier = timeline
    .slice(
      0,
      Math.max(
        timeline.findIndex((it) => it.snapshotId === snapshotId),
        0,
      ),
    )
    .map((it) => it.snapshotId);

  const step = (by: number) => {
    const files = diff.data?.files ?? [];
    const current = document.activeElement?.closest<HTMLElement>(".file")?.dataset.path ?? jump?.path;
    const next = files[files.findIndex((file) => file.path === current) + by];
    if (next) setJump({ path: next.path });
  };
  const marks = (file: DiffFile) => {
    const open = threadsOn(file, threads).filter((thread) => !thread.resolved).length;
    return (
      <>
        <FileMarks file={file} />
        {open > 0 && (
          <span className="tally" role="img" aria-label={count(open, "open thread")}>
            {open}
          </span>
        )}
        {viewed.of(file.path)?.is && (
          <span className="tick" role="img" aria-label="viewed">
            ✓
          </span>
        )}
      </>
    );
  };

  return (
    <section className="changes" aria-label="Changes">
      <div className="toolbar">
        <select
          aria-label="Compare"
          value={since ?? ""}
          onChange={(event) => compare(event.target.value || undefined)}
        >
          <option value="">The whole change</option>
          {earlier
            .map((id, at) => (
              <option key={id} value={id}>
                {id === lastLooked ? "Since I last looked" : `Since snapshot ${at + 1}`} ({shortId(id)})
              </option>
            ))
            .reverse()}
        </select>
        {!since && lastLooked && earlier.includes(lastLooked) && (
          <button className="quiet" onClick={() => compare(lastLooked)}>
            Since I last looked
          </button>
        )}
        <span className="muted push-right">
          {whole && whole.length > 0 && `${viewed.count} of ${whole.length.toLocaleString("en")} viewed`}
        </span>
        <span>
          <button
            className="quiet"
            aria-label="Previous file"
            title="Previous file (k)"
            aria-keyshortcuts="k"
            onClick={() => step(-1)}
          >
            ↑
          </button>
          <button
            className="quiet"
            aria-label="Next file"
            title="Next file (j)"
            aria-keyshortcuts="j"
            onClick={() => step(1)}
          >
            ↓
          </button>
        </span>
        <Choice
          label="Diff style"
          options={STYLES}
          value={split ? "split" : "unified"}
          choose={(style) => setSplit(style === "split")}
        />
      </div>
      {since && (
        <Notice
          tone="busy"
          title={`Only what changed since ${shortId(since)}`}
          action={<button onClick={() => compare()}>Show the whole change</button>}
        >
          <p>What a refresh brought in is left out. An approval always covers the whole change.</p>
        </Notice>
      )}
      <Loaded query={diff}>
        {({ files }) =>
          files.length === 0 ? (
            <p className="card blank">
              {since ? "The author has changed nothing since then." : "This snapshot changes nothing yet."}
            </p>
          ) : (
            <div className="tree-and-files" key={since}>
              <FileTree files={files} marks={marks} go={(path) => setJump({ path })} />
              <Files
                files={files}
                range={range}
                jump={jump}
                reading={(file) => ({ threads: threadsOn(file, threads), viewed: viewed.of(file.path) })}
              />
            </div>
          )
        }
      </Loaded>
    </section>
  );
}
