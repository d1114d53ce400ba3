// The job's files and its timeline: a column where there is room, and a drawer on a phone.

import { useQuery } from "@tanstack/react-query";
import { useMemo, useRef, useState } from "react";

import { filesQuery, snapshotsQuery } from "../../api/queries";
import type { Job, Project } from "../../api/types";
import { Badge } from "../../controls/Badge";
import { Choice } from "../../controls/Choice";
import { Loaded } from "../../controls/Loaded";
import { Tree } from "../../diff/Tree";
import { Timeline } from "../../review/Timeline";
import { AddFiles } from "./AddFiles";
import type { Buffers } from "./buffers";

export const SIDEBAR = "sidebar";

const TABS = [
  { value: "files", label: "Files" },
  { value: "timeline", label: "Timeline" },
];
const MOST_UNFOLDED = 60;

type Props = {
  job: Job;
  project: Project;
  buffers: Buffers;
  current?: string | null;
  locked: boolean;
  open: (path: string) => void;
};

export function Sidebar({ open, ...props }: Props) {
  const [tab, setTab] = useState("files");
  const drawer = useRef<HTMLElement>(null);
  const openFile = (path: string) => {
    drawer.current!.hidePopover();
    open(path);
  };
  return (
    <section
      id={SIDEBAR}
      ref={drawer}
      popover="auto"
      className="card sidebar"
      aria-label="Files and timeline"
    >
      <header className="card-bar">
        <Choice label="Show" look="tabs" options={TABS} value={tab} choose={setTab} />
        <button className="quiet drawer-only push-right" popoverTarget={SIDEBAR}>
          Close
        </button>
      </header>
      {tab === "files" ? <Files {...props} open={openFile} /> : <Snapshots job={props.job} />}
    </section>
  );
}

function Files({ job, project, buffers, current, locked, open }: Props) {
  const listed = useQuery(filesQuery(job));
  // Text for a file that has gone must stay within reach.
  const stuck = buffers
    .unsaved()
    .filter((path) => buffers.isStuck(path))
    .join("\0");
  const files = useMemo(() => {
    const paths = new Set([
      ...(listed.data ?? []).map(({ path }) => path),
      ...(stuck ? stuck.split("\0") : []),
    ]);
    return [...paths]
      .map((path) => ({ path, order: foldersFirst(path) }))
      .sort((a, b) => (a.order < b.order ? -1 : 1));
  }, [listed.data, stuck]);
  return (
    <Loaded query={listed}>
      {(entries) => (
        <div className="file-tree">
          <Tree
            label="Files"
            files={files}
            current={current}
            startsFolded={files.length > MOST_UNFOLDED}
            after={({ path }) => buffers.isStuck(path) && <Badge tone="bad">Not saved</Badge>}
            go={open}
          />
          {!locked && <AddFiles job={job} project={project} files={entries} current={current} open={open} />}
        </div>
      )}
    </Loaded>
  );
}

const foldersFirst = (path: string) =>
  path.toLowerCase().replace(/[^/]+(\/?)/g, (step, slash) => (slash ? "0" : "1") + step);

function Snapshots({ job }: { job: Job }) {
  const timeline = useQuery(snapshotsQuery(job.id));
  return (
    <div className="snapshots" tabIndex={0}>
      <Loaded query={timeline}>{(snapshots) => <Timeline job={job} snapshots={snapshots} />}</Loaded>
    </div>
  );
}
