// Whatever keeps a file's text from being saved, with the ways past it.

import { useMutation } from "@tanstack/react-query";

import { Dialog } from "../../controls/Dialog";
import { Field } from "../../controls/Field";
import { Notice, RefusalNotice } from "../../controls/Notice";
import { goTo } from "../../shell/navigation";
import { type Buffer, type Buffers, isUnsaved } from "./buffers";
import { hasClash, KEEP, settle } from "./text";

export function Obstacle({ buffers, path, buffer }: { buffers: Buffers; path: string; buffer: Buffer }) {
  const { text, refusal = null, instead } = buffer;
  const grant = useMutation({
    mutationFn: (reason: string) => buffers.requestGrant(path, reason),
    onSuccess: () => goTo(`/jobs/${buffers.jobId}`),
  });
  const retry = <button onClick={() => buffers.save(path)}>Try again</button>;
  if (!isUnsaved(buffer)) return <RefusalNotice refusal={refusal} action={retry} />;
  const orDiscard = (way: typeof retry) => (
    <>
      {way}
      <button onClick={() => buffers.discard(path)}>Discard my edit</button>
    </>
  );

  if (instead) {
    const restore = <button onClick={() => buffers.restore(path)}>Create it again</button>;
    return (
      <>
        <Notice
          tone="warning"
          title="This file was removed while you edited it"
          action={orDiscard(restore)}
        />
        <RefusalNotice refusal={refusal} />
      </>
    );
  }
  if (hasClash(buffer)) {
    const choices = (Object.keys(KEEP) as (keyof typeof KEEP)[]).map((side) => (
      <button key={side} onClick={() => buffers.type(path, settle(text, side))}>
        Keep {side}
      </button>
    ));
    return (
      <Notice tone="warning" title="The lines that you edited were changed meanwhile" action={choices}>
        <p>Both versions are below, between markers. Choose, or edit the markers away.</p>
      </Notice>
    );
  }
  const needsGrant = refusal?.problem.violations?.some(
    ({ code }) => code === "protected" || code === "not_writable",
  );
  const askForGrant = (
    <Dialog
      label="Ask for a grant"
      title="Ask a reviewer to allow this edit"
      confirm={{ label: "Ask", act: ({ reason }) => grant.mutate(reason!) }}
    >
      <Field label="Why it is needed">
        <textarea name="reason" required />
      </Field>
    </Dialog>
  );
  return (
    <RefusalNotice
      refusal={refusal && (grant.error ?? refusal)}
      action={orDiscard(needsGrant ? askForGrant : retry)}
    />
  );
}
