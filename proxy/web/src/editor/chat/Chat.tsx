// The conversation with the agent. The daemon stores every turn, and this browser the message being written.

import { useEffect, useRef } from "react";

import { keyOfJob, useAction } from "../../api/queries";
import type { Job } from "../../api/types";
import { Loaded } from "../../controls/Loaded";
import { RefusalNotice } from "../../controls/Notice";
import { useStored } from "../../controls/stored";
import { Text } from "../../controls/Text";
import { Path } from "../../diff/FileName";
import { type Agent, draftKey } from "./agent";
import { MessageBox, NoModel } from "./MessageBox";
import { TurnEntry } from "./TurnEntry";

type Props = {
  job: Job;
  agent: Agent;
  hidden: boolean;
  locked: boolean;
  /** The file that goes with the next message, until `forget`. */
  about?: string | null;
  forget: () => void;
};

export function Chat({ job, agent, hidden, locked, about, forget }: Props) {
  const { settings, turns, send, running } = agent;
  const [draft = "", setDraft] = useStored<string>(draftKey(job.id));
  const cancel = useAction(keyOfJob(job.id));
  const scroller = useRef<HTMLDivElement>(null);
  // The column is reversed, so this is its end.
  useEffect(() => void (scroller.current!.scrollTop = 0), [turns.data?.length]);
  return (
    <section className="card chat" aria-label="Chat" hidden={hidden}>
      <header className="card-bar">
        <h2>Chat</h2>
        <span className="muted clipped push-right">
          <Text>{settings?.model ?? ""}</Text>
        </span>
      </header>
      <div ref={scroller} className="turns" role="log" aria-label="Turns" tabIndex={0}>
        <div>
          <Loaded query={turns}>
            {(all) =>
              all.length === 0 && settings?.model ? (
                <p className="blank">
                  Say what should change. The agent edits the files and builds them, and nothing lands until a
                  person approves it.
                </p>
              ) : (
                all.toReversed().map((turn) => <TurnEntry key={turn.turnId} job={job} turn={turn} />)
              )
            }
          </Loaded>
          {settings && <NoModel agent={settings} />}
        </div>
      </div>
      <RefusalNotice refusal={send.error ?? cancel.error} />
      {settings?.model && (
        <MessageBox
          label="Message to the agent"
          verb="Send"
          disabled={locked || !agent.ready}
          sending={send.isPending}
          draft={draft}
          setDraft={setDraft}
          send={() => send.mutate(draft, { onSuccess: () => setDraft(undefined) })}
        >
          {running && (
            <button
              type="button"
              disabled={cancel.isPending}
              onClick={() => cancel.mutate({ path: `/turns/${running.turnId}/cancel` })}
            >
              Stop
            </button>
          )}
          {about && (
            <button
              type="button"
              className="about"
              title="Leave this file out of the message"
              onClick={forget}
            >
              <span className="clipped">
                About <Path path={about} />
              </span>
              <span aria-hidden>×</span>
            </button>
          )}
        </MessageBox>
      )}
    </section>
  );
}
