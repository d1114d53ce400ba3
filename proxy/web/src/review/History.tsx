// The job's audit trail, fetched when it is opened.

import { useQuery } from "@tanstack/react-query";
import { useState } from "react";

import { auditQuery } from "../api/queries";
import { Ago } from "../controls/Ago";
import { Badge } from "../controls/Badge";
import { capitalised } from "../controls/format";
import { RefusalNotice } from "../controls/Notice";
import { Prose, Text } from "../controls/Text";

export function History({ jobId }: { jobId: string }) {
  const [open, setOpen] = useState(false);
  const events = useQuery({ ...auditQuery(jobId), enabled: open });
  return (
    <details className="card history" onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary className="card-bar">
        <h2>Audit trail</h2>
      </summary>
      <RefusalNotice refusal={events.error} />
      <ol>
        {events.data?.map((event, at) => (
          <li key={at}>
            <strong>{capitalised(event.action.replaceAll("_", " "))}</strong>
            {event.refusal && <Badge tone="bad">Refused</Badge>}
            <span className="muted push-right">
              <Text>{event.actor}</Text> · <Ago time={event.at} />
            </span>
            {event.detail && <Prose>{event.detail}</Prose>}
          </li>
        ))}
      </ol>
    </details>
  );
}
