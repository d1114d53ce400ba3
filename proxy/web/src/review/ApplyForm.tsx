// The approval. It names the snapshot on the screen, never simply the newest one.

import { useQuery } from "@tanstack/react-query";
import { type ReactNode, type SubmitEvent, useState } from "react";

import { commitsQuery, diffQuery, keyOfJob, useAction } from "../api/queries";
import type { Approval, Job, Project } from "../api/types";
import { Field } from "../controls/Field";
import { count } from "../controls/format";
import { RefusalNotice } from "../controls/Notice";
import { useStored } from "../controls/stored";
import { Text } from "../controls/Text";

type Props = {
  job: Job;
  project: Project;
  snapshotId: string;
  show: (snapshotId: Job["snapshotId"]) => void;
};

export function ApplyForm({ job, project, snapshotId, show }: Props) {
  const [message = job.requirement, setMessage] = useStored<string>(`draft message ${job.id}`);
  const [confirmation, setConfirmation] = useState("");
  const [overrideReason, setOverrideReason] = useState<string>();
  const action = useAction<Job>(keyOfJob(job.id), (moved) => show(moved.snapshotId));
  const keepsSnapshots = Boolean(project.config.landing?.keep_snapshots);
  const files = useQuery(diffQuery({ jobId: job.id, snapshotId })).data?.files;
  const commits = useQuery({ ...commitsQuery(job.id, snapshotId), enabled: keepsSnapshots }).data;
  const outdated = job.snapshotId !== snapshotId;
  const off = outdated || !files || (keepsSnapshots && !commits) || action.isPending;

  const approve = (refresh: boolean) => {
    const body: Approval = {
      snapshotId,
      confirmation,
      message,
      overrideReason: overrideReason || undefined,
      refresh,
    };
    action.mutate({ path: `/jobs/${job.id}/approve`, body });
  };
  const submit = (event: SubmitEvent) => {
    event.preventDefault();
    approve(false);
  };
  const step = (label: string, act: () => void, disabled = off) => (
    <button type="button" disabled={disabled} onClick={act}>
      {label}
    </button>
  );
  const refreshAndApply = step("Refresh and apply", () => approve(true));
  const override = overrideReason === undefined && step("Override", () => setOverrideReason(""));
  const nextSteps: Record<string, ReactNode> = {
    target_changed: refreshAndApply,
    target_dirty: step("Try again", () => approve(false)),
    target_busy: step("Try again", () => approve(false)),
    stale_snapshot: step("Review the new snapshot", () => show(job.snapshotId), false),
    builds_pending: (
      <>
        {job.behind && !overrideReason && refreshAndApply}
        {override}
      </>
    ),
    builds_failed: override,
  };

  return (
    <form className="apply fields" onSubmit={submit}>
      <RefusalNotice refusal={action.error} action={action.error && nextSteps[action.error.problem.code]} />
      {outdated && <p className="muted">Apply is off until you load the new snapshot, above.</p>}
      {overrideReason !== undefined && (
        <Field
          className="override"
          label="Reason to land without passing builds. It goes into the audit trail."
        >
          <input
            autoFocus
            value={overrideReason}
            onChange={(event) => setOverrideReason(event.target.value)}
          />
        </Field>
      )}
      <Field
        className="commit-message"
        label={
          <>
            Commit message, for <Text>{job.branch}</Text>
            {files && `. Covers the whole change: ${count(files.length, "file")}`}
            {commits && keepsSnapshots && `, in ${count(commits.length, "commit")}`}
          </>
        }
      >
        <textarea rows={1} required value={message} onChange={(event) => setMessage(event.target.value)} />
      </Field>
      <Field
        className="phrase"
        label={
          <>
            Type{" "}
            <code>
              <Text>{job.confirmation}</Text>
            </code>{" "}
            to confirm
          </>
        }
      >
        <input
          required
          autoComplete="off"
          autoCapitalize="off"
          spellCheck={false}
          aria-keyshortcuts="a"
          value={confirmation}
          onChange={(event) => setConfirmation(event.target.value)}
        />
      </Field>
      <button className="primary" disabled={off}>
        {overrideReason ? "Apply anyway" : "Apply"}
      </button>
    </form>
  );
}
