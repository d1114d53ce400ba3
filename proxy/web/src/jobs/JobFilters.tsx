// The job list's search and filters.

import { useState } from "react";

import type { Query } from "../api/client";
import type { Job, Project } from "../api/types";
import { STAGES } from "./stage";

type Props = { filter: Query; change: (changes: Query) => void; projects: Project[]; jobs: Job[] };

export function JobFilters({ filter, change, projects, jobs }: Props) {
  // Owners are known only from their jobs, and must not leave the menu when a filter hides those.
  const [owners, setOwners] = useState(filter.owner ? [filter.owner] : []);
  const known = new Set([...owners, ...jobs.map((job) => job.owner)]);
  if (known.size > owners.length) setOwners([...known].sort());

  const menu = (name: string, label: string, options: string[][]) => (
    <select
      aria-label={label}
      value={filter[name] ?? ""}
      onChange={(event) => change({ [name]: event.target.value })}
    >
      <option value="">Any {name}</option>
      {options.map(([value, text = value]) => (
        <option key={value} value={value}>
          {text}
        </option>
      ))}
    </select>
  );
  return (
    <search className="filters">
      <input
        type="search"
        aria-label="Search jobs"
        placeholder="Search jobs"
        aria-keyshortcuts="/"
        value={filter.q ?? ""}
        onChange={(event) => change({ q: event.target.value })}
      />
      {menu(
        "stage",
        "Stage",
        Object.entries(STAGES).map(([stage, [label]]) => [stage, label]),
      )}
      {menu(
        "project",
        "Project",
        projects.map(({ name }) => [name]),
      )}
      {menu(
        "owner",
        "Owner",
        owners.map((owner) => [owner]),
      )}
    </search>
  );
}
