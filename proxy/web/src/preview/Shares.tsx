// Links that show a job's preview to someone who has no login.

import { useQuery } from "@tanstack/react-query";

import { keyOfProject, sharesQuery, useAction } from "../api/queries";
import type { CreatedShare, Job, Share } from "../api/types";
import { Ago } from "../controls/Ago";
import { Dialog } from "../controls/Dialog";
import { Field } from "../controls/Field";
import { RefusalNotice } from "../controls/Notice";
import { Text } from "../controls/Text";
import { Adding } from "../project/Adding";

const HOUR_MS = 3_600_000;

/** `buildId` is the preview on the screen. */
export function Shares({ job, buildId }: { job: Job; buildId: string }) {
  const { data: shares = [], error } = useQuery(sharesQuery(job));
  const revoke = useAction(keyOfProject(job.project));
  const path = `/jobs/${job.id}/shares`;
  const row = (share: Share) => (
    <li className="entry" key={share.id}>
      <strong>
        {!share.buildId
          ? "The latest snapshot"
          : share.buildId === buildId
            ? "This snapshot"
            : "Another snapshot"}
      </strong>
      <span className="muted push-right">
        by <Text>{share.createdBy}</Text> · ends <Ago time={share.expiresAt} />
      </span>
      <Dialog
        className="quiet danger"
        label="Revoke"
        title="Revoke this link?"
        confirm={{
          label: "Revoke link",
          danger: true,
          act: () => revoke.mutate({ path: `${path}/${share.id}`, method: "DELETE" }),
        }}
      >
        <p>It ends at once, also for those who have it open.</p>
      </Dialog>
    </li>
  );
  return (
    <section className="stack" aria-label="Share links">
      <Adding<CreatedShare>
        project={job.project}
        title="Share with a guest"
        verb="Make the link"
        request={({ shows, hours }) => ({
          path,
          body: { buildId: shows, expiresAt: new Date(Date.now() + Number(hours) * HOUR_MS) },
        })}
        secret={({ url }) => ({ title: "Copy the link now. It opens with no login.", text: url })}
      >
        <Field label="Shows">
          <select name="shows">
            <option value={buildId}>This snapshot</option>
            <option value="">The latest snapshot</option>
          </select>
        </Field>
        <Field label="Ends">
          <select name="hours" defaultValue={7 * 24}>
            <option value={1}>In an hour</option>
            <option value={24}>In a day</option>
            <option value={7 * 24}>In 7 days</option>
          </select>
        </Field>
      </Adding>
      <RefusalNotice refusal={revoke.error ?? error} />
      {shares.length > 0 && <ul className="card rows">{shares.map(row)}</ul>}
    </section>
  );
}
