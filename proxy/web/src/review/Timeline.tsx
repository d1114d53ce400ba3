// A job's snapshots, newest first. Any can be read, and an open job can go back to one.

import { keyOfJob, useAction } from "../api/queries";
import type { Job, Snapshot } from "../api/types";
import { Ago } from "../controls/Ago";
import { Badge } from "../controls/Badge";
import { Dialog } from "../controls/Dialog";
import { Hash } from "../controls/Facts";
import { RefusalNotice } from "../controls/Notice";
import { Prose, Text } from "../controls/Text";
import { isFinished, isFrozen } from "../jobs/stage";

type Props = {
  job: Job;
  snapshots: Snapshot[];
  shown?: string;
  /** Left out where there is no diff. */
  compare?: (snapshotId: string, since?: string) => void;
};

export function Timeline({ job, snapshots, shown, compare }: Props) {
  const rollback = useAction<Job>(keyOfJob(job.id), (moved) => compare?.(moved.snapshotId!));
  const rows = snapshots.map(({ snapshotId, baseSnapshotId, patchSummary, createdBy, createdAt }, at) => {
    const before = snapshots[at - 1];
    const isHead = snapshotId === job.snapshotId;
    const act = () => rollback.mutate({ path: `/jobs/${job.id}/rollback`, body: { snapshotId } });
    return (
      <li className="entry" key={snapshotId}>
        <strong>Snapshot {at + 1}</strong>
        <Hash>{snapshotId}</Hash>
        {isHead && <Badge tone="good">Newest</Badge>}
        {snapshotId === shown && !isHead && <Badge tone="warning">On the screen</Badge>}
        {before && before.baseSnapshotId !== baseSnapshotId && <Badge tone="neutral">Another base</Badge>}
        <span className="muted push-right">
          <Text>{createdBy}</Text> · <Ago time={createdAt} />
        </span>
        <Prose>{patchSummary}</Prose>
        <div className="entry-actions">
          {before && compare && (
            <button className="quiet" onClick={() => compare(snapshotId, before.snapshotId)}>
              What it changed
            </button>
          )}
          {before && compare && (
            <button className="quiet" onClick={() => compare(snapshotId)}>
              The job at this point
            </button>
          )}
          {!isHead && !isFinished(job) && !isFrozen(job) && (
            <Dialog
              className="quiet"
              label="Roll back"
              title={`Roll back to snapshot ${at + 1}?`}
              confirm={{ label: "Roll back to it", act }}
            >
              <p>A new snapshot gets its files and its base. The later ones stay in the timeline.</p>
            </Dialog>
          )}
        </div>
      </li>
    );
  });
  return (
    <section className="stack" aria-label="Timeline">
      <RefusalNotice refusal={rollback.error} />
      <ol className="card rows">{rows.reverse()}</ol>
      {isFrozen(job) && (
        <p className="muted">The job is frozen for review. To roll it back, request changes first.</p>
      )}
    </section>
  );
}
