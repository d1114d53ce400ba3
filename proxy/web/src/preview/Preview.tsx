// The running app, from a build of the snapshot on the screen, and on request from its base beside it. Any other
// build is labelled as older.

import "./preview.css";

import { type ReactNode, useState } from "react";

import { keyOfJob, useAction } from "../api/queries";
import type { Build, Job } from "../api/types";
import { isUnderWay, STATUSES } from "../builds/status";
import { Badge } from "../controls/Badge";
import { Choice } from "../controls/Choice";
import { Hash } from "../controls/Facts";
import { Notice, RefusalNotice } from "../controls/Notice";
import { Prose } from "../controls/Text";
import { isFinished } from "../jobs/stage";
import { Frame, WIDTHS } from "./Frame";

type Props = {
  job: Job;
  snapshotId: string;
  baseId: string;
  builds: Build[];
  baseBuilds: Build[];
  /** Further tools for its bar. */
  children: ReactNode;
};

export function Preview({ job, snapshotId, baseId, builds, baseBuilds, children }: Props) {
  const [width, setWidth] = useState(0);
  const [comparing, setComparing] = useState(false);
  const buildBase = useAction(keyOfJob(job.id));
  const compare = () => {
    setComparing(!comparing);
    if (!comparing && baseId === job.baseSnapshotId) {
      buildBase.mutate({ path: `/jobs/${job.id}/builds`, body: { kind: "preview", base: true } });
    }
  };
  // Once the head has moved on, the job's active preview may be newer than this snapshot.
  const older = job.snapshotId === snapshotId && !builds.some((build) => build.id === job.activeBuildId);

  return (
    <section className="card preview" aria-label="Preview">
      <header className="card-bar">
        <h2>Preview</h2>
        {!isFinished(job) && (
          <>
            <label className="check push-right">
              <input type="checkbox" checked={comparing} onChange={compare} />
              Beside the base
            </label>
            <Choice label="Width" options={WIDTHS} value={width} choose={setWidth} />
            {children}
          </>
        )}
      </header>
      <RefusalNotice refusal={comparing ? buildBase.error : null} />
      {isFinished(job) ? (
        <p className="blank">The preview ended when the job was {job.stage}.</p>
      ) : (
        <div className="versions">
          {comparing && (
            <Version name="The base" id={baseId} jobId={job.id} builds={baseBuilds} width={width} />
          )}
          <Version
            name="This snapshot"
            id={snapshotId}
            jobId={job.id}
            builds={builds}
            width={width}
            olderId={older ? job.activeBuildId : null}
          />
        </div>
      )}
    </section>
  );
}

type VersionProps = {
  name: string;
  id: string;
  jobId: string;
  builds: Build[];
  width: number;
  olderId?: string | null;
};

function Version({ name, id, jobId, builds, width, olderId }: VersionProps) {
  const previews = builds.filter((build) => build.kind === "preview");
  const [newest] = previews;
  const own = previews.find((build) => build.status === "succeeded");
  const shown = own?.id ?? olderId;
  const label: ReactNode = own ? (
    <span className="muted">
      {name} <Hash>{id}</Hash>
    </span>
  ) : (
    <Badge tone="warning">Older snapshot, not this change</Badge>
  );
  return (
    <div className="version" role="group" aria-label={name}>
      {newest && newest !== own && <BuildState name={name} build={newest} />}
      {shown ? (
        <Frame
          key={shown}
          jobId={jobId}
          to={{ buildId: shown }}
          title={`${name}, as built`}
          label={label}
          width={width}
        />
      ) : (
        <p className="blank">
          {newest && isUnderWay(newest)
            ? "The app appears here once it is built."
            : `${name} has no preview.`}
        </p>
      )}
    </div>
  );
}

function BuildState({ name, build }: { name: string; build: Build }) {
  const { tone, sentence } = STATUSES[build.status];
  return (
    <Notice tone={tone} title={`${name}'s preview build ${sentence}`}>
      {build.errorSummary && (
        <div className="error-summary" tabIndex={0}>
          <Prose>{build.errorSummary}</Prose>
        </div>
      )}
      {build.progress && (
        <label className="progress">
          {build.progress.step}
          <progress
            max={build.progress.total ?? 1}
            value={build.progress.total ? build.progress.done : undefined}
          />
        </label>
      )}
    </Notice>
  );
}
