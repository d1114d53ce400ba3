// The addresses that hear of a project's stage changes.

import { useQuery } from "@tanstack/react-query";

import { keyOfProject, useAction, webhooksQuery } from "../api/queries";
import type { Webhook } from "../api/types";
import { Badge } from "../controls/Badge";
import { Dialog } from "../controls/Dialog";
import { Field } from "../controls/Field";
import { Loaded } from "../controls/Loaded";
import { RefusalNotice } from "../controls/Notice";
import { Prose, Text } from "../controls/Text";
import { Adding } from "./Adding";

export function Webhooks({ name }: { name: string }) {
  const remove = useAction(keyOfProject(name));
  const row = ({ id, url, lastError }: Webhook) => (
    <li className="entry" key={id}>
      <span className="file-name">
        <Text>{url}</Text>
      </span>
      {lastError && <Badge tone="bad">Failing</Badge>}
      <Dialog
        className="quiet danger push-right"
        label="Remove"
        title="Remove this webhook?"
        confirm={{
          label: "Remove webhook",
          danger: true,
          act: () => remove.mutate({ path: `/webhooks/${id}`, method: "DELETE" }),
        }}
      >
        <p>Its signing secret goes with it.</p>
      </Dialog>
      {lastError && <Prose>{lastError}</Prose>}
    </li>
  );
  return (
    <section className="stack" aria-label="Webhooks">
      <Adding<Webhook>
        project={name}
        title="New webhook"
        verb="Add"
        request={(body) => ({ path: `/projects/${name}/webhooks`, body })}
        secret={({ secret }) => ({
          title: "Copy the signing secret now. It is not shown again.",
          text: secret!,
        })}
      >
        <Field label="Address. Each stage change is posted to it, signed, and tried again if it fails.">
          <input name="url" type="url" required placeholder="https://example.com/hooks/anteroom" />
        </Field>
      </Adding>
      <RefusalNotice refusal={remove.error} />
      <Loaded query={useQuery(webhooksQuery(name))}>
        {(hooks) =>
          hooks.length > 0 ? (
            <ul className="card rows">{hooks.map(row)}</ul>
          ) : (
            <p className="card blank">No webhooks yet.</p>
          )
        }
      </Loaded>
    </section>
  );
}
