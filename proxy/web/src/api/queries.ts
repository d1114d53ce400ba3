// What the pages read. A key that starts with `live` can change, and `live.ts` fetches it again when it does.

import { QueryClient, queryOptions, useMutation } from "@tanstack/react-query";

import { get, getAll, post, type Refusal } from "./client";
import type { AuditEvent, Build, Caller, Diff, DiffFile, Job, Link, Project } from "./types";

declare module "@tanstack/react-query" {
  interface Register {
    defaultError: Refusal;
  }
}

// The daemon is usually on this machine, so being offline is no reason to hold a request back.
export const cache = new QueryClient({
  defaultOptions: {
    queries: { staleTime: Infinity, retry: false, networkMode: "always" },
    mutations: { networkMode: "always" },
  },
});

export const LIVE = ["live"];
export const keyOfJob = (job: string) => [...LIVE, "job", job];

export const callerQuery = queryOptions({
  queryKey: [...LIVE, "caller"],
  queryFn: () => get<Caller>("/caller"),
});

export const jobsQuery = queryOptions({ queryKey: [...LIVE, "jobs"], queryFn: () => getAll<Job>("/jobs") });

export const projectsQuery = queryOptions({
  queryKey: [...LIVE, "projects"],
  queryFn: () => getAll<Project>("/projects"),
});

export const projectQuery = (name: string) =>
  queryOptions({ queryKey: [...LIVE, "project", name], queryFn: () => get<Project>(`/projects/${name}`) });

export const jobQuery = (job: string) =>
  queryOptions({ queryKey: keyOfJob(job), queryFn: () => get<Job>(`/jobs/${job}`) });

export const auditQuery = (job: string) =>
  queryOptions({
    queryKey: [...keyOfJob(job), "audit"],
    queryFn: () => getAll<AuditEvent>(`/jobs/${job}/audit`),
  });

export const buildsQuery = (job: string, snapshotId: string) =>
  queryOptions({
    queryKey: [...keyOfJob(job), "builds", snapshotId],
    queryFn: () => getAll<Build>(`/jobs/${job}/builds`, { snapshotId }),
  });

export const diffQuery = (job: string, snapshotId: string) =>
  queryOptions({
    queryKey: ["diff", job, snapshotId],
    queryFn: () => get<Diff>(`/jobs/${job}/diff?snapshotId=${snapshotId}&hunks=true`),
  });

export const fileDiffQuery = (job: string, snapshotId: string, path: string) => {
  const encoded = path.split("/").map(encodeURIComponent).join("/");
  return queryOptions({
    queryKey: ["diff", job, snapshotId, path],
    queryFn: () => get<DiffFile>(`/jobs/${job}/diff/${encoded}?snapshotId=${snapshotId}`),
  });
};

export const previewLink = (job: string, buildId: string) => post<Link>(`/jobs/${job}/preview`, { buildId });

/** Links expire, so none is kept once its frame has gone. */
export const previewLinkQuery = (job: string, buildId: string) =>
  queryOptions({ queryKey: ["link", buildId], queryFn: () => previewLink(job, buildId), gcTime: 0 });

/** A request that may change the job. It counts as pending until the page shows the result. */
export function useAction(job: string) {
  return useMutation({
    mutationFn: ({ path, body }: { path: string; body?: object }) => post(path, body),
    onSettled: () => cache.invalidateQueries({ queryKey: keyOfJob(job) }),
  });
}
