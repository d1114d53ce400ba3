// The page at `/`: every job that the caller sees, with those that wait for a person first.

import "./jobs.css";

import { useInfiniteQuery, useQuery } from "@tanstack/react-query";

import { jobsQuery, projectsQuery } from "../api/queries";
import type { Job } from "../api/types";
import { Ago } from "../controls/Ago";
import { Badge } from "../controls/Badge";
import { subjectAndBody } from "../controls/format";
import { RefusalNotice } from "../controls/Notice";
import { Text } from "../controls/Text";
import { EDITOR } from "../editor/address";
import { PageLink, useParameters } from "../shell/navigation";
import { useRole } from "../shell/role";
import { FirstSteps } from "./FirstSteps";
import { JobFilters } from "./JobFilters";
import { isFinished, StageBadge } from "./stage";

export function JobList() {
  const [{ q, stage, project, owner }, setFilter] = useParameters();
  const filter = { q, stage, project, owner };
  const filtered = Object.values(filter).some(Boolean);
  const waiting = useInfiniteQuery(jobsQuery({ ...filter, waiting: "true" }));
  const others = useInfiniteQuery(jobsQuery({ ...filter, waiting: "false" }));
  const projects = useQuery(projectsQuery).data ?? [];
  const role = useRole();
  const jobs = waiting.data && others.data && [...waiting.data, ...others.data];
  const unused = jobs?.length === 0 && !filtered && !waiting.isPlaceholderData && !others.isPlaceholderData;
  const more = (list: typeof others) =>
    list.hasNextPage && <button onClick={() => list.fetchNextPage()}>Show older jobs</button>;

  return (
    <div className="page job-list">
      <title>{`${waiting.data?.length ? `(${waiting.data.length}) ` : ""}Jobs · Anteroom`}</title>
      <header>
        <h1>Jobs</h1>
        {projects.length > 0 && role !== "owner" && (
          <nav aria-label="Projects">
            <span className="muted">Project settings:</span>
            {projects.map(({ name }) => (
              <PageLink key={name} href={`/projects/${name}`}>
                {name}
              </PageLink>
            ))}
          </nav>
        )}
        {projects.length > 0 && (
          <PageLink className="button" href={EDITOR}>
            Open the editor
          </PageLink>
        )}
      </header>
      {!jobs && <RefusalNotice refusal={waiting.error ?? others.error} />}
      {unused ? (
        <FirstSteps />
      ) : (
        <JobFilters filter={filter} change={setFilter} projects={projects} jobs={jobs ?? []} />
      )}
      {jobs?.length === 0 && filtered && (
        <p className="card blank">
          No job matches. <PageLink href="/">Clear the filters</PageLink>
        </p>
      )}
      <Group title="Waiting for you" jobs={waiting.data} />
      {more(waiting)}
      <Group title="In progress" jobs={others.data?.filter((job) => !isFinished(job))} />
      <Group title="Finished" jobs={others.data?.filter(isFinished)} />
      {more(others)}
    </div>
  );
}

type GroupProps = { title: string; jobs?: Job[]; pageOf?: (jobId: string) => string };

export function Group({ title, jobs = [], pageOf = (id) => `/jobs/${id}` }: GroupProps) {
  if (jobs.length === 0) return null;
  return (
    <section aria-label={title}>
      <h2>
        {title} <span className="muted">{jobs.length}</span>
      </h2>
      <ul className="card rows">
        {jobs.map((job) => (
          <Row key={job.id} job={job} href={pageOf(job.id)} />
        ))}
      </ul>
    </section>
  );
}

function Row({ job, href }: { job: Job; href: string }) {
  return (
    <li>
      <PageLink href={href}>
        <strong className="clipped">
          <Text>{subjectAndBody(job.requirement).subject}</Text>
        </strong>
        <span className="muted clipped">
          <Text>{[job.project, job.scope, job.owner].filter(Boolean).join(" · ")}</Text> ·{" "}
          <Ago time={job.updatedAt} />
        </span>
        <span className="badges">
          {job.pendingGrantIds.length > 0 && <Badge tone="warning">Asks for a grant</Badge>}
          {job.conflicts.length > 0 && !isFinished(job) && <Badge tone="bad">Conflicts</Badge>}
          {job.behind && !isFinished(job) && <Badge tone="neutral">Behind</Badge>}
          <StageBadge job={job} />
        </span>
      </PageLink>
    </li>
  );
}
