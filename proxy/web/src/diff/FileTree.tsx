// The changed files by folder. Its filter narrows this list alone, and never the diff.

import type { ReactNode } from "react";

import type { DiffFile } from "../api/types";
import { count } from "../controls/format";
import { FileStatus, LineCounts } from "./FileName";
import { Tree } from "./Tree";

type Props = { files: DiffFile[]; marks: (file: DiffFile) => ReactNode; go: (path: string) => void };

export function FileTree({ files, marks, go }: Props) {
  const total = (side: "additions" | "deletions") => files.reduce((sum, file) => sum + file[side], 0);
  return (
    <details className="card file-tree" open>
      <summary className="card-bar">
        <h2>{count(files.length, "changed file")}</h2>
        <LineCounts additions={total("additions")} deletions={total("deletions")} />
      </summary>
      <Tree
        label="Changed files"
        files={files}
        before={(file) => <FileStatus file={file} />}
        after={(file) => (
          <>
            {marks(file)}
            <LineCounts {...file} />
          </>
        )}
        go={go}
      />
    </details>
  );
}
