// One file's part of the diff. It fetches its own lines when the whole diff had no room for them.

import { useQuery } from "@tanstack/react-query";

import { fileDiffQuery } from "../api/queries";
import type { DiffFile } from "../api/types";
import { size } from "../controls/format";
import { RefusalNotice } from "../controls/Notice";
import { FileName, LineCounts } from "./FileName";
import { Lines } from "./Lines";

type Props = { jobId: string; snapshotId: string; file: DiffFile; eagerRows: number };

export function FileChange({ jobId, snapshotId, file, eagerRows }: Props) {
  const enabled = !file.hunks && !file.binary;
  const fetched = useQuery({ ...fileDiffQuery(jobId, snapshotId, file.path), enabled });
  const hunks = file.hunks ?? fetched.data?.hunks;
  return (
    <details className="card file" open>
      <summary className="card-bar">
        <FileName file={file} />
        <LineCounts {...file} />
      </summary>
      <RefusalNotice refusal={fetched.error} />
      {enabled && fetched.isPending && (
        <div style={{ height: `${file.additions + file.deletions + 1}lh` }} className="lines" aria-busy />
      )}
      {hunks?.length ? (
        <Lines hunks={hunks} eagerRows={Math.max(eagerRows, 1)} />
      ) : (
        (!enabled || fetched.isSuccess) && <p className="no-lines muted">{describe(file)}</p>
      )}
    </details>
  );
}

function describe({ binary, status, oldSizeBytes, sizeBytes }: DiffFile) {
  if (binary) {
    const sizes = [oldSizeBytes, sizeBytes].filter((bytes) => typeof bytes === "number");
    return `Binary file ${status}: ${sizes.map(size).join(" → ")}. Its content is not shown.`;
  }
  return status === "added" || status === "deleted" ? `Empty file ${status}.` : "The content is unchanged.";
}
