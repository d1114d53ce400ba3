// The file that is open: its text or its picture.

import { useMutation, useQuery } from "@tanstack/react-query";
import { useEffect, useRef, useSyncExternalStore } from "react";

import { filesQuery } from "../../api/queries";
import type { Job } from "../../api/types";
import { Badge } from "../../controls/Badge";
import { Dialog } from "../../controls/Dialog";
import { Field } from "../../controls/Field";
import { Notice, RefusalNotice } from "../../controls/Notice";
import { Path } from "../../diff/FileName";
import { Image, isImage } from "../../diff/Images";
import { type Buffers, isUnsaved, patch } from "./buffers";
import type { mount } from "./codemirror";
import { Obstacle } from "./Obstacle";

type Props = {
  job: Job;
  path: string;
  buffers: Buffers;
  locked: boolean;
  open: (path?: string) => void;
  close: () => void;
};

export function OpenFile({ job, path, buffers, locked, open, close }: Props) {
  const buffer = useSyncExternalStore(buffers.watch, () => buffers.get(path));
  useEffect(() => void buffers.pull(path), [buffers, path, job.snapshotId]);
  const unsaved = buffer && isUnsaved(buffer);
  const isText = unsaved || (buffer?.loaded && !buffer.instead);

  const change = useMutation({
    mutationFn: async (to?: string) => {
      // First, so that the timeline has the last of the text.
      await buffers.save(path);
      if (to) {
        await patch(job.id, `Rename ${path} to ${to}`, { op: "rename_file", path, to });
        buffers.move(path, to);
      } else {
        await patch(job.id, `Delete ${path}`, { op: "delete_file", path });
        buffers.discard(path);
      }
      open(to);
    },
  });

  return (
    <section className="card open-file" aria-label="Open file">
      <header className="card-bar">
        <h2 className="file-name">
          <Path path={path} />
        </h2>
        {isText &&
          (buffers.isStuck(path) ? (
            <Badge tone="bad">Not saved</Badge>
          ) : (
            <span className="muted">{unsaved ? "Saving…" : locked ? "Read only" : "Saved"}</span>
          ))}
        <div className="buttons push-right">
          {!locked && buffer?.instead !== "nothing" && (
            <>
              <Dialog
                className="quiet"
                label="Rename"
                title="Rename or move this file"
                confirm={{ label: "Rename file", act: ({ to }) => to !== path && change.mutate(to) }}
              >
                <Field label="New path">
                  <input name="to" required defaultValue={path} spellCheck={false} autoCapitalize="off" />
                </Field>
              </Dialog>
              <Dialog
                className="quiet"
                label="Delete"
                title="Delete this file?"
                confirm={{ label: "Delete file", danger: true, act: () => change.mutate(undefined) }}
              >
                <p>The timeline keeps what was saved of it.</p>
              </Dialog>
            </>
          )}
          <button className="quiet" aria-keyshortcuts="x" onClick={close}>
            Close
          </button>
        </div>
      </header>
      <RefusalNotice refusal={change.error} />
      {buffer && <Obstacle buffers={buffers} path={path} buffer={buffer} />}
      {isText ? (
        <Code buffers={buffers} path={path} locked={locked} />
      ) : buffer?.instead === "binary" ? (
        <Binary job={job} path={path} />
      ) : (
        buffer?.instead && <p className="blank">The job has no such file now.</p>
      )}
    </section>
  );
}

function Code({ buffers, path, locked }: Pick<Props, "buffers" | "path" | "locked">) {
  const { data: library } = useQuery({
    queryKey: ["codemirror"],
    queryFn: () => import("./codemirror").catch(() => null),
    structuralSharing: false,
  });
  const host = useRef<HTMLDivElement>(null);
  const editor = useRef<ReturnType<typeof mount>>(undefined);
  useEffect(() => {
    editor.current = library?.mount(host.current!, buffers, path);
    return editor.current?.end;
  }, [library, buffers, path]);
  useEffect(() => editor.current?.lock(locked), [library, locked]);
  if (library === null) return <Notice tone="bad" title="The text editor did not load. Reload the page." />;
  return <div className="code-editor" ref={host} />;
}

function Binary({ job, path }: Pick<Props, "job" | "path">) {
  const file = useQuery(filesQuery(job)).data?.find((file) => file.path === path);
  if (!isImage({ path }))
    return <p className="blank">This file is not UTF-8 text, so it cannot be edited here.</p>;
  const range = { jobId: job.id, snapshotId: job.snapshotId! };
  return (
    <div className="images">
      <Image key={file?.blobId} name="Image" range={range} path={path} side="new" bytes={file?.sizeBytes} />
    </div>
  );
}
