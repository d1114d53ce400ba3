// A build's log, followed to its end.

import { useQuery } from "@tanstack/react-query";
import { useMemo } from "react";

import { logQuery } from "../api/queries";
import { LazyRows } from "../controls/Lazy";
import { LongLine } from "../controls/LongLine";
import { RefusalNotice } from "../controls/Notice";

// eslint-disable-next-line no-control-regex -- colour codes begin with ESC
const COLOURS = /\x1b\[[0-9;?]*[A-Za-z]/g;

export function BuildLog({ jobId, buildId }: { jobId: string; buildId: string }) {
  const { data: log, error } = useQuery(logQuery(jobId, buildId));
  const text = log?.text;
  const lines = useMemo(
    () =>
      text
        ?.replace(COLOURS, "")
        .trimEnd()
        .split(/\r\n?|\n/) ?? [],
    [text],
  );
  if (error && !log) return <RefusalNotice refusal={error} />;
  return (
    <div className="log" role="log" aria-label="Build log" aria-live="off" tabIndex={0}>
      <div>
        {text ? (
          <LazyRows
            items={lines}
            eagerRows={300}
            wanted={lines.length - 1}
            row={(line, at) => (
              <div key={at}>
                <LongLine>{line}</LongLine>
              </div>
            )}
          />
        ) : (
          <span className="muted">{log?.complete ? "The build wrote nothing." : "Waiting for output…"}</span>
        )}
      </div>
    </div>
  );
}
