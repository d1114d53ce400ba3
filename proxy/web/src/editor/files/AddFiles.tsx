// New files: an empty one, or images from the person's machine.

import { useMutation } from "@tanstack/react-query";
import { useRef } from "react";

import { Refusal } from "../../api/client";
import type { FileEntry, Job, Project } from "../../api/types";
import { Dialog } from "../../controls/Dialog";
import { Field } from "../../controls/Field";
import { size } from "../../controls/format";
import { RefusalNotice } from "../../controls/Notice";
import { patch } from "./buffers";

type Props = {
  job: Job;
  project: Project;
  files: FileEntry[];
  current?: string | null;
  open: (path: string) => void;
};

export function AddFiles({ job, project, files, current, open }: Props) {
  const picker = useRef<HTMLInputElement>(null);
  const add = useMutation({
    mutationFn: (work: () => Promise<string>) => work(),
    onSuccess: (path) => open(path),
  });
  const top = job.scope && `${job.scope}/`;
  const here = current?.replace(/[^/]*$/, "") ?? top;
  const hasPublic = files.some(({ path }) => path.startsWith(`${top}public/`));

  const create = async (path: string) => {
    await patch(job.id, `Create ${path}`, { op: "create_file", path, content: "" });
    return path;
  };
  const upload = async (folder = "") => {
    const operations = await Promise.all(
      [...picker.current!.files!].map(async (image) => {
        const path = folder.replace(/(?<=[^/])$/, "/") + image.name;
        const op = files.some((file) => file.path === path)
          ? ("update_file" as const)
          : ("create_file" as const);
        const content = await inBase64(image, project.config.limits?.file_bytes ?? Infinity);
        return { op, path, content, encoding: "base64" as const };
      }),
    );
    await patch(job.id, `Upload ${operations.map(({ path }) => path).join(", ")}`, ...operations);
    picker.current?.form!.reset();
    return operations[0]!.path;
  };

  return (
    <>
      <RefusalNotice refusal={add.error} action={<button onClick={add.reset}>Dismiss</button>} />
      <div className="add-files">
        <Dialog
          key={here}
          className="quiet"
          label="New file"
          title="Create a file"
          confirm={{ label: "Create file", act: ({ path }) => add.mutate(() => create(path!)) }}
        >
          <Field label="Path">
            <input name="path" required defaultValue={here} spellCheck={false} autoCapitalize="off" />
          </Field>
        </Dialog>
        <Dialog
          className="quiet"
          label="Upload images"
          title="Upload images"
          confirm={{ label: "Upload", act: ({ folder }) => add.mutate(() => upload(folder)) }}
        >
          <Field label="Images">
            <input ref={picker} type="file" accept="image/*" multiple required />
          </Field>
          <Field label="Folder">
            <input
              name="folder"
              defaultValue={hasPublic ? `${top}public/` : here}
              spellCheck={false}
              autoCapitalize="off"
            />
          </Field>
          <p className="muted">An image replaces a file of the same name.</p>
        </Dialog>
      </div>
    </>
  );
}

/** The gate has the same limit, but a file far past it would stall the page before it got there. */
function inBase64(file: File, limit: number) {
  return new Promise<string>((resolve, reject) => {
    const refuse = (why: string, hint: string) =>
      reject(new Refusal({ code: "invalid_request", detail: `\`${file.name}\` ${why}`, hint }));
    if (file.size > limit)
      return refuse(`is larger than ${size(limit)}`, "Make it smaller, or raise `limits.file_bytes`.");
    const reader = new FileReader();
    reader.onload = () => resolve((reader.result as string).replace(/^[^,]*,?/, ""));
    reader.onerror = () => refuse("could not be read", "Choose it again.");
    reader.readAsDataURL(file);
  });
}
