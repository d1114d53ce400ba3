// The pane of what a snapshot does when it runs: its preview, if the recipe has one, and its builds.

import { useQuery } from "@tanstack/react-query";
import { useState } from "react";

import { buildsQuery, snapshotsQuery } from "../api/queries";
import type { Job } from "../api/types";
import { Builds } from "../builds/Builds";
import { Loaded } from "../controls/Loaded";
import { isFinished } from "../jobs/stage";
import { Preview } from "../preview/Preview";
import { PreviewLog } from "../preview/PreviewLog";
import { Shares } from "../preview/Shares";
import { useAtLeast } from "../shell/role";

export function Result({ job, snapshotId }: { job: Job; snapshotId: string }) {
  const own = useQuery(buildsQuery(job.id, snapshotId));
  const { data: timeline } = useQuery(snapshotsQuery(job.id));
  const baseId = timeline?.find((it) => it.snapshotId === snapshotId)?.baseSnapshotId ?? job.baseSnapshotId!;
  const { data: baseBuilds = [] } = useQuery(buildsQuery(job.id, baseId));
  const isReviewer = useAtLeast("reviewer");
  const [sharing, setSharing] = useState(false);
  return (
    <div className="pane result">
      <Loaded query={own}>
        {(builds) => {
          const previewed = builds.some((build) => build.kind === "preview");
          const shown = builds.find((build) => build.kind === "preview" && build.status === "succeeded");
          const shared = { job, snapshotId, builds, baseBuilds };
          return (
            <>
              {previewed && (
                <Preview {...shared} baseId={baseId}>
                  {shown && isReviewer && (
                    <button className="quiet" aria-expanded={sharing} onClick={() => setSharing(!sharing)}>
                      Share
                    </button>
                  )}
                </Preview>
              )}
              {sharing && shown && !isFinished(job) && <Shares job={job} buildId={shown.id} />}
              <Builds {...shared} alone={!previewed} />
              {previewed && <PreviewLog jobId={job.id} />}
            </>
          );
        }}
      </Loaded>
    </div>
  );
}
