// Audit events, newest first, with a search and an export.

import { useState } from "react";

import type { AuditEvent } from "../api/types";
import { Ago } from "../controls/Ago";
import { Badge } from "../controls/Badge";
import { capitalised, count, shortId } from "../controls/format";
import { LazyRows } from "../controls/Lazy";
import { LongLine } from "../controls/LongLine";
import { Text } from "../controls/Text";
import { PageLink } from "../shell/navigation";

/** `name` is that of the job or the project. */
export function AuditTrail({ name, events }: { name: string; events: AuditEvent[] }) {
  const [search, setSearch] = useState("");
  const words = (event: AuditEvent) =>
    [
      event.action.replaceAll("_", " "),
      event.refusal && "refused",
      event.actor,
      event.jobId,
      event.detail,
    ].join(" ");
  const found = events.filter((event) => words(event).toLowerCase().includes(search.toLowerCase()));
  return (
    <section className="stack" aria-label="Audit trail">
      <div className="filters">
        <input
          type="search"
          aria-label="Search the audit trail"
          placeholder="Search the audit trail"
          aria-keyshortcuts="/"
          value={search}
          onChange={(event) => setSearch(event.target.value)}
        />
        <button onClick={() => save(`${name}-audit.jsonl`, found)}>
          Export {count(found.length, "event")}
        </button>
      </div>
      <div className="card audit">
        {found.length === 0 && <p className="blank">No event matches.</p>}
        <LazyRows
          items={found.toReversed()}
          eagerRows={200}
          rowsOf={() => 2}
          row={(event, at) => (
            <div className="entry" key={found.length - at}>
              <strong>{capitalised(event.action.replaceAll("_", " "))}</strong>
              {event.refusal && <Badge tone="bad">Refused</Badge>}
              {event.jobId && event.jobId !== name && (
                <PageLink href={`/jobs/${event.jobId}`}>job {shortId(event.jobId)}</PageLink>
              )}
              <span className="muted push-right">
                <Text>{event.actor}</Text> · <Ago time={event.at} />
              </span>
              {event.detail && (
                <div className="prose">
                  <LongLine>{event.detail}</LongLine>
                </div>
              )}
            </div>
          )}
        />
      </div>
    </section>
  );
}

/** As JSON Lines: a spreadsheet would run an author's text in a CSV file as a formula. */
function save(download: string, events: AuditEvent[]) {
  const href = URL.createObjectURL(
    new Blob(
      events.map((event) => `${JSON.stringify(event)}\n`),
      { type: "application/jsonl" },
    ),
  );
  Object.assign(document.createElement("a"), { href, download }).click();
  URL.revokeObjectURL(href);
}
