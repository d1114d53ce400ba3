// The job list's empty state: the commands that lead to a first job.

import { useQuery } from "@tanstack/react-query";

import { projectsQuery } from "../api/queries";
import { Command } from "../controls/Command";

export function FirstSteps() {
  const projects = useQuery(projectsQuery);
  if (projects.isPending) return null;
  const project = projects.data?.[0]?.name;
  const flag = `--project ${project ?? "PROJECT"}`;
  return (
    <section className="card first-steps">
      <h2>No jobs yet</h2>
      <p className="muted">A job is one proposed change. It waits here until a person approves it.</p>
      <ol>
        {!project && (
          <li>
            In a git repository, add it as a project.
            <Command>anteroom project add .</Command>
          </li>
        )}
        <li>
          Make a token for the author. It can propose changes, but never land them.
          <Command>{`anteroom token create --role author ${flag}`}</Command>
        </li>
        <li>
          Open a job. It appears here at once.
          <Command>{`anteroom job new ${flag} "Say what should change"`}</Command>
        </li>
        <li>
          Send it a patch, and ask for approval.
          <Command>anteroom job patch JOB patch.json</Command>
          <Command>anteroom job submit JOB</Command>
        </li>
      </ol>
    </section>
  );
}
