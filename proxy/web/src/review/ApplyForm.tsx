// The approval. It names the snapshot on the screen, never simply the newest one.

import { useQuery } from "@tanstack/react-query";
import { type SubmitEvent, useState } from "react";

import { diffQuery, useAction } from "../api/queries";
import type { Approval, Job } from "../api/types";
import { RefusalNotice } from "../controls/Notice";
import { Text } from "../controls/Text";

export function ApplyForm({ job, branch, snapshotId }: { job: Job; branch: string; snapshotId: string }) {
  const [message, setMessage] = useState(job.requirement);
  const [confirmation, setConfirmation] = useState("");
  const [overrideReason, setOverrideReason] = useState<string>();
  const apply = useAction(job.id);
  const diff = useQuery(diffQuery(job.id, snapshotId));
  const outdated = job.snapshotId !== snapshotId;

  const submit = (event: SubmitEvent) => {
    event.preventDefault();
    const body: Approval = { snapshotId, confirmation, message, overrideReason: overrideReason || undefined };
    apply.mutate(
      { path: `/jobs/${job.id}/approve`, body },
      {
        onError: ({ problem: { code } }) => {
          if (code === "builds_pending" || code === "builds_failed")
            setOverrideReason((typed) => typed ?? "");
        },
      },
    );
  };

  return (
    <form className="apply" onSubmit={submit}>
      <RefusalNotice refusal={apply.error} />
      {outdated && <p className="muted">Apply is off until you load the new snapshot, above.</p>}
      {overrideReason !== undefined && (
        <label className="override">
          <span>Reason to land without passing builds. It goes into the audit trail.</span>
          <input
            autoFocus
            value={overrideReason}
            onChange={(event) => setOverrideReason(event.target.value)}
          />
        </label>
      )}
      <label className="message">
        <span>
          Commit message, for <Text>{branch}</Text>
        </span>
        <textarea rows={1} required value={message} onChange={(event) => setMessage(event.target.value)} />
      </label>
      <label className="phrase">
        <span>
          Type{" "}
          <code>
            <Text>{job.confirmation}</Text>
          </code>{" "}
          to confirm
        </span>
        <input
          required
          autoComplete="off"
          autoCapitalize="off"
          spellCheck={false}
          value={confirmation}
          onChange={(event) => setConfirmation(event.target.value)}
        />
      </label>
      <button className="primary" disabled={outdated || !diff.data || apply.isPending}>
        {overrideReason ? "Apply anyway" : "Apply"}
      </button>
    </form>
  );
}
