// What the job is for, who proposed it, and where it stands.

import type { ReactNode } from "react";

import type { Job } from "../api/types";
import { Ago } from "../controls/Ago";
import { shortId, subjectAndBody } from "../controls/format";
import { Prose, Text } from "../controls/Text";
import { StageBadge } from "../jobs/stage";

export function JobHeader({ job, snapshotId }: { job: Job; snapshotId: Job["snapshotId"] }) {
  const { subject, body } = subjectAndBody(job.requirement);
  return (
    <header className="job-header">
      <div className="requirement">
        <h1>
          <Text>{subject}</Text>
        </h1>
        {body && <Prose>{body}</Prose>}
      </div>
      <dl>
        <div aria-live="polite">
          <dt className="unshown">Stage</dt>
          <dd>
            <StageBadge stage={job.stage} />
          </dd>
        </div>
        <Fact name="Project">{job.project}</Fact>
        <Fact name="Author">
          <Text>{job.owner}</Text>
        </Fact>
        <Fact name="Scope">{job.scope ? <Text>{`${job.scope}/`}</Text> : "whole repository"}</Fact>
        {snapshotId && (
          <Fact name="Snapshot">
            <code title={snapshotId}>{shortId(snapshotId)}</code>
          </Fact>
        )}
        <Fact name="Opened">
          <Ago time={job.createdAt} />
        </Fact>
      </dl>
    </header>
  );
}

function Fact({ name, children }: { name: string; children: ReactNode }) {
  return (
    <div>
      <dt>{name}</dt>
      <dd>{children}</dd>
    </div>
  );
}
