// A snapshot's whole diff: the list of files, then each file's lines.

import "./diff.css";

import { useQuery } from "@tanstack/react-query";
import { memo } from "react";

import { diffQuery } from "../api/queries";
import type { DiffFile } from "../api/types";
import { count } from "../controls/format";
import { Lazy, LazyRows } from "../controls/Lazy";
import { RefusalNotice } from "../controls/Notice";
import { FileChange } from "./FileChange";
import { FileName, LineCounts } from "./FileName";

/** An ordinary change is rendered whole, so that the browser's own search finds all of it. */
const EAGER_ROWS = 1500;

export const Changes = memo(function Changes({ jobId, snapshotId }: { jobId: string; snapshotId: string }) {
  const { data: diff, error } = useQuery(diffQuery(jobId, snapshotId));
  if (error) return <RefusalNotice refusal={error} />;
  if (!diff) return <p className="card blank">Loading the diff…</p>;
  if (diff.files.length === 0) return <p className="card blank">This snapshot changes nothing yet.</p>;

  const sections = [];
  let rowsLeft = EAGER_ROWS;
  for (const [at, file] of diff.files.entries()) {
    const rows = estimateRows(file);
    sections.push(
      <Lazy key={at} id={anchor(at)} rows={rows} eager={rowsLeft > 0}>
        <FileChange jobId={jobId} snapshotId={snapshotId} file={file} eagerRows={rowsLeft} />
      </Lazy>,
    );
    rowsLeft -= rows;
  }
  return (
    <section className="changes" aria-label="Changes">
      <FileList files={diff.files} />
      {sections}
    </section>
  );
});

function FileList({ files }: { files: DiffFile[] }) {
  const total = (side: "additions" | "deletions") => files.reduce((sum, file) => sum + file[side], 0);
  return (
    <details className="card" open>
      <summary className="card-bar">
        <h2>{count(files.length, "changed file")}</h2>
        <LineCounts additions={total("additions")} deletions={total("deletions")} />
      </summary>
      <nav className="file-list" aria-label="Changed files">
        <LazyRows
          items={files}
          eagerRows={200}
          row={(file, at) => (
            <a key={at} href={`#${anchor(at)}`}>
              <FileName file={file} />
              <LineCounts {...file} />
            </a>
          )}
        />
      </nav>
    </details>
  );
}

const anchor = (index: number) => `file-${index + 1}`;

const estimateRows = ({ hunks, additions, deletions }: DiffFile) =>
  2 + (hunks?.reduce((sum, hunk) => sum + 1 + hunk.lines.length, 0) ?? additions + deletions);
