// What the job is for, and the way to review and back.

import { useMutation } from "@tanstack/react-query";

import { write } from "../api/client";
import { keyOfJob, useAction } from "../api/queries";
import type { Job } from "../api/types";
import { Badge } from "../controls/Badge";
import { subjectAndBody } from "../controls/format";
import { Notice, RefusalNotice } from "../controls/Notice";
import { Text } from "../controls/Text";
import { Path } from "../diff/FileName";
import { isFinished, isFrozen } from "../jobs/stage";
import { goTo, PageLink } from "../shell/navigation";
import type { Buffers } from "./files/buffers";
import { SIDEBAR } from "./files/Sidebar";

type Props = { job: Job; buffers: Buffers; working: boolean; open: (path: string) => void };

export function EditorHeader({ job, buffers, working, open }: Props) {
  const review = `/jobs/${job.id}`;
  const withdraw = useAction(keyOfJob(job.id));
  const submit = useMutation({
    mutationFn: async () => {
      await buffers.saveAll();
      if (buffers.unsaved().length > 0) return;
      await write({ path: `${review}/request-approval` });
      goTo(review);
    },
  });
  const [unsaved] = buffers.unsaved();

  return (
    <>
      <header className="editor-top">
        <h1 className="clipped">
          <Text>{subjectAndBody(job.requirement).subject}</Text>
        </h1>
        <span className="muted clipped">{job.project}</span>
        <span className="badges" role="status">
          {working && <Badge tone="busy">The agent is working</Badge>}
        </span>
        <div className="buttons">
          <button className="drawer-only" popoverTarget={SIDEBAR}>
            Files
          </button>
          {isFrozen(job) || isFinished(job) ? (
            <PageLink className="button" href={review}>
              Open the review
            </PageLink>
          ) : (
            <button
              className="primary"
              disabled={working || submit.isPending}
              onClick={() => submit.mutate()}
            >
              Submit for review
            </button>
          )}
        </div>
      </header>
      {isFrozen(job) && (
        <Notice
          tone="warning"
          title="This job is frozen for review"
          action={
            <button
              disabled={withdraw.isPending}
              onClick={() => withdraw.mutate({ path: `${review}/withdraw` })}
            >
              Withdraw it and edit
            </button>
          }
        />
      )}
      {submit.isSuccess && unsaved && buffers.isStuck(unsaved) && (
        <Notice
          tone="bad"
          title={
            <>
              Not submitted: <Path path={unsaved} /> has text that could not be saved
            </>
          }
          action={<button onClick={() => (open(unsaved), submit.reset())}>Open it</button>}
        />
      )}
      <RefusalNotice refusal={withdraw.error} />
      <RefusalNotice refusal={submit.error} action={<button onClick={submit.reset}>Dismiss</button>} />
    </>
  );
}
