// The page at `/editor/agent`: chat, preview and files. It follows the job's head, and leaves the diff to review.

import "./editor.css";

import { useQuery } from "@tanstack/react-query";
import { useEffect, useRef } from "react";

import { jobQuery, projectQuery } from "../api/queries";
import type { Job, Project } from "../api/types";
import { subjectAndBody } from "../controls/format";
import { isFinished, isFrozen } from "../jobs/stage";
import { JobNotices } from "../review/JobNotices";
import { Missing } from "../shell/Missing";
import { useParameters } from "../shell/navigation";
import { useAgent } from "./chat/agent";
import { Chat } from "./chat/Chat";
import { EditorHeader } from "./EditorHeader";
import { useBuffers } from "./files/buffers";
import { OpenFile } from "./files/OpenFile";
import { Sidebar } from "./files/Sidebar";
import { LivePreview } from "./preview/LivePreview";
import { Start } from "./Start";

export function EditorPage() {
  const [{ job }] = useParameters();
  return job ? <JobEditor key={job} jobId={encodeURIComponent(job)} /> : <Start />;
}

function JobEditor({ jobId }: { jobId: string }) {
  const job = useQuery({ ...jobQuery(jobId), gcTime: 0 });
  const project = useQuery({ ...projectQuery(job.data?.project ?? ""), enabled: Boolean(job.data) });
  if (job.data && project.data) return <Editor job={job.data} project={project.data} />;
  return <Missing title="This job cannot be edited" refusal={job.error ?? project.error} />;
}

function Editor({ job, project }: { job: Job; project: Project }) {
  // The chat is hidden while a file is open, so a message is `about` the one that was open last.
  const [{ file, about }, change] = useParameters();
  const locked = isFrozen(job) || isFinished(job);
  const buffers = useBuffers(job.id);
  const agent = useAgent(job.id, buffers.saveAll, file ?? about);
  const page = useRef<HTMLDivElement>(null);
  useEffect(() => {
    if (!locked) void buffers.saveAll();
  }, [buffers, locked]);

  const open = (path?: string) => change({ file: path, about: undefined });
  const close = () => {
    const places = page.current!.querySelectorAll<HTMLElement>("[popovertarget], [aria-current]");
    [...places].find((place) => place.checkVisibility())?.focus();
    change({ file: undefined, about: file });
  };
  const fix = (message: string) => {
    if (file) close();
    agent.send.mutate(message);
  };

  return (
    <div className="editor" ref={page}>
      <title>{`${subjectAndBody(job.requirement).subject} · Editor · Anteroom`}</title>
      <EditorHeader job={job} buffers={buffers} working={Boolean(agent.running)} open={open} />
      <JobNotices job={job} snapshotId={job.snapshotId} show={() => {}} />
      {job.snapshotId && (
        <div className={file ? "columns with-file" : "columns"}>
          <Chat
            job={job}
            agent={agent}
            hidden={Boolean(file)}
            locked={locked}
            about={about}
            forget={() => open()}
          />
          <LivePreview job={job} project={project} fix={agent.ready && !locked ? fix : undefined} />
          {file && (
            <OpenFile
              key={file}
              job={job}
              path={file}
              buffers={buffers}
              locked={locked}
              open={open}
              close={close}
            />
          )}
          <Sidebar job={job} project={project} buffers={buffers} current={file} locked={locked} open={open} />
        </div>
      )}
    </div>
  );
}
