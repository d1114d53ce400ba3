// A changed file in one line, for the list and for the heading of its diff.

import type { DiffFile } from "../api/types";
import { Badge } from "../controls/Badge";
import { Text } from "../controls/Text";

export function FileName({ file }: { file: DiffFile }) {
  return (
    <>
      <FileStatus file={file} />
      <span className="file-name">
        {file.oldPath && (
          <>
            <Path path={file.oldPath} /> →{" "}
          </>
        )}
        <Path path={file.path} />
      </span>
    </>
  );
}

export function FileStatus({ file: { status } }: { file: DiffFile }) {
  return (
    <span className={`file-status ${status}`} role="img" aria-label={status} title={status}>
      {status.charAt(0).toUpperCase()}
    </span>
  );
}

/** What is special about a change, and shows in none of its lines. */
export function FileMarks({ file }: { file: DiffFile }) {
  return (
    <>
      {file.origin?.by === "grant" && <Badge tone="warning">Granted</Badge>}
      {file.origin?.by === "platform" && <Badge tone="busy">Written by Anteroom</Badge>}
      {file.mode && (
        <Badge tone="warning">
          Mode {file.oldMode && `${file.oldMode} → `}
          {file.mode}
        </Badge>
      )}
    </>
  );
}

export function Path({ path }: { path: string }) {
  return (
    <bdi dir="ltr">
      <Text>{path}</Text>
    </bdi>
  );
}

type Counts = Pick<DiffFile, "additions" | "deletions"> & { binary?: boolean };

export function LineCounts({ additions, deletions, binary }: Counts) {
  return (
    <span className="line-counts push-right">
      {binary && <span className="muted">binary</span>}
      {additions > 0 && <span className="plus">+{additions.toLocaleString("en")}</span>}
      {deletions > 0 && <span className="minus">−{deletions.toLocaleString("en")}</span>}
    </span>
  );
}
