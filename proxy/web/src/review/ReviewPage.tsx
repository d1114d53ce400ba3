// The page at `/jobs/{job}`. It stays on the snapshot that the reviewer loaded until they ask for another, and
// the diff, the preview, the builds and the approval all take that one id from here.

import "./review.css";

import { useQuery } from "@tanstack/react-query";
import { useState } from "react";

import { jobQuery, projectQuery } from "../api/queries";
import type { Job, Project } from "../api/types";
import { Choice } from "../controls/Choice";
import { subjectAndBody } from "../controls/format";
import { ToEditor } from "../editor/ToEditor";
import { isFinished } from "../jobs/stage";
import { Missing } from "../shell/Missing";
import { Decision } from "./Decision";
import { JobHeader } from "./JobHeader";
import { JobNotices } from "./JobNotices";
import { Reading } from "./Reading";
import { Result } from "./Result";

const LAYOUTS = [
  { value: "change", label: "Change" },
  { value: "both", label: "Both" },
  { value: "result", label: "Result" },
];

export function ReviewPage({ jobId }: { jobId: string }) {
  const job = useQuery({ ...jobQuery(jobId), gcTime: 0 });
  const project = useQuery({ ...projectQuery(job.data?.project ?? ""), enabled: Boolean(job.data) });
  if (job.data && project.data) return <Review job={job.data} project={project.data} />;
  return <Missing title="This job cannot be shown" refusal={job.error ?? project.error} />;
}

function Review({ job, project }: { job: Job; project: Project }) {
  const [snapshotId, show] = useState(job.snapshotId);
  const [head, setHead] = useState(job.snapshotId);
  if (head !== job.snapshotId) {
    setHead(job.snapshotId);
    // An approved snapshot leaves nothing to decide, so there the page may follow.
    // Nor does a base whose module was still being made.
    const wasEmpty = !snapshotId || (job.scaffold && snapshotId === job.baseSnapshotId);
    if (wasEmpty || job.approvedBy || job.stage === "applied") show(job.snapshotId);
  }
  const [layout, setLayout] = useState("both");
  const hasResult = project.recipe !== "none";

  return (
    <div className="review">
      <title>{`${subjectAndBody(job.requirement).subject} · Anteroom`}</title>
      <div className="review-top">
        <JobHeader job={job} snapshotId={snapshotId} />
        {!isFinished(job) && <ToEditor job={job} />}
        {hasResult && <Choice label="Layout" options={LAYOUTS} value={layout} choose={setLayout} />}
      </div>
      <JobNotices job={job} snapshotId={snapshotId} show={show} />
      {snapshotId && (
        <div className={`panes show-${layout}`}>
          <Reading job={job} project={project} snapshotId={snapshotId} show={show} />
          {hasResult && <Result key={snapshotId} job={job} snapshotId={snapshotId} />}
        </div>
      )}
      {!isFinished(job) && <Decision job={job} project={project} snapshotId={snapshotId} show={show} />}
    </div>
  );
}
