// The bar under the review, with what can be done to the job in its stage.

import { useRef } from "react";

import { useAction } from "../api/queries";
import type { Job } from "../api/types";
import { RefusalNotice } from "../controls/Notice";
import { isWaiting } from "../jobs/stage";
import { ApplyForm } from "./ApplyForm";

type Props = { job: Job; branch: string; snapshotId: Job["snapshotId"] };

export function Decision({ job, branch, snapshotId }: Props) {
  const action = useAction(job.id);
  const send = (name: string) => action.mutate({ path: `/jobs/${job.id}/${name}` });
  const dialog = useRef<HTMLDialogElement>(null);

  return (
    <section className="decision" aria-label="Decision">
      <RefusalNotice refusal={action.error} />
      {isWaiting(job) && snapshotId ? (
        <ApplyForm key={snapshotId} job={job} branch={branch} snapshotId={snapshotId} />
      ) : (
        <p className="muted">The author can still change this job. Asking for approval freezes it.</p>
      )}
      <div className="buttons">
        <button
          className={isWaiting(job) ? undefined : "primary"}
          disabled={action.isPending}
          onClick={() => send(isWaiting(job) ? "withdraw" : "request-approval")}
        >
          {isWaiting(job) ? "Withdraw" : "Request approval"}
        </button>
        <button className="danger" disabled={action.isPending} onClick={() => dialog.current?.showModal()}>
          Discard
        </button>
      </div>

      <dialog ref={dialog} aria-labelledby="discard-title">
        <h2 id="discard-title">Discard this job?</h2>
        <p>Nothing of it will land, and its previews end. This cannot be undone.</p>
        <form method="dialog" className="buttons">
          <button>Keep it</button>
          <button className="primary danger" onClick={() => send("discard")}>
            Discard job
          </button>
        </form>
      </dialog>
    </section>
  );
}
