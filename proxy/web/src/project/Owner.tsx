// A project's owner, as an admin sees them: login links, usage and quotas.

import { useQuery } from "@tanstack/react-query";
import type { SubmitEvent } from "react";

import { keyOfProject, usageQuery, useAction } from "../api/queries";
import type { Link, OwnerUsage } from "../api/types";
import { Dialog, fieldsOf } from "../controls/Dialog";
import { Field } from "../controls/Field";
import { RefusalNotice } from "../controls/Notice";
import { Text } from "../controls/Text";
import { Adding, linkSecret } from "./Adding";
import { QUOTAS, Usage } from "./Usage";

export function Owner({ name: project }: { name: string }) {
  const { data, error, isFetched } = useQuery(usageQuery(project));
  const unowned = error?.problem.code === "not_found";
  const usage = unowned ? undefined : data;
  if (!isFetched) return null;
  return (
    <section className="stack" aria-label="Owner">
      {unowned ? (
        <p className="muted">
          This project has no owner. An owner is an end user of your platform, who may edit, approve and
          release here, and sees nothing else.
        </p>
      ) : (
        <RefusalNotice refusal={error} />
      )}
      <Adding<Link>
        project={project}
        title="Login link for the owner"
        verb="Make the link"
        request={(fields) => ({ path: "/login-links", body: { ...fields, project } })}
        secret={linkSecret}
      >
        <Field label="End user's id on your platform">
          <input name="endUser" required readOnly={Boolean(usage)} defaultValue={usage?.owner.id} />
        </Field>
        <Field label="Name (optional)">
          <input name="name" autoComplete="off" defaultValue={usage?.owner.name} />
        </Field>
      </Adding>
      {usage && <Usage usage={usage} />}
      {usage && <Quotas owner={usage.owner} />}
    </section>
  );
}

function Quotas({ owner }: Pick<OwnerUsage, "owner">) {
  const action = useAction(keyOfProject(owner.project));
  const path = `/owners/${encodeURIComponent(owner.id)}`;
  const save = (event: SubmitEvent<HTMLFormElement>) => {
    event.preventDefault();
    const quotas = Object.entries(fieldsOf(event.currentTarget)).map(([key, text]) => [key, Number(text)]);
    action.mutate({ path: `${path}/quotas`, method: "PUT", body: Object.fromEntries(quotas) });
  };
  return (
    <>
      <form className="card" aria-label="Quotas" onSubmit={save}>
        <h2 className="card-bar">Quotas</h2>
        <div className="fields card-body quotas">
          {QUOTAS.map(({ key, label }) => (
            <Field key={key} label={key === "diskBytes" ? "Disk, in bytes" : label}>
              <input
                name={key}
                type="number"
                min={0}
                placeholder="Default"
                defaultValue={owner.quotas[key] ?? ""}
              />
            </Field>
          ))}
          <button className="primary" disabled={action.isPending}>
            Save
          </button>
        </div>
      </form>
      <RefusalNotice refusal={action.error} />
      <div className="buttons">
        <Dialog
          className="danger"
          label="Remove the owner"
          title="Remove this owner?"
          confirm={{ label: "Remove", danger: true, act: () => action.mutate({ path, method: "DELETE" }) }}
        >
          <p>
            <Text>{owner.name}</Text> loses every login at once. The project stays, with its jobs and
            releases.
          </p>
        </Dialog>
      </div>
    </>
  );
}
