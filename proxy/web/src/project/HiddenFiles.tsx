// What the target has and the mirror leaves out, and the way to start a new mirror.

import { useQuery } from "@tanstack/react-query";

import { keyOfProject, leftOutQuery, useAction } from "../api/queries";
import { Badge } from "../controls/Badge";
import { Dialog } from "../controls/Dialog";
import { capitalised } from "../controls/format";
import { LazyRows } from "../controls/Lazy";
import { Loaded } from "../controls/Loaded";
import { RefusalNotice } from "../controls/Notice";
import { Path } from "../diff/FileName";

export function HiddenFiles({ name }: { name: string }) {
  const purge = useAction(keyOfProject(name));
  return (
    <section className="stack" aria-label="Hidden files">
      <p className="muted">
        No author, model or build sees these. To hide more, add to <code>policy.hidden</code> in the config.
      </p>
      <Loaded query={useQuery(leftOutQuery(name))}>
        {(files) => (
          <div className="card">
            {files.length === 0 && <p className="blank">The mirror has every file of the target.</p>}
            <LazyRows
              items={files}
              eagerRows={200}
              rowsOf={() => 2}
              row={({ path, detail }) => (
                <div className="entry" key={path}>
                  <span className="file-name">
                    <Path path={path} />
                  </span>
                  <span className="muted push-right">{capitalised(detail)}</span>
                </div>
              )}
            />
          </div>
        )}
      </Loaded>
      <RefusalNotice refusal={purge.error} />
      <div className="buttons">
        <span role="status">{purge.isSuccess && <Badge tone="good">A new mirror has begun</Badge>}</span>
        <Dialog
          className="danger"
          label="Purge the mirror"
          title="Start a new mirror?"
          disabled={purge.isPending}
          confirm={{
            label: "Purge",
            danger: true,
            act: () => purge.mutate({ path: `/projects/${name}/purge` }),
          }}
        >
          <p>
            Use this when a secret was once committed. Open jobs move to the new mirror, and their earlier
            snapshots, builds and logs become an admin's alone. What authors have already fetched stays with
            them.
          </p>
        </Dialog>
      </div>
    </section>
  );
}
