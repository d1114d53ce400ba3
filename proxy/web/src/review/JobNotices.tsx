// What a reviewer must know before reading on.

import type { Job, Project } from "../api/types";
import { Command } from "../controls/Command";
import { capitalised, shortId } from "../controls/format";
import { Notice, Violations, withCode } from "../controls/Notice";
import { Text } from "../controls/Text";
import { isFinished } from "../jobs/stage";

type Props = { job: Job; project: Project; snapshotId: Job["snapshotId"]; loadHead: () => void };

export function JobNotices({ job, project, snapshotId, loadHead }: Props) {
  const branch = (
    <code>
      <Text>{project.branch}</Text>
    </code>
  );
  return (
    <>
      {job.snapshotId !== snapshotId && (
        <Notice
          tone="warning"
          title="This job has a newer snapshot"
          action={<button onClick={loadHead}>Load the new snapshot</button>}
        >
          <p>What you see below is an earlier one.</p>
        </Notice>
      )}
      {job.landedCommit && (
        <Notice
          tone="good"
          title={<>Landed on {branch}</>}
          action={<Command>{`git show ${shortId(job.landedCommit)}`}</Command>}
        >
          <p>
            as commit <code>{job.landedCommit}</code>
          </p>
        </Notice>
      )}
      {job.stage === "discarded" && (
        <Notice tone="neutral" title="This job was discarded. Nothing of it landed." />
      )}
      {job.notice && <Notice tone="warning" title={withCode(capitalised(job.notice))} />}
      {job.violations.length > 0 && (
        <Notice tone="bad" title="The change did not pass validation">
          <Violations violations={job.violations} />
        </Notice>
      )}
      {job.behind && !isFinished(job) && (
        <Notice tone="neutral" title={<>The branch {branch} has moved since this job began</>}>
          <p>The diff and the preview do not include its newer commits. Landing never overwrites them.</p>
        </Notice>
      )}
    </>
  );
}
