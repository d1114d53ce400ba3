// Every thread of a job in the order of writing, also those whose lines have changed since.

import type { Comment, DiffFile } from "../api/types";
import { Badge } from "../controls/Badge";
import { LongLine } from "../controls/LongLine";
import { Path } from "../diff/FileName";
import { Composer } from "./Composer";
import { Thread } from "./Thread";
import { threadsOn } from "./useLineNotes";

type Props = { jobId: string; threads: Comment[]; files: DiffFile[]; go: (path: string) => void };

export function Conversation({ jobId, threads, files, go }: Props) {
  return (
    <section className="stack" aria-label="Conversation">
      {threads.length === 0 && (
        <p className="card blank">No comments yet. To comment on a line, choose its number in the diff.</p>
      )}
      {threads.map((thread) => {
        const place = thread.position ?? thread.anchor;
        const file = thread.position && files.find((file) => threadsOn(file, [thread]).length > 0);
        return (
          <Thread key={thread.id} thread={thread}>
            {place && (
              <>
                <div className="card-bar">
                  <span className="file-name">
                    <Path path={place.path} />:{place.line}
                  </span>
                  {!thread.position && <Badge tone="neutral">The line has changed</Badge>}
                  {file && (
                    <button className="quiet push-right" onClick={() => go(file.path)}>
                      Show in the diff
                    </button>
                  )}
                </div>
                {thread.lineText && (
                  <div className="quoted-line">
                    <LongLine>{thread.lineText.trimEnd()}</LongLine>
                  </div>
                )}
              </>
            )}
          </Thread>
        );
      })}
      <Composer
        jobId={jobId}
        label="Your comment on the whole job"
        verb="Comment"
        path={`/jobs/${jobId}/comments`}
      />
    </section>
  );
}
