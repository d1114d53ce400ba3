// A snapshot's builds: the newest of each kind, which is the one that counts for landing.

import "./builds.css";

import { useState } from "react";

import { keyOfJob, useAction } from "../api/queries";
import type { Build, Job } from "../api/types";
import { Badge } from "../controls/Badge";
import { duration, size } from "../controls/format";
import { RefusalNotice } from "../controls/Notice";
import { Prose } from "../controls/Text";
import { isFinished } from "../jobs/stage";
import { BuildLog } from "./BuildLog";
import { isUnderWay, STATUSES } from "./status";

const KINDS: Record<Build["kind"], string> = {
  preview: "Preview build",
  check: "Checks",
  dependencies: "Dependencies",
  scaffold: "Scaffold",
  release: "Release",
};

type Props = {
  job: Job;
  snapshotId: string;
  builds: Build[];
  baseBuilds: Build[];
  /** With no preview, the logs are the result, and are open from the start. */
  alone: boolean;
};

export function Builds({ job, snapshotId, builds, baseBuilds, alone }: Props) {
  const action = useAction(keyOfJob(job.id));
  const request = `/jobs/${job.id}/builds`;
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
    <section className={alone ? "card builds alone" : "card builds"} aria-label="Builds">
      <RefusalNotice refusal={action.error} />
      {newest.length === 0 && (
        <div className="build">
          <p className="muted">This snapshot has not been built.</p>
          {button("Build", request, {})}
        </div>
      )}
      {newest.map((build) => {
        const repeatable = build.kind === "preview" || build.kind === "check";
        const base = baseBuilds.find(({ kind, id }) => kind === build.kind && id !== build.id);
        return (
          <div className="build" key={build.kind} role="group" aria-label={KINDS[build.kind]}>
            <Details jobId={job.id} build={build} startsOpen={alone} />
            {isUnderWay(build)
              ? button("Cancel", `/builds/${build.id}/cancel`)
              : repeatable && button("Rebuild", request, { kind: build.kind })}
            {/* A preview build's summary stands above the preview. */}
            {build.errorSummary && (build.kind !== "preview" || isFinished(job)) && (
              <div className="error-summary bad" tabIndex={0}>
                <Prose>{build.errorSummary}</Prose>
              </div>
            )}
            {repeatable && build.status === "failed" && (
              <div className="on-base">
                {base && <OnBase build={base} />}
                {(!base || base.status === "cancelled" || base.status === "expired") &&
                  button("Try it on the base", request, { kind: build.kind, base: true })}
              </div>
            )}
          </div>
        );
      })}
    </section>
  );
}

function OnBase({ build: { status } }: { build: Build }) {
  if (status === "failed") return <Badge tone="warning">Also fails on the base</Badge>;
  if (status === "succeeded") return <Badge tone="bad">Passes on the base: this change breaks it</Badge>;
  return <span className="muted">The same build of the base {STATUSES[status].sentence}.</span>;
}

function Details({ jobId, build, startsOpen }: { jobId: string; build: Build; startsOpen: boolean }) {
  const [open, setOpen] = useState(startsOpen);
  const { label, tone } = STATUSES[build.status];
  const { usage } = build;
  return (
    <details open={startsOpen} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary title="Show the log">
        <strong>{KINDS[build.kind]}</strong>
        <Badge tone={tone}>{label}</Badge>
        <span className="muted">
          {usage
            ? `${duration(usage.wallMs)} · ${duration(usage.cpuMs)} CPU · ${size(usage.peakMemoryBytes)}`
            : build.progress?.step}
        </span>
      </summary>
      {open && build.toolchain && <p className="toolchain muted">Built with {build.toolchain}</p>}
      {open && <BuildLog key={build.id} jobId={jobId} buildId={build.id} />}
    </details>
  );
}
