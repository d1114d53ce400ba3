// The job list's empty state: the commands that lead to a first job.

import { useQuery } from "@tanstack/react-query";

import { projectsQuery } from "../api/queries";
import { Command } from "../controls/Command";
import { useRole } from "../shell/role";

export function FirstSteps() {
  const projects = useQuery(projectsQuery);
  const role = useRole();
  if (projects.isPending || !role) return null;
  if (role === "owner") return <p className="card blank">No jobs yet. Open the editor to start one.</p>;
  const first = projects.data?.[0];
  const project = first?.name;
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
          Have your agent work in a clone of the mirror, with that token as its git password.
          <Command>{`git clone ${first?.gitUrl ?? "GIT_URL"}`}</Command>
        </li>
        <li>
          Its push opens a job, which appears here at once.
          <Command>{`git push origin HEAD:refs/for/${quoted(first?.branch ?? "main")}`}</Command>
        </li>
        <li>
          Or open a job yourself, and send it patches.
          <Command>{`anteroom job new ${flag} "Say what should change"`}</Command>
        </li>
      </ol>
    </section>
  );
}

/** A branch's name may hold what a shell would run. */
const quoted = (word: string) => (/^[\w./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`);
