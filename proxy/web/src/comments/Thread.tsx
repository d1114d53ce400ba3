// A comment with its replies. A resolved one folds.

import "./comments.css";

import { type ReactNode, useRef, useState } from "react";

import { keyOfJob, useAction } from "../api/queries";
import type { Comment } from "../api/types";
import { Ago } from "../controls/Ago";
import { Badge } from "../controls/Badge";
import { RefusalNotice } from "../controls/Notice";
import { Prose, Text } from "../controls/Text";
import { Composer } from "./Composer";

export function Thread({ thread, children: place }: { thread: Comment; children?: ReactNode }) {
  const { id, jobId, resolved } = thread;
  const [replying, setReplying] = useState(false);
  const reply = useRef<HTMLButtonElement>(null);
  const resolve = useAction(keyOfJob(jobId));
  const stopReplying = () => {
    setReplying(false);
    reply.current?.focus();
  };
  const messages = [thread, ...thread.replies].map(({ author, body, createdAt }, at) => (
    <div className="message" key={at}>
      <strong>
        <Text>{author}</Text>
      </strong>{" "}
      <span className="muted">
        <Ago time={createdAt} />
      </span>
      <Prose>{body}</Prose>
    </div>
  ));
  return (
    <article className="card thread">
      {place}
      {resolved ? (
        <details>
          <summary>
            <Badge tone="good">Resolved</Badge>
            <span className="clipped muted">
              <Text>{thread.body}</Text>
            </span>
          </summary>
          {messages}
        </details>
      ) : (
        messages
      )}
      <RefusalNotice refusal={resolve.error} />
      {replying && (
        <Composer
          jobId={jobId}
          label="Your reply"
          verb="Send"
          path={`/comments/${id}/replies`}
          close={stopReplying}
        />
      )}
      <div className="thread-actions">
        <button ref={reply} className="quiet" onClick={() => setReplying(true)}>
          Reply
        </button>
        <button
          className="quiet"
          onClick={() =>
            resolve.mutate({ path: `/comments/${id}/resolution`, body: { resolved: !resolved } })
          }
        >
          {resolved ? "Reopen" : "Resolve"}
        </button>
      </div>
    </article>
  );
}
