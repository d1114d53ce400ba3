// The bar under the review, with what can be done to the job in its stage.

import { keyOfJob, useAction } from "../api/queries";
import type { Job, Project } from "../api/types";
import { Dialog } from "../controls/Dialog";
import { Field } from "../controls/Field";
import { RefusalNotice } from "../controls/Notice";
import { Text } from "../controls/Text";
import { isFrozen } from "../jobs/stage";
import { useAtLeast } from "../shell/role";
import { ApplyForm } from "./ApplyForm";

type Props = {
  job: Job;
  project: Project;
  snapshotId: Job["snapshotId"];
  show: (snapshotId: Job["snapshotId"]) => void;
};

export function Decision({ job, project, snapshotId, show }: Props) {
  const action = useAction(keyOfJob(job.id));
  const mayApprove = useAtLeast("owner");
  const send = (name: string, body?: object) => action.mutate({ path: `/jobs/${job.id}/${name}`, body });

  return (
    <section className="decision" aria-label="Decision">
      <RefusalNotice refusal={action.error} />
      {job.approvedBy ? (
        <p role="status">
          <strong>
            <Text>{job.approvedBy}</Text>
          </strong>{" "}
          approved this change. It lands in its turn, once its builds have passed.
        </p>
      ) : isFrozen(job) && !mayApprove ? (
        <p className="muted">This job waits for a reviewer.</p>
      ) : isFrozen(job) && snapshotId ? (
        <ApplyForm key={snapshotId} job={job} project={project} snapshotId={snapshotId} show={show} />
      ) : (
        <p className="muted">The author can still change this job. Asking for approval freezes it.</p>
      )}
      <div className="buttons">
        {isFrozen(job) ? (
          mayApprove && (
            <Dialog
              label="Request changes"
              title="Request changes"
              aria-keyshortcuts="r"
              disabled={action.isPending}
              confirm={{ label: "Send to the author", act: (fields) => send("request-changes", fields) }}
            >
              <p>This unfreezes the job, so that its author can answer your comments with a new snapshot.</p>
              <Field label="What should change (optional)">
                <textarea name="body" />
              </Field>
            </Dialog>
          )
        ) : (
          <button className="primary" disabled={action.isPending} onClick={() => send("request-approval")}>
            Request approval
          </button>
        )}
        <Dialog
          className="danger"
          label="Discard"
          title="Discard this job?"
          disabled={action.isPending}
          confirm={{ label: "Discard job", danger: true, act: () => send("discard") }}
        >
          <p>Nothing of it will land, and its previews end. This cannot be undone.</p>
        </Dialog>
      </div>
    </section>
  );
}
