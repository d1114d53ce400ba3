// The page at `/`: every job that the caller sees, with those that wait for a person first.

import "./jobs.css";

import { useQuery } from "@tanstack/react-query";
import { useState } from "react";

import { jobsQuery } from "../api/queries";
import type { Job } from "../api/types";
import { Ago } from "../controls/Ago";
import { subjectAndBody } from "../controls/format";
import { RefusalNotice } from "../controls/Notice";
import { Text } from "../controls/Text";
import { PageLink } from "../shell/navigation";
import { FirstSteps } from "./FirstSteps";
import { isFinished, isWaiting, StageBadge } from "./stage";

const ROWS = 50;

export function JobList() {
  const { data: jobs, error } = useQuery(jobsQuery);
  const waiting = jobs?.filter(isWaiting) ?? [];
  return (
    <div className="job-list">
      <title>{`${waiting.length > 0 ? `(${waiting.length}) ` : ""}Jobs · Anteroom`}</title>
      <h1>Jobs</h1>
      {!jobs && <RefusalNotice refusal={error} />}
      {jobs?.length === 0 && <FirstSteps />}
      <Group title="Waiting for you" jobs={waiting} />
      <Group title="In progress" jobs={jobs?.filter((job) => !isWaiting(job) && !isFinished(job))} />
      <Group title="Finished" jobs={jobs?.filter(isFinished)} />
    </div>
  );
}

function Group({ title, jobs = [] }: { title: string; jobs?: Job[] }) {
  const [shown, setShown] = useState(ROWS);
  if (jobs.length === 0) return null;
  return (
    <section aria-label={title}>
      <h2>
        {title} <span className="muted">{jobs.length}</span>
      </h2>
      <ul className="card">
        {jobs.slice(0, shown).map((job) => (
          <Row key={job.id} job={job} />
        ))}
      </ul>
      {jobs.length > shown && <button onClick={() => setShown(shown + ROWS)}>Show more</button>}
    </section>
  );
}

function Row({ job }: { job: Job }) {
  return (
    <li>
      <PageLink href={`/jobs/${job.id}`}>
        <strong className="clipped">
          <Text>{subjectAndBody(job.requirement).subject}</Text>
        </strong>
        <span className="muted clipped">
          <Text>{[job.project, job.scope, job.owner].filter(Boolean).join(" · ")}</Text> ·{" "}
          <Ago time={job.updatedAt} />
        </span>
        <StageBadge stage={job.stage} />
      </PageLink>
    </li>
  );
}
