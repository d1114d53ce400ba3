// A changed file in one line, for the list and for the heading of its diff.

import type { DiffFile } from "../api/types";
import { Text } from "../controls/Text";

export function FileName({ file }: { file: DiffFile }) {
  return (
    <>
      <span className={`file-status ${file.status}`} role="img" aria-label={file.status} title={file.status}>
        {file.status.charAt(0).toUpperCase()}
      </span>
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

function Path({ path }: { path: string }) {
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
