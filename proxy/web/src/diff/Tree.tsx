// Files by folder, under a filter.

import { type ReactNode, useMemo, useState } from "react";

import { LazyRows } from "../controls/Lazy";
import { Path } from "./FileName";

type File = { path: string };
type Row<F> = { path: string; name: string; depth: number; file?: F };

type Props<F> = {
  label: string;
  files: F[];
  current?: string | null;
  startsFolded?: boolean;
  before?: (file: F) => ReactNode;
  after: (file: F) => ReactNode;
  go: (path: string) => void;
};

export function Tree<F extends File>({
  label,
  files,
  current,
  startsFolded = false,
  before,
  after,
  go,
}: Props<F>) {
  const [filter, setFilter] = useState("");
  const [chosen, choose] = useState<Record<string, boolean>>({});
  const tree = useMemo(
    () => rowsOf(files.filter(({ path }) => path.toLowerCase().includes(filter.toLowerCase()))),
    [files, filter],
  );
  const isFolded = (folder: string) =>
    !filter && (chosen[folder] ?? (startsFolded && !current?.startsWith(folder)));
  const rows: Row<F>[] = [];
  for (const row of tree) {
    const last = rows.at(-1);
    if (!last || last.file || !isFolded(last.path) || !row.path.startsWith(last.path)) rows.push(row);
  }

  return (
    <>
      {(files.length > 5 || filter) && (
        <input
          type="search"
          aria-label="Filter files"
          placeholder="Filter files"
          aria-keyshortcuts="/"
          value={filter}
          onChange={(event) => setFilter(event.target.value)}
        />
      )}
      <nav aria-label={label}>
        {rows.length === 0 && <p className="no-lines muted">No file matches.</p>}
        <LazyRows
          items={rows}
          eagerRows={100}
          row={({ path, name, depth, file }) => (
            <button
              key={path}
              className={file ? undefined : "fold"}
              style={{ paddingLeft: 12 + 18 * Math.min(depth, 8) }}
              aria-expanded={file ? undefined : !isFolded(path)}
              aria-current={path === current || undefined}
              onClick={() => (file ? go(path) : choose({ ...chosen, [path]: !isFolded(path) }))}
            >
              {file && before?.(file)}
              <span className="file-name">
                <Path path={name} />
              </span>
              {file && after(file)}
            </button>
          )}
        />
      </nav>
    </>
  );
}

/** A folder that holds only one other shares its row. A folder's path ends in a slash. */
function rowsOf<F extends File>(files: F[], above = "", depth = 0): Row<F>[] {
  const nextStep = (folder: string, { path }: F) => /^[^/]*\/?/.exec(path.slice(folder.length))![0];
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
