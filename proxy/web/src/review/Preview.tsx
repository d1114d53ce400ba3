// The running app, from a build of the snapshot on the screen. Any other build is labelled as older.

import { useMutation, useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";

import { buildsQuery, previewLink, previewLinkQuery } from "../api/queries";
import type { Build, Job } from "../api/types";
import { isUnderWay, STATUSES } from "../builds/status";
import { Badge } from "../controls/Badge";
import { shortId } from "../controls/format";
import { Notice, RefusalNotice } from "../controls/Notice";
import { Prose } from "../controls/Text";
import { isFinished } from "../jobs/stage";

export function Preview({ job, snapshotId }: { job: Job; snapshotId: string }) {
  const query = useQuery(buildsQuery(job.id, snapshotId));
  const builds = query.data?.filter((build) => build.kind === "preview");
  if (isFinished(job)) return <Blank>The preview ended when the job was {job.stage}.</Blank>;
  if (!builds) return <Blank>{query.error ? <RefusalNotice refusal={query.error} /> : "Loading…"}</Blank>;

  const [newest] = builds;
  const own = builds.find((build) => build.status === "succeeded");
  // Once the head has moved on, the job's active preview may be newer than this snapshot.
  const older = job.snapshotId === snapshotId && !builds.some((build) => build.id === job.activeBuildId);
  const shown = own?.id ?? (older ? job.activeBuildId : null);
  const state = newest && newest !== own && <BuildState build={newest} />;
  if (!shown) {
    const words =
      newest && isUnderWay(newest)
        ? "The app appears here once it is built."
        : "No preview of this snapshot.";
    return <Blank state={state}>{words}</Blank>;
  }
  const label = own ? (
    <span className="muted">
      of <code>{shortId(snapshotId)}</code>
    </span>
  ) : (
    <Badge tone="warning">Older snapshot, not this change</Badge>
  );
  return <Frame key={shown} jobId={job.id} buildId={shown} label={label} state={state} />;
}

function BuildState({ build }: { build: Build }) {
  const { tone, sentence } = STATUSES[build.status];
  return (
    <Notice tone={tone} title={`This snapshot's preview build ${sentence}`}>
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

type FrameProps = { jobId: string; buildId: string; label: ReactNode; state: ReactNode };

function Frame({ jobId, buildId, label, state }: FrameProps) {
  const link = useQuery(previewLinkQuery(jobId, buildId));
  // A tab cannot use the frame's cookie, and the frame's link may have expired.
  const newTab = useMutation({
    mutationFn: () => previewLink(jobId, buildId),
    onSuccess: ({ url }) => open(url, "_blank", "noreferrer"),
  });
  const tools = (
    <>
      {label}
      <div className="buttons push-right">
        <button className="quiet" onClick={() => link.refetch()}>
          Reload
        </button>
        <button className="quiet" onClick={() => newTab.mutate()}>
          Open in a new tab
        </button>
      </div>
    </>
  );
  return (
    <Card tools={tools}>
      {state}
      <RefusalNotice refusal={link.error ?? newTab.error} />
      {link.data && (
        <iframe
          key={link.dataUpdatedAt}
          title="The app, as built"
          src={link.data.url}
          // `allow-same-origin` keeps the preview's own origin, which is never this page's.
          sandbox="allow-scripts allow-forms allow-same-origin"
        />
      )}
    </Card>
  );
}

function Blank({ state, children }: { state?: ReactNode; children: ReactNode }) {
  return (
    <Card>
      {state}
      <div className="blank">{children}</div>
    </Card>
  );
}

function Card({ tools, children }: { tools?: ReactNode; children: ReactNode }) {
  return (
    <section className="card preview" aria-label="Preview">
      <header className="card-bar">
        <h2>Preview</h2>
        {tools}
      </header>
      {children}
    </section>
  );
}
