// An author's requests to change protected or unlisted paths, each with the exact change that it asks for.

import { useQuery } from "@tanstack/react-query";
import { useState } from "react";

import { grantQuery, keyOfJob, useAction } from "../api/queries";
import type { Grant } from "../api/types";
import { Ago } from "../controls/Ago";
import { Badge, type Tone } from "../controls/Badge";
import { Field } from "../controls/Field";
import { Loaded } from "../controls/Loaded";
import { RefusalNotice } from "../controls/Notice";
import { Prose, Text } from "../controls/Text";
import { Path } from "../diff/FileName";
import { Files } from "../diff/Files";
import { useAtLeast } from "../shell/role";

const STATUSES: Record<Grant["status"], [string, Tone]> = {
  pending: ["Waits for you", "warning"],
  allowed: ["Allowed", "good"],
  denied: ["Denied", "bad"],
  lapsed: ["Lapsed", "neutral"],
};

export function Grants({ grants, show }: { grants: Grant[]; show: (snapshotId: string) => void }) {
  const mayDecide = useAtLeast("reviewer");
  return grants.map((grant) => {
    const [label, tone] = STATUSES[grant.status];
    const isForOthers = grant.status === "pending" && !mayDecide;
    const packages = Object.entries(grant.packages).map(([name, range]) => `package ${name}@${range}`);
    const refused = [...grant.paths, ...packages];
    return (
      <div key={grant.id} className={`card grant ${grant.status}`} role="group" aria-label="Grant">
        <div className="card-bar">
          <h2>
            <Text>{grant.requestedBy}</Text> {grant.status === "pending" ? "asks" : "asked"} for a grant
          </h2>
          <Badge tone={tone}>{isForOthers ? "Waits for a reviewer" : label}</Badge>
          <span className="muted push-right">
            <Ago time={grant.createdAt} />
          </span>
        </div>
        <div className="stack card-body">
          <Prose>{grant.reason}</Prose>
          <div>
            <span className="muted">The policy alone would refuse:</span>
            <ul className="violations" tabIndex={0}>
              {refused.map((name) => (
                <li key={name}>
                  <code>
                    <Path path={name} />
                  </code>
                </li>
              ))}
            </ul>
          </div>
          {grant.decidedBy && (
            <Prose>{`${label} by ${grant.decidedBy}${grant.note ? `: ${grant.note}` : "."}`}</Prose>
          )}
          {grant.status === "pending" && mayDecide && <Question grant={grant} show={show} />}
        </div>
      </div>
    );
  });
}

/** The buttons come with the change, so that nothing can be allowed unseen. */
function Question({ grant, show }: { grant: Grant; show: (snapshotId: string) => void }) {
  const [note, setNote] = useState("");
  const decision = useAction<Grant>(
    keyOfJob(grant.jobId),
    ({ snapshotId }) => snapshotId && show(snapshotId),
  );
  const decide = (allow: boolean) =>
    decision.mutate({ path: `/grants/${grant.id}/decision`, body: { allow, note: note || undefined } });
  return (
    <Loaded query={useQuery(grantQuery(grant.id))}>
      {({ files }) => (
        <>
          <Files files={files} />
          <p className="muted">
            Nothing of it has been built. Allowing it adds exactly this to the job and builds it; landing
            still needs an approval.
          </p>
          <RefusalNotice refusal={decision.error} />
          <div className="fields">
            <Field label="Note for the author (optional)">
              <input value={note} onChange={(event) => setNote(event.target.value)} />
            </Field>
            <button className="danger" disabled={decision.isPending} onClick={() => decide(false)}>
              Deny
            </button>
            <button className="primary" disabled={decision.isPending} onClick={() => decide(true)}>
              Allow
            </button>
          </div>
        </>
      )}
    </Loaded>
  );
}
