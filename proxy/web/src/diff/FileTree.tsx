// The changed files by folder. Its filter narrows this list alone, and never the diff.

import { type ReactNode, useMemo, useState } from "react";

import type { DiffFile } from "../api/types";
import { count } from "../controls/format";
import { LazyRows } from "../controls/Lazy";
import { FileStatus, LineCounts, Path } from "./FileName";

type Row = { path: string; name: string; depth: number; file?: DiffFile };

type Props = { files: DiffFile[]; marks: (file: DiffFile) => ReactNode; go: (path: string) => void };

export function FileTree({ files, marks, go }: Props) {
  const [filter, setFilter] = useState("");
  const [folded, setFolded] = useState<string[]>([]);
  const tree = useMemo(
    () => rowsOf(files.filter(({ path }) => path.toLowerCase().includes(filter.toLowerCase()))),
    [files, filter],
  );
  const rows = filter
    ? tree
    : tree.filter(({ path }) => !folded.some((folder) => path !== folder && path.startsWith(folder)));
  const total = (side: "additions" | "deletions") => files.reduce((sum, file) => sum + file[side], 0);
  const fold = (path: string) =>
    setFolded(folded.includes(path) ? folded.filter((it) => it !== path) : [...folded, path]);

  return (
    <details className="card file-tree" open>
      <summary className="card-bar">
        <h2>{count(files.length, "changed file")}</h2>
        <LineCounts additions={total("additions")} deletions={total("deletions")} />
      </summary>
      {files.length > 5 && (
        <input
          type="search"
          aria-label="Filter files"
          placeholder="Filter files"
          aria-keyshortcuts="/"
          value={filter}
          onChange={(event) => setFilter(event.target.value)}
        />
      )}
      <nav aria-label="Changed files">
        {rows.length === 0 && <p className="no-lines muted">No file matches.</p>}
        <LazyRows
          items={rows}
          eagerRows={100}
          row={({ path, name, depth, file }) => (
            <button
              key={path}
              className={file ? undefined : "fold"}
              style={{ paddingLeft: 12 + 18 * Math.min(depth, 8) }}
              aria-expanded={file ? undefined : Boolean(filter) || !folded.includes(path)}
              onClick={() => (file ? go(path) : fold(path))}
            >
              {file && <FileStatus file={file} />}
              <span className="file-name">
                <Path path={name} />
              </span>
              {file && marks(file)}
              {file && <LineCounts {...file} />}
            </button>
          )}
        />
      </nav>
    </details>
  );
}

/** A folder that holds only one other shares its row. A folder's path ends in a slash. */
function rowsOf(files: DiffFile[], above = "", depth = 0): Row[] {
  const nextStep = (folder: string, { path }: DiffFile) => /^[^/]*\/?/.exec(path.slice(folder.length))![0];
  return [...Map.groupBy(files, (file) => nextStep(above, file))].flatMap(([name, inside]) => {
    if (!name.endsWith("/")) return { path: above + name, name, depth, file: inside[0] };
    for (;;) {
      const step = nextStep(above + name, inside[0]!);
      if (!step.endsWith("/") || !inside.every(({ path }) => path.startsWith(above + name + step))) break;
      name += step;
    }
    return [{ path: above + name, name, depth }, ...rowsOf(inside, above + name, depth + 1)];
  });
}
