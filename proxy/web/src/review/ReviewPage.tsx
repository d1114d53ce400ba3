// The page at `/jobs/{job}`. It stays on the snapshot that the reviewer loaded until they ask for a newer one,
// and the diff, the preview, the builds and the approval all take that one id from here.

import "./review.css";

import { useQuery } from "@tanstack/react-query";
import { useState } from "react";

import { jobQuery, projectQuery } from "../api/queries";
import type { Job, Project } from "../api/types";
import { Builds } from "../builds/Builds";
import { subjectAndBody } from "../controls/format";
import { RefusalNotice } from "../controls/Notice";
import { Changes } from "../diff/Changes";
import { isFinished } from "../jobs/stage";
import { PageLink } from "../shell/navigation";
import { Decision } from "./Decision";
import { History } from "./History";
import { JobHeader } from "./JobHeader";
import { JobNotices } from "./JobNotices";
import { Preview } from "./Preview";

export function ReviewPage({ jobId }: { jobId: string }) {
  const job = useQuery({ ...jobQuery(jobId), gcTime: 0 });
  const project = useQuery({ ...projectQuery(job.data?.project ?? ""), enabled: Boolean(job.data) });
  if (job.data && project.data) return <Review job={job.data} project={project.data} />;
  const refusal = job.error ?? project.error;
  return (
    refusal && (
      <div className="job-list">
        <RefusalNotice refusal={refusal} />
        <PageLink href="/">See all jobs</PageLink>
      </div>
    )
  );
}

function Review({ job, project }: { job: Job; project: Project }) {
  const [snapshotId, setSnapshotId] = useState(job.snapshotId);
  if (!snapshotId && job.snapshotId) setSnapshotId(job.snapshotId);

  return (
    <div className="review">
      <title>{`${subjectAndBody(job.requirement).subject} · Anteroom`}</title>
      <JobHeader job={job} snapshotId={snapshotId} />
      <JobNotices
        job={job}
        project={project}
        snapshotId={snapshotId}
        loadHead={() => setSnapshotId(job.snapshotId)}
      />
      <div className="panes" key={snapshotId}>
        <div className="pane">
          {snapshotId && <Changes jobId={job.id} snapshotId={snapshotId} />}
          <History jobId={job.id} />
        </div>
        {snapshotId && project.recipe !== "none" && (
          <div className="pane result">
            <Preview job={job} snapshotId={snapshotId} />
            <Builds job={job} snapshotId={snapshotId} />
          </div>
        )}
      </div>
      {!isFinished(job) && <Decision job={job} branch={project.branch} snapshotId={snapshotId} />}
    </div>
  );
}
