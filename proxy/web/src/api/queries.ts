// What the pages read. A key that starts with `live` can change, and `live.ts` fetches it again when it does.

import {
  infiniteQueryOptions,
  keepPreviousData,
  MutationCache,
  QueryCache,
  QueryClient,
  type QueryKey,
  queryOptions,
  useMutation,
} from "@tanstack/react-query";

import { keepFor } from "../controls/stored";
import { get, getAll, type Query, type Refusal, TOML, write, type Write } from "./client";
import type * as api from "./types";

declare module "@tanstack/react-query" {
  interface Register {
    defaultError: Refusal;
  }
}

// The daemon is usually on this machine, so being offline is no reason to hold a request back.
export const cache = new QueryClient({
  queryCache: new QueryCache({ onError: noticeLogout }),
  mutationCache: new MutationCache({ onError: noticeLogout }),
  defaultOptions: {
    queries: { staleTime: Infinity, retry: false, networkMode: "always" },
    mutations: { networkMode: "always" },
  },
});

function noticeLogout({ problem }: Refusal) {
  if (problem.code === "unauthenticated" && !cache.getQueryState(callerQuery.queryKey)?.error) {
    void cache.invalidateQueries(callerQuery);
  }
}

export const LIVE = ["live"];
export const JOBS = [...LIVE, "jobs"];
export const keyOfJob = (job: string) => [...LIVE, "job", job];
/** With no build, it is the preview's log. */
export const keyOfLog = (job: string, build?: string | null) => [...keyOfJob(job), "log", build ?? "preview"];
export const keyOfProject = (name: string) => [...LIVE, "project", name];

const one = <T>(key: QueryKey, path: string, query?: Query) =>
  queryOptions({ queryKey: [...key, path, query], queryFn: () => get<T>(path, query) });

const all = <T>(key: QueryKey, path: string, query?: Query) =>
  queryOptions({ queryKey: [...key, path, query], queryFn: () => getAll<T>(path, query) });

export const callerQuery = queryOptions({
  queryKey: [...LIVE, "caller"],
  queryFn: async () => {
    const caller = await get<api.Caller>("/caller");
    if (caller.role === "owner") keepFor(caller.project!);
    return caller;
  },
});

export const agentQuery = one<api.Agent>(LIVE, "/agent");

export const projectsQuery = all<api.Project>(LIVE, "/projects");

export const projectQuery = (name: string) => one<api.Project>(keyOfProject(name), `/projects/${name}`);

export const modulesQuery = (name: string) =>
  one<api.Modules>(keyOfProject(name), `/projects/${name}/modules`);

export const configQuery = (name: string) =>
  queryOptions({
    queryKey: [...keyOfProject(name), "config"],
    queryFn: () => get<string>(`/projects/${name}/config`, {}, TOML),
    gcTime: 0,
  });

/** No event tells of these lists, so each is read again when it is next shown. */
const ofProject = <T>(name: string, path: string, query?: Query) =>
  queryOptions({ ...all<T>(keyOfProject(name), path, query), gcTime: 0 });

export const leftOutQuery = (name: string) => ofProject<api.LeftOut>(name, `/projects/${name}/left-out`);
export const webhooksQuery = (name: string) => ofProject<api.Webhook>(name, `/projects/${name}/webhooks`);
export const tokensQuery = (name: string) => ofProject<api.Token>(name, "/tokens");
export const projectAuditQuery = (name: string) =>
  ofProject<api.AuditEvent>(name, "/audit", { project: name });
export const sharesQuery = ({ project, id }: api.Job) => ofProject<api.Share>(project, `/jobs/${id}/shares`);

export const usageQuery = (name: string) =>
  queryOptions({ ...one<api.OwnerUsage>(keyOfProject(name), `/projects/${name}/usage`), gcTime: 0 });

export const releasesQuery = (name: string) =>
  queryOptions({
    ...ofProject<api.Release>(name, `/projects/${name}/releases`),
    refetchInterval: ({ state }) => state.data?.[0]?.status === "building" && 1000,
  });

export const jobsQuery = (filter: Query) =>
  infiniteQueryOptions({
    queryKey: [...JOBS, filter],
    queryFn: ({ pageParam: cursor }) => get<api.Page<api.Job>>("/jobs", { ...filter, cursor }),
    initialPageParam: "",
    getNextPageParam: (page) => page.nextCursor,
    select: ({ pages }) => pages.flatMap((page) => page.items),
    placeholderData: keepPreviousData,
  });

export const jobQuery = (job: string) => one<api.Job>(keyOfJob(job), `/jobs/${job}`);

const ofJob =
  <T>(list: string) =>
  (job: string, snapshotId?: string) =>
    all<T>(keyOfJob(job), `/jobs/${job}/${list}`, { snapshotId });

export const auditQuery = ofJob<api.AuditEvent>("audit");
export const buildsQuery = ofJob<api.Build>("builds");
export const commentsQuery = ofJob<api.Comment>("comments");
export const grantsQuery = ofJob<api.Grant>("grants");
export const snapshotsQuery = ofJob<api.Snapshot>("snapshots");
export const turnsQuery = ofJob<api.Turn>("agent-turns");

/** What a diff compares: a snapshot with its base or, given `since`, with an earlier one. */
export type Range = { jobId: string; snapshotId: string; since?: string };

const FIXED = ["fixed"];
export const inUrl = (path: string) => path.split("/").map(encodeURIComponent).join("/");

export const diffQuery = ({ jobId, ...range }: Range) =>
  one<api.Diff>(FIXED, `/jobs/${jobId}/diff`, { ...range, hunks: "true" });

export const fileDiffQuery = ({ jobId, ...range }: Range, path: string) =>
  one<api.DiffFile>(FIXED, `/jobs/${jobId}/diff/${inUrl(path)}`, range);

export const fileQuery = ({ jobId, snapshotId, since }: Range, path: string, side: api.Side) =>
  one<api.FileContent>(
    FIXED,
    `/jobs/${jobId}/files/${inUrl(path)}`,
    side === "old" && since ? { snapshotId: since } : { snapshotId, side },
  );

export const filesQuery = ({ id, snapshotId, scope }: api.Job) =>
  queryOptions({
    ...all<api.FileEntry>(FIXED, `/jobs/${id}/files`, { snapshotId, folder: scope }),
    placeholderData: keepPreviousData,
    gcTime: 0,
  });

export const commitsQuery = (job: string, snapshotId: string) =>
  all<api.LandingCommit>(FIXED, `/jobs/${job}/commits`, { snapshotId });

/** Only its files are read from here, and those never change. */
export const grantQuery = (grant: string) => one<api.Grant>(FIXED, `/grants/${grant}`);

/** Each fetch reads on from where the last one stopped. */
export const logQuery = (job: string, build: string) =>
  queryOptions({
    queryKey: keyOfLog(job, build),
    queryFn: async ({ queryKey }) => {
      let log = cache.getQueryData<api.BuildLog>(queryKey) ?? { text: "", cursor: "", complete: false };
      while (!log.complete) {
        const more = await get<api.BuildLog>(`/builds/${build}/log`, { cursor: log.cursor });
        log = { ...more, text: log.text + more.text };
        if (!more.text) break;
      }
      return log;
    },
  });

export const previewLogQuery = (job: string, cursor?: string) =>
  queryOptions({ ...one<api.BuildLog>(keyOfLog(job), `/jobs/${job}/preview/log`, { cursor }), gcTime: 0 });

export const previewLink = (job: string, body: api.NewPreviewLink) =>
  write<api.Link>({ path: `/jobs/${job}/preview`, body });

/** Links expire, so none is kept once its frame has gone. */
export const previewLinkQuery = (job: string, to: api.NewPreviewLink, version?: string) =>
  queryOptions({ queryKey: ["link", job, to, version], queryFn: () => previewLink(job, to), gcTime: 0 });

/** A request that may change what lies under `queryKey`. It counts as pending until the page shows the result. */
export function useAction<T>(queryKey: QueryKey, done?: (answer: T) => void) {
  return useMutation({
    mutationFn: (request: Write) => write<T>(request),
    onSettled: async (answer, refusal) => {
      await cache.invalidateQueries({ queryKey });
      if (!refusal) done?.(answer as T);
    },
  });
}
