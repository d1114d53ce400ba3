// A box for a comment or a reply. Its draft outlasts a reload, a new snapshot and a lost login.

import type { KeyboardEvent, SubmitEvent } from "react";

import { keyOfJob, useAction } from "../api/queries";
import { RefusalNotice } from "../controls/Notice";
import { useStored } from "../controls/stored";

type Props = {
  jobId: string;
  label: string;
  verb: string;
  path: string;
  /** Sent along with the text. */
  fields?: Record<string, string | number>;
  /** Given for a box that was opened on request, which then takes the focus. */
  close?: () => void;
};

export function Composer({ jobId, label, verb, path, fields, close }: Props) {
  const [draft = "", setDraft] = useStored<string>(
    ["draft", path, fields?.path, fields?.side, fields?.line].join(" "),
  );
  const send = useAction(keyOfJob(jobId), () => {
    setDraft(undefined);
    close?.();
  });
  const submit = (event: SubmitEvent) => {
    event.preventDefault();
    if (!send.isPending) send.mutate({ path, body: { ...fields, body: draft } });
  };
  const press = (event: KeyboardEvent<HTMLFormElement>) => {
    if (event.key === "Escape") close?.();
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.currentTarget.requestSubmit();
  };
  return (
    <form className="composer" onSubmit={submit} onKeyDown={press}>
      <RefusalNotice refusal={send.error} />
      <textarea
        required
        autoFocus={Boolean(close)}
        aria-label={label}
        placeholder={label}
        value={draft}
        onChange={(event) => setDraft(event.target.value || undefined)}
      />
      <div className="buttons">
        {close && (
          <button type="button" onClick={close}>
            Cancel
          </button>
        )}
        <button className="primary" disabled={send.isPending}>
          {verb}
        </button>
      </div>
    </form>
  );
}
