// What the job is for, who proposed it, and where it stands.

import type { Job } from "../api/types";
import { Ago } from "../controls/Ago";
import { Fact, Facts, Hash } from "../controls/Facts";
import { shortId, subjectAndBody } from "../controls/format";
import { Prose, Text } from "../controls/Text";
import { StageBadge } from "../jobs/stage";
import { PageLink } from "../shell/navigation";

export function JobHeader({ job, snapshotId }: { job: Job; snapshotId: Job["snapshotId"] }) {
  const { subject, body } = subjectAndBody(job.requirement);
  const heading = (
    <div className="requirement" tabIndex={body ? 0 : undefined}>
      <h1>
        <Text>{subject}</Text>
      </h1>
      {body && <Prose>{body}</Prose>}
    </div>
  );
  return (
    <Facts heading={heading}>
      <div aria-live="polite">
        <dt className="unshown">Stage</dt>
        <dd>
          <StageBadge job={job} />
        </dd>
      </div>
      <Fact name="Project">
        <PageLink href={`/projects/${job.project}`}>{job.project}</PageLink>
      </Fact>
      <Fact name="Author">
        <Text>{job.owner}</Text>
      </Fact>
      {job.module && (
        <Fact name={job.scaffold ? "New module" : "Module"}>
          <Text>{job.module}</Text>
        </Fact>
      )}
      <Fact name="Scope">{job.scope ? <Text>{`${job.scope}/`}</Text> : "whole repository"}</Fact>
      {snapshotId && (
        <Fact name="Snapshot">
          <Hash>{snapshotId}</Hash>
        </Fact>
      )}
      {job.fingerprint && snapshotId === job.snapshotId && (
        <Fact name="Fingerprint">
          <Hash>{job.fingerprint}</Hash>
        </Fact>
      )}
      {job.reverts && (
        <Fact name="Reverts">
          <PageLink href={`/jobs/${job.reverts}`}>job {shortId(job.reverts)}</PageLink>
        </Fact>
      )}
      <Fact name="Opened">
        <Ago time={job.createdAt} />
      </Fact>
    </Facts>
  );
}
