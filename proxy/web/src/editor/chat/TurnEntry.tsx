// One turn: what was asked, the steps so far, and how it ended.

import type { Job, Turn } from "../../api/types";
import { Ago } from "../../controls/Ago";
import { Badge } from "../../controls/Badge";
import { Hash } from "../../controls/Facts";
import { count } from "../../controls/format";
import { Violations } from "../../controls/Notice";
import { Prose, Text } from "../../controls/Text";
import { PageLink } from "../../shell/navigation";

const STEPS: Record<Turn["steps"][number]["kind"], string> = {
  asking: "",
  reading: "Looking: ",
  patching: "Patching: ",
  building: "",
  repairing: "Sent back: ",
  retrying: "Trying again. ",
};

export function TurnEntry({ job, turn }: { job: Job; turn: Turn }) {
  const { status, steps, tokens } = turn;
  const used = tokens.input + tokens.output;
  const list = (
    <ol className="steps">
      {steps.map(({ kind, text }, at) => (
        <li key={at} className={kind}>
          <Text>{STEPS[kind] + text.replace(/\n`{3,}$/gm, "")}</Text>
        </li>
      ))}
    </ol>
  );
  return (
    <article className={`turn ${status}`}>
      <div className="request">
        <Prose>{turn.input.message}</Prose>
      </div>
      <p className="byline muted">
        <Text>{turn.requestedBy}</Text> · <Ago time={turn.createdAt} />
      </p>
      {status === "running" ? (
        list
      ) : (
        <details>
          <summary className="muted">
            {count(steps.length, "step")}
            {used > 0 && ` · ${count(used, "token")}`}
            {status === "failed" && <Badge tone="bad">Failed</Badge>}
            {status === "cancelled" && <Badge tone="warning">Stopped</Badge>}
          </summary>
          <p className="context muted">
            <Text>{turn.contextSummary}</Text>
          </p>
          {list}
        </details>
      )}
      {turn.assistantMessage && <Prose>{turn.assistantMessage}</Prose>}
      {status !== "running" && <Violations violations={turn.validationErrors} />}
      {turn.snapshotId && (
        <p className="made">
          <Hash>{turn.snapshotId}</Hash> <Text>{turn.patchSummary ?? ""}</Text>
        </p>
      )}
      {turn.grantId && job.pendingGrantIds.includes(turn.grantId) && (
        <PageLink href={`/jobs/${job.id}`}>Decide on the review page</PageLink>
      )}
    </article>
  );
}
