// Where a person writes to the agent, and what stands there when the daemon has no model.

import type { KeyboardEvent, ReactNode, SubmitEvent } from "react";

import type { Agent } from "../../api/types";
import { Notice, withCode } from "../../controls/Notice";

type Props = {
  label: string;
  verb: string;
  autoFocus?: boolean;
  /** The person can still write. */
  disabled: boolean;
  /** The draft is cleared once it has gone, so nothing may be added meanwhile. */
  sending: boolean;
  draft: string;
  setDraft: (draft?: string) => void;
  send: () => void;
  /** Stands beside the button. */
  children: ReactNode;
};

export function MessageBox({
  label,
  verb,
  autoFocus,
  disabled,
  sending,
  draft,
  setDraft,
  send,
  children,
}: Props) {
  const blocked = disabled || sending || !draft.trim();
  const submit = (event: SubmitEvent | KeyboardEvent) => {
    event.preventDefault();
    if (!blocked) send();
  };
  const press = (event: KeyboardEvent) => {
    if (event.key === "Enter" && !event.shiftKey && !event.nativeEvent.isComposing) submit(event);
  };
  return (
    <form className="message-box" onSubmit={submit}>
      <textarea
        autoFocus={autoFocus}
        aria-label={label}
        aria-keyshortcuts="m"
        placeholder={label}
        enterKeyHint="send"
        readOnly={sending}
        value={draft}
        onChange={(event) => setDraft(event.target.value || undefined)}
        onKeyDown={press}
      />
      <div>
        {children}
        <button className="primary push-right" disabled={blocked}>
          {verb}
        </button>
      </div>
    </form>
  );
}

export function NoModel({ agent: { hint } }: { agent: Agent }) {
  if (!hint) return null;
  return (
    <Notice tone="neutral" title="The agent has no model">
      <p>{withCode(hint.replace(/ANTEROOM_\w+/g, "`$&`"))}</p>
      <p>You can still edit files, preview them and submit the job.</p>
    </Notice>
  );
}
