// The files of a change, one under another.

import "./diff.css";

import type { DiffFile } from "../api/types";
import { Lazy, LazyRows } from "../controls/Lazy";
import { useStored } from "../controls/stored";
import { FileChange, type FileProps } from "./FileChange";

/** An ordinary change is rendered whole, so that the browser's own search finds all of it. */
const EAGER_ROWS = 1500;
const EAGER_FILES = 30;
const HEADING_ROWS = 3;

type Props = Pick<FileProps, "range" | "jump"> & {
  files: DiffFile[];
  reading?: (file: DiffFile) => Pick<FileProps, "threads" | "viewed">;
};

export const useSplit = () => useStored<boolean>("split");

export function Files({ files, range, jump, reading }: Props) {
  const [split = false] = useSplit();
  const wanted = files.findIndex((file) => file.path === jump?.path);
  const rowsLeft = [EAGER_ROWS];
  for (const file of files.slice(0, EAGER_FILES - 1)) rowsLeft.push(rowsLeft.at(-1)! - estimateRows(file));
  return (
    <div className="files">
      <LazyRows
        items={files}
        eagerRows={1}
        wanted={wanted}
        rowsOf={estimateRows}
        row={(file, at) => {
          const eagerRows = rowsLeft[at] ?? 0;
          return (
            <Lazy key={file.path} rows={estimateRows(file)} eager={eagerRows > 0 || at === wanted}>
              {() => (
                <FileChange
                  file={file}
                  range={range}
                  split={split}
                  eagerRows={eagerRows}
                  jump={at === wanted ? jump : undefined}
                  {...reading?.(file)}
                />
              )}
            </Lazy>
          );
        }}
      />
    </div>
  );
}

const estimateRows = ({ hunks, additions, deletions }: DiffFile) =>
  HEADING_ROWS + (hunks?.reduce((sum, hunk) => sum + 1 + hunk.lines.length, 0) ?? additions + deletions);
