// What the running app has said, and the head's builds.

import { useQuery } from "@tanstack/react-query";
import { useEffect, useRef, useState } from "react";

import { buildsQuery, previewLogQuery } from "../../api/queries";
import type { Build, Job } from "../../api/types";
import { Builds } from "../../builds/Builds";
import { Choice } from "../../controls/Choice";
import { count } from "../../controls/format";
import { RefusalNotice } from "../../controls/Notice";
import { useStored } from "../../controls/stored";
import { Entries, entriesOf, isError } from "../../preview/PreviewLog";
import { requestToFix } from "../chat/agent";

type Props = {
  job: Job;
  builds: Build[];
  /** Whether each good build loads the page anew. */
  reloads: boolean;
  fix?: (message: string) => void;
};

export function Logs({ job, builds, reloads, fix }: Props) {
  const [tab, setTab] = useState("log");
  const [since, setSince] = useStored<string>(`log ${job.id}`);
  const { data: log, error } = useQuery(previewLogQuery(job.id, since));
  const { data: baseBuilds = [] } = useQuery({
    ...buildsQuery(job.id, job.baseSnapshotId!),
    enabled: tab === "builds",
  });

  // As in a browser's console, a new page starts with a clear log, so a mended error does not linger.
  const loaded = useRef(job.activeBuildId);
  useEffect(() => {
    if (reloads && loaded.current && loaded.current !== job.activeBuildId && log?.text) setSince(log.cursor);
    loaded.current = job.activeBuildId;
  }, [reloads, job.activeBuildId, log, setSince]);

  const entries = entriesOf(log?.text ?? "");
  const errors = entries.filter(isError).length;
  const tabs = [
    { value: "log", label: <>Log {errors > 0 && <span className="tally">{count(errors, "error")}</span>}</> },
    { value: "builds", label: "Builds" },
  ];
  return (
    <section className="card logs" aria-label="Log and builds">
      <header className="card-bar">
        <Choice label="Output" look="tabs" options={tabs} value={tab} choose={setTab} />
        {tab === "log" && (
          <div className="buttons push-right">
            {since && (
              <button className="quiet" onClick={() => setSince(undefined)}>
                Show earlier
              </button>
            )}
            <button className="quiet" disabled={!log?.text} onClick={() => setSince(log!.cursor)}>
              Clear
            </button>
          </div>
        )}
      </header>
      <RefusalNotice refusal={log ? null : error} />
      {tab === "builds" ? (
        <Builds
          job={job}
          snapshotId={job.snapshotId!}
          builds={builds}
          baseBuilds={baseBuilds}
          alone={false}
        />
      ) : (
        <Entries
          entries={entries}
          besideError={(report) =>
            fix && (
              <button onClick={() => fix(requestToFix("this error in the preview", report))}>Fix this</button>
            )
          }
        />
      )}
    </section>
  );
}
