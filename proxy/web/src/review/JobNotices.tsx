// What a reviewer must know before reading on, each with the step that it calls for.

import { keyOfJob, useAction } from "../api/queries";
import type { Job } from "../api/types";
import { Dialog } from "../controls/Dialog";
import { Field } from "../controls/Field";
import { Notice, RefusalNotice, Violations, withCode } from "../controls/Notice";
import { OutsideLink, Text } from "../controls/Text";
import { Path } from "../diff/FileName";
import { isFinished } from "../jobs/stage";
import { goTo } from "../shell/navigation";

type Props = { job: Job; snapshotId: Job["snapshotId"]; show: (snapshotId: Job["snapshotId"]) => void };

export function JobNotices({ job, snapshotId, show }: Props) {
  const refresh = useAction<Job>(keyOfJob(job.id), (moved) => show(moved.snapshotId));
  const open = !isFinished(job);
  return (
    <>
      {job.snapshotId !== snapshotId && (
        <Notice
          tone="warning"
          title="This job has a newer snapshot"
          action={<button onClick={() => show(job.snapshotId)}>Load the new snapshot</button>}
        >
          <p>What you see below is an earlier one.</p>
        </Notice>
      )}
      {job.landedCommit && <Landed job={job} />}
      {job.stage === "discarded" && (
        <Notice tone="neutral" title="This job was discarded. Nothing of it landed." />
      )}
      {job.stage === "snapshotting" && job.scaffold && (
        <Notice tone="neutral" title="The module is being made from its template" />
      )}
      {job.notice && <Notice tone="warning" title={withCode(job.notice)} />}
      {job.violations.length > 0 && (
        <Notice tone="bad" title="The change did not pass validation">
          <Violations violations={job.violations} />
        </Notice>
      )}
      {open && job.conflicts.length > 0 && job.violations.length === 0 && (
        <Notice tone="bad" title="The author must resolve the conflict markers in these files">
          <ul className="violations" tabIndex={0}>
            {job.conflicts.map((path) => (
              <li key={path}>
                <code>
                  <Path path={path} />
                </code>
              </li>
            ))}
          </ul>
        </Notice>
      )}
      {open && job.behind && !job.approvedBy && (
        <Notice
          tone="neutral"
          title={
            <>
              The branch{" "}
              <code>
                <Text>{job.branch}</Text>
              </code>{" "}
              has moved on
            </>
          }
          action={
            <button
              disabled={refresh.isPending}
              onClick={() => refresh.mutate({ path: `/jobs/${job.id}/refresh` })}
            >
              Refresh
            </button>
          }
        >
          <p>
            Landing never overwrites its newer commits. A refresh merges them into the job, and unfreezes it.
          </p>
        </Notice>
      )}
      <RefusalNotice refusal={refresh.error} />
    </>
  );
}

function Landed({ job }: { job: Job }) {
  const start = useAction<Job>(keyOfJob(job.id), ({ id }) => goTo(`/jobs/${id}`));
  const followUp = ({ requirement }: Record<string, string>) =>
    start.mutate({
      path: `/projects/${job.project}/jobs`,
      body: { requirement, module: job.module, scope: job.module ? undefined : job.scope, followUp: job.id },
    });
  const actions = (
    <>
      {job.pullRequestUrl && <OutsideLink href={job.pullRequestUrl}>Open a pull request</OutsideLink>}
      {job.landedBranch && (
        <Dialog
          label="Follow up"
          title="Open a job on this branch"
          confirm={{ label: "Open the job", act: followUp }}
        >
          <Field label="What should change">
            <textarea name="requirement" required />
          </Field>
        </Dialog>
      )}
      <Dialog
        label="Revert"
        title="Revert this job?"
        disabled={start.isPending}
        confirm={{ label: "Open the revert", act: () => start.mutate({ path: `/jobs/${job.id}/revert` }) }}
      >
        <p>This opens a new job with the inverse change. It is reviewed and approved like any other.</p>
      </Dialog>
    </>
  );
  return (
    <>
      <Notice
        tone="good"
        title={
          <>
            Landed on{" "}
            <code>
              <Text>{job.landedBranch ?? job.branch}</Text>
            </code>
          </>
        }
        action={actions}
      >
        <p>
          as commit <code>{job.landedCommit}</code>
        </p>
        <p>Landing builds, migrates and restarts nothing. Deploying the change is your next step.</p>
      </Notice>
      <RefusalNotice refusal={start.error} />
    </>
  );
}
