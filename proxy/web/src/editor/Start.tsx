// The editor with no job: start one from a first message, or go on with one that is open.

import { QueryObserver, useInfiniteQuery, useMutation, useQuery } from "@tanstack/react-query";
import { useState } from "react";

import { Refusal, write } from "../api/client";
import { agentQuery, cache, jobQuery, jobsQuery, projectsQuery } from "../api/queries";
import type { Job } from "../api/types";
import { Field } from "../controls/Field";
import { Loaded } from "../controls/Loaded";
import { Notice, RefusalNotice } from "../controls/Notice";
import { store, useStored } from "../controls/stored";
import { FirstSteps } from "../jobs/FirstSteps";
import { Group } from "../jobs/JobList";
import { isFinished } from "../jobs/stage";
import { goTo, useParameters } from "../shell/navigation";
import { editorOf } from "./address";
import { ask, draftKey } from "./chat/agent";
import { MessageBox, NoModel } from "./chat/MessageBox";
import { type ModuleChoice, ModuleFields, ModuleSelect, toRequest } from "./ModuleFields";

export function Start() {
  const projects = useQuery(projectsQuery);
  const jobs = useInfiniteQuery(jobsQuery({}));
  return (
    <div className="page job-list">
      <title>Editor · Anteroom</title>
      <h1>What should change?</h1>
      <Loaded query={projects}>
        {(all) => (all.length > 0 ? <NewJob projects={all.map(({ name }) => name)} /> : <FirstSteps />)}
      </Loaded>
      <Group title="Open jobs" jobs={jobs.data?.filter((job) => !isFinished(job))} pageOf={editorOf} />
      {jobs.hasNextPage && <button onClick={() => jobs.fetchNextPage()}>Show older jobs</button>}
    </div>
  );
}

function NewJob({ projects }: { projects: string[] }) {
  const [parameters, change] = useParameters();
  const project = projects.find((name) => name === parameters.project) ?? projects[0];
  const agent = useQuery(agentQuery).data;
  const [draft = "", setDraft] = useStored<string>(draftKey("new"));
  const [choice, choose] = useState<ModuleChoice>({});
  const start = useMutation({
    mutationFn: async () => {
      const body = { requirement: draft, ...toRequest(choice) };
      const job = await write<Job>({ path: `/projects/${project}/jobs`, body });
      if (job.scaffold) await scaffolded(job);
      // The job is there by now, so a message that did not go waits in its chat.
      if (agent?.model) await ask(job.id, { message: draft }).catch(() => store(draftKey(job.id), draft));
      setDraft(undefined);
      goTo(editorOf(job.id));
    },
  });
  return (
    <section className="stack start" aria-label="New job">
      {agent && <NoModel agent={agent} />}
      <RefusalNotice refusal={start.error} />
      {start.isPending && choice.template && <Notice tone="neutral" title="Making the module…" />}
      <ModuleFields project={project!} choice={choice} choose={choose} />
      <MessageBox
        label="Describe the change"
        verb="Start a job"
        autoFocus
        disabled={!agent}
        sending={start.isPending}
        draft={draft}
        setDraft={setDraft}
        send={start.mutate}
      >
        <Field label="Project">
          <select
            value={project}
            onChange={(event) => {
              change({ project: event.target.value });
              choose({});
            }}
          >
            {projects.map((name) => (
              <option key={name}>{name}</option>
            ))}
          </select>
        </Field>
        <ModuleSelect project={project!} choice={choice} choose={choose} />
      </MessageBox>
    </section>
  );
}

/** Waits until the job has its module, as the agent can do nothing before. */
function scaffolded({ id }: Job) {
  return new Promise((resolve, reject) => {
    const stop = new QueryObserver(cache, jobQuery(id)).subscribe(({ data: job, error }) => {
      if (!error && (!job || job.stage === "snapshotting")) return;
      stop();
      if (job && job.snapshotId !== job.baseSnapshotId) return resolve(job);
      const detail = job?.notice ?? "the job ended before its module was made";
      reject(error ?? new Refusal({ code: "builds_failed", detail, hint: "Mend that, and try again." }));
    });
  });
}
