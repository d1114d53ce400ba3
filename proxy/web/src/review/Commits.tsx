// When a project keeps snapshots, what a later one took back still enters its history, so each commit is shown.

import { useQuery } from "@tanstack/react-query";

import { commitsQuery } from "../api/queries";
import { count } from "../controls/format";
import { Loaded } from "../controls/Loaded";
import { Notice } from "../controls/Notice";
import { Prose } from "../controls/Text";
import { Files } from "../diff/Files";

export function Commits({ jobId, snapshotId }: { jobId: string; snapshotId: string }) {
  return (
    <Loaded query={useQuery(commitsQuery(jobId, snapshotId))}>
      {(commits) =>
        commits.length > 0 && (
          <section className="stack" aria-label="Commits">
            <Notice tone="busy" title={`This change lands as ${count(commits.length, "commit")}`}>
              <p>Each of them enters the history, with whatever a later one takes back.</p>
            </Notice>
            {commits.map((commit, at) => (
              <div key={commit.snapshotId}>
                <div className="commit-heading">
                  <h2>
                    Commit {at + 1} of {commits.length}
                  </h2>
                  <Prose>{commit.summary}</Prose>
                </div>
                <Files
                  files={commit.files}
                  range={{ jobId, snapshotId: commit.snapshotId, since: commits[at - 1]?.snapshotId }}
                />
              </div>
            ))}
          </section>
        )
      }
    </Loaded>
  );
}
