// What a job's servers have printed and its pages have reported. They can say anything, so it stays plain text.

import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";

import { previewLogQuery } from "../api/queries";
import { LongLine } from "../controls/LongLine";

const MOST_ENTRIES = 300;
const PAGE = "[page] ";

/** For review, where it appears once there is something in it. */
export function PreviewLog({ jobId }: { jobId: string }) {
  const text = useQuery(previewLogQuery(jobId)).data?.text;
  if (!text) return null;
  return (
    <details className="card build">
      <summary>
        <strong>Preview log</strong>
        <span className="muted">of all this job's snapshots</span>
      </summary>
      <Entries entries={entriesOf(text)} />
    </details>
  );
}

export function Entries({
  entries,
  besideError,
}: {
  entries: string[];
  besideError?: (error: string) => ReactNode;
}) {
  return (
    <div className="log" role="log" aria-label="Preview log" aria-live="off" tabIndex={0}>
      <div>
        {entries.length === 0 && <p className="muted">The app's errors and output appear here.</p>}
        {entries.map((entry, at) => (
          <div
            key={at}
            className={isError(entry) ? "report bad" : entry.startsWith(PAGE) ? "report warning" : ""}
          >
            <span>
              <LongLine>{entry}</LongLine>
            </span>
            {isError(entry) && besideError?.(entry.slice(PAGE.length))}
          </div>
        ))}
      </div>
    </div>
  );
}

/** An indented line belongs to the one above. Each load of a page repeats its reports, so only the last stays. */
export function entriesOf(text: string) {
  const entries = text
    .trimEnd()
    .split(/\n(?![ \t])/)
    .slice(-MOST_ENTRIES);
  return entries.filter((entry, at) => entry && !(entry.startsWith(PAGE) && entries.includes(entry, at + 1)));
}

/** A blocked request is for the project's config to allow, which the agent cannot change. */
export const isError = (entry: string) =>
  entry.startsWith(PAGE) && !entry.startsWith(`${PAGE}Blocked a request`);
