// The pane of what there is to read: the files, the conversation, the timeline and the audit trail.

import { useQuery } from "@tanstack/react-query";
import { useState } from "react";

import { auditQuery, commentsQuery, diffQuery, grantsQuery, snapshotsQuery } from "../api/queries";
import type { Job, Project } from "../api/types";
import { AuditTrail } from "../audit/AuditTrail";
import { Conversation } from "../comments/Conversation";
import { Choice } from "../controls/Choice";
import { Loaded } from "../controls/Loaded";
import type { Jump } from "../diff/FileChange";
import { Grants } from "../grants/Grants";
import { useAtLeast } from "../shell/role";
import { Changes } from "./Changes";
import { Commits } from "./Commits";
import { LeftOutFiles } from "./LeftOutFiles";
import { Packages } from "./Packages";
import { Timeline } from "./Timeline";

type Props = { job: Job; project: Project; snapshotId: string; show: (snapshotId: string) => void };

export function Reading({ job, project, snapshotId, show }: Props) {
  const [tab, setTab] = useState("files");
  const [jump, setJump] = useState<Jump>();
  const [comparison, setComparison] = useState<{ snapshotId: string; since?: string }>();
  const files = useQuery(diffQuery({ jobId: job.id, snapshotId })).data?.files;
  const comments = useQuery(commentsQuery(job.id, snapshotId));
  const timeline = useQuery(snapshotsQuery(job.id));
  const audit = useQuery({ ...auditQuery(job.id), enabled: tab === "audit" });
  const grants = useQuery(grantsQuery(job.id)).data ?? [];
  const isReviewer = useAtLeast("reviewer");
  const pending = grants.filter((grant) => grant.status === "pending");

  const compare = (shown: string, since?: string) => {
    show(shown);
    setComparison({ snapshotId: shown, since });
    setJump(undefined);
    setTab("files");
  };
  const go = (path: string) => {
    compare(snapshotId);
    setJump({ path });
  };
  const option = (value: string, name: string, shortcut: string, amount?: number) => ({
    value,
    shortcut,
    label: (
      <>
        {name}
        {amount ? <span className="tally">{amount.toLocaleString("en")}</span> : null}
      </>
    ),
  });
  const tabs = [
    option("files", "Files", "1", files?.length),
    option("conversation", "Conversation", "2", comments.data?.filter((thread) => !thread.resolved).length),
    option("timeline", "Timeline", "3", timeline.data?.length),
    ...(isReviewer ? [option("audit", "Audit", "4")] : []),
  ];

  return (
    <div className="reading">
      <Choice label="Section" look="tabs" options={tabs} value={tab} choose={setTab} />
      {/* It stays mounted, to keep the reader's place and whatever they have opened. */}
      <div className="pane" hidden={tab !== "files"}>
        <Grants grants={pending} show={show} />
        {snapshotId === job.snapshotId && <Packages packages={job.packages} />}
        {snapshotId === job.snapshotId && <LeftOutFiles scaffold={job.scaffold} />}
        <Changes
          key={snapshotId}
          job={job}
          snapshotId={snapshotId}
          since={comparison?.snapshotId === snapshotId ? comparison.since : undefined}
          compare={(since) => compare(snapshotId, since)}
          timeline={timeline.data ?? []}
          threads={comments.data ?? []}
          jump={jump}
          setJump={setJump}
        />
        {project.config.landing?.keep_snapshots && <Commits jobId={job.id} snapshotId={snapshotId} />}
      </div>
      {tab !== "files" && (
        <div className="pane narrow" key={tab}>
          {tab === "conversation" && (
            <>
              <Grants grants={grants.filter((grant) => !pending.includes(grant))} show={show} />
              <Loaded query={comments}>
                {(threads) => <Conversation jobId={job.id} threads={threads} files={files ?? []} go={go} />}
              </Loaded>
            </>
          )}
          {tab === "timeline" && (
            <Loaded query={timeline}>
              {(snapshots) => (
                <Timeline job={job} snapshots={snapshots} shown={snapshotId} compare={compare} />
              )}
            </Loaded>
          )}
          {tab === "audit" && (
            <Loaded query={audit}>{(events) => <AuditTrail name={job.id} events={events} />}</Loaded>
          )}
        </div>
      )}
    </div>
  );
}
