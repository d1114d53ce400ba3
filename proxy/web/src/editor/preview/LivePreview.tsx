// The job's last good build or its dev server, under the state of the head's builds.

import { keepPreviousData, useMutation, useQuery } from "@tanstack/react-query";
import { useEffect, useState } from "react";

import { buildsQuery, keyOfJob, previewLink, useAction } from "../../api/queries";
import type { Build, Job, Project } from "../../api/types";
import { isUnderWay, STATUSES } from "../../builds/status";
import { Badge } from "../../controls/Badge";
import { Choice } from "../../controls/Choice";
import { capitalised } from "../../controls/format";
import { Notice } from "../../controls/Notice";
import { Text } from "../../controls/Text";
import { isFinished } from "../../jobs/stage";
import { Frame, WIDTHS } from "../../preview/Frame";
import { useParameters } from "../../shell/navigation";
import { requestToFix } from "../chat/agent";
import { Logs } from "./Logs";

const NAMES = {
  preview: "build",
  check: "checks",
  dependencies: "packages",
  scaffold: "module",
  release: "release",
};

/** `fix` is given while the agent can take a message. */
type Props = { job: Job; project: Project; fix?: (message: string) => void };

export function LivePreview({ job, project, fix }: Props) {
  const [{ mode }, change] = useParameters();
  const dev = mode === "dev";
  const [width, setWidth] = useState(0);
  const startDev = useMutation({
    mutationFn: () => previewLink(job.id, { mode: "dev" }),
    onSuccess: () => change({ mode: "dev" }),
  });
  const { builds, absence } = useHeadBuilds(job, project);
  const newest = Object.keys(NAMES).flatMap((kind) => builds.find((build) => build.kind === kind) ?? []);
  const failed = newest.find(({ status, errorSummary }) => status === "failed" || errorSummary);
  const showsOlder = !dev && job.activeBuildId && !builds.some(({ id }) => id === job.activeBuildId);
  const hotReload = (
    <label className="check">
      <input
        type="checkbox"
        checked={dev}
        onChange={() => (dev ? change({ mode: undefined }) : startDev.mutate())}
      />
      Hot reload
    </label>
  );

  return (
    <div className="live">
      <section className="card preview" aria-label="Preview">
        <header className="card-bar">
          <h2>Preview</h2>
          <span className="badges" role="status">
            {newest.map(({ kind, status }) => (
              <Badge key={kind} tone={STATUSES[status].tone}>
                {capitalised(NAMES[kind])} {STATUSES[status].label.toLowerCase()}
              </Badge>
            ))}
          </span>
          {!absence && <Choice label="Width" options={WIDTHS} value={width} choose={setWidth} />}
        </header>
        {startDev.error && (
          <Notice
            tone="neutral"
            title={`No hot reload: ${startDev.error.problem.detail}`}
            action={<button onClick={startDev.reset}>Dismiss</button>}
          />
        )}
        {failed && <Failure build={failed} showsOlder={Boolean(showsOlder)} fix={fix} />}
        {absence || !(dev || job.activeBuildId) ? (
          <p className="blank">{absence ?? waitingFor(newest[0])}</p>
        ) : (
          // Only the job's and the dev server's addresses report errors, so the frame never names a build.
          <Frame
            jobId={job.id}
            to={dev ? { mode: "dev" } : {}}
            version={dev ? undefined : job.activeBuildId!}
            title="The app"
            label={hotReload}
            width={width}
          />
        )}
      </section>
      {project.recipe !== "none" && <Logs job={job} builds={builds} reloads={!dev} fix={fix} />}
    </div>
  );
}

/** The daemon builds each new snapshot unasked, but not the one that a job starts from. */
function useHeadBuilds(job: Job, project: Project) {
  const { data: builds } = useQuery({
    ...buildsQuery(job.id, job.snapshotId!),
    placeholderData: keepPreviousData,
    gcTime: 0,
  });
  const { mutate, isIdle, error } = useAction(keyOfJob(job.id));
  const possible = project.recipe !== "none" && !isFinished(job);
  const wanted =
    possible && isIdle && builds?.length === 0 && !job.activeBuildId && job.violations.length === 0;
  useEffect(() => {
    if (wanted) mutate({ path: `/jobs/${job.id}/builds`, body: { kind: "preview" } });
  }, [wanted, mutate, job.id]);

  const kinds = new Set(builds?.map(({ kind }) => kind));
  let absence;
  if (isFinished(job)) absence = `The preview ended when the job was ${job.stage}.`;
  else if (!possible || (kinds.has("check") && !kinds.has("preview") && !job.activeBuildId)) {
    absence = "This project's recipe builds no preview.";
  } else if (error && kinds.size === 0 && !job.activeBuildId)
    absence = `${capitalised(error.problem.detail)}. ${error.problem.hint}`;
  return { builds: builds ?? [], absence };
}

function waitingFor(build?: Build) {
  if (build && isUnderWay(build))
    return build.progress?.step ?? `The first build ${STATUSES[build.status].sentence}.`;
  return "The app appears here once a build has passed.";
}

type FailureProps = { build: Build; showsOlder: boolean; fix: Props["fix"] };

function Failure({ build: { kind, status, errorSummary }, showsOlder, fix }: FailureProps) {
  const name = `the ${NAMES[kind]}`;
  const title = `${name} ${STATUSES[status].sentence}${showsOlder ? ". Below is the last good build" : ""}`;
  const action = fix && errorSummary && status === "failed" && (
    <button onClick={() => fix(requestToFix(name, errorSummary))}>Fix this</button>
  );
  return (
    <Notice tone="bad" title={capitalised(title)} action={action}>
      {errorSummary && (
        <div className="error-summary prose" tabIndex={0}>
          <Text>{errorSummary}</Text>
        </div>
      )}
    </Notice>
  );
}
