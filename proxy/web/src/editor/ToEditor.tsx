// The review page's ways into the editor.

import { useMutation, useQuery } from "@tanstack/react-query";

import { write } from "../api/client";
import { agentQuery, commentsQuery } from "../api/queries";
import type { Job } from "../api/types";
import { count } from "../controls/format";
import { RefusalNotice } from "../controls/Notice";
import { isFrozen } from "../jobs/stage";
import { goTo, PageLink } from "../shell/navigation";
import { editorOf } from "./address";
import { ask } from "./chat/agent";

export function ToEditor({ job }: { job: Job }) {
  const hasModel = Boolean(useQuery(agentQuery).data?.model);
  const comments = useQuery({ ...commentsQuery(job.id), enabled: hasModel });
  const open = comments.data?.filter(({ resolved }) => !resolved).length ?? 0;
  const send = useMutation({
    mutationFn: async () => {
      if (isFrozen(job)) await write({ path: `/jobs/${job.id}/request-changes`, body: {} });
      // Every turn is given the open comments, with their lines.
      await ask(job.id, { message: `Address the review's ${count(open, "open comment")}.` });
      goTo(editorOf(job.id));
    },
  });
  return (
    <>
      <div className="buttons to-editor">
        {hasModel && open > 0 && (
          <button disabled={send.isPending} onClick={() => send.mutate()}>
            Send comments to the agent
          </button>
        )}
        <PageLink className="button" href={editorOf(job.id)}>
          Open in the editor
        </PageLink>
      </div>
      <RefusalNotice refusal={send.error} />
    </>
  );
}
