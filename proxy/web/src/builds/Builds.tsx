// A snapshot's builds: the newest of each kind, which is the one that counts for landing.

import "./builds.css";

import { useQuery } from "@tanstack/react-query";
import { useState } from "react";

import { buildsQuery, useAction } from "../api/queries";
import type { Build, Job } from "../api/types";
import { Badge } from "../controls/Badge";
import { duration, size } from "../controls/format";
import { RefusalNotice } from "../controls/Notice";
import { Prose } from "../controls/Text";
import { isFinished } from "../jobs/stage";
import { BuildLog } from "./BuildLog";
import { isUnderWay, STATUSES } from "./status";

const KINDS: Record<Build["kind"], string> = { preview: "Preview build", check: "Checks" };

export function Builds({ job, snapshotId }: { job: Job; snapshotId: string }) {
  const { data: builds } = useQuery(buildsQuery(job.id, snapshotId));
  const action = useAction(job.id);
  if (!builds) return null;

  // The daemon builds the head, so a request made from an earlier snapshot would build something else.
  const button = (label: string, path: string, body?: object) =>
    job.snapshotId === snapshotId &&
    !isFinished(job) && (
      <button className="quiet" disabled={action.isPending} onClick={() => action.mutate({ path, body })}>
        {label}
      </button>
    );
  const newest = Object.keys(KINDS).flatMap((kind) => builds.find((build) => build.kind === kind) ?? []);

  return (
    <section className="card builds" aria-label="Builds">
      <RefusalNotice refusal={action.error} />
      {newest.length === 0 && (
        <div className="build">
          <p className="muted">This snapshot has not been built.</p>
          {button("Build", `/jobs/${job.id}/builds`, {})}
        </div>
      )}
      {newest.map((build) => (
        <div className="build" key={build.kind} role="group" aria-label={KINDS[build.kind]}>
          <Details build={build} />
          {isUnderWay(build)
            ? button("Cancel", `/builds/${build.id}/cancel`)
            : button("Rebuild", `/jobs/${job.id}/builds`, { kind: build.kind })}
          {/* A preview build's summary stands above the preview. */}
          {build.errorSummary && (build.kind !== "preview" || isFinished(job)) && (
            <div className="error-summary bad" tabIndex={0}>
              <Prose>{build.errorSummary}</Prose>
            </div>
          )}
        </div>
      ))}
    </section>
  );
}

function Details({ build }: { build: Build }) {
  const [open, setOpen] = useState(false);
  const { label, tone } = STATUSES[build.status];
  const { usage } = build;
  return (
    <details onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary title="Show the log">
        <strong>{KINDS[build.kind]}</strong>
        <Badge tone={tone}>{label}</Badge>
        <span className="muted">
          {usage
            ? `${duration(usage.wallMs)} · ${duration(usage.cpuMs)} CPU · ${size(usage.peakMemoryBytes)}`
            : build.progress?.step}
        </span>
      </summary>
      {open && <BuildLog key={build.id} build={build} />}
    </details>
  );
}
