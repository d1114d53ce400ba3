// The tab's one stream of job events, which keeps the live queries current.

import type { QueryKey } from "@tanstack/react-query";
import { useEffect, useState, useSyncExternalStore } from "react";

import { API } from "./client";
import { cache, callerQuery, jobsQuery, keyOfJob, LIVE } from "./queries";
import type { JobChanged } from "./types";

const RETRY_MS = 2000;
const LEAST_PAUSE_MS = 50;

/** Returns false while the daemon cannot be reached. */
export function useLiveUpdates() {
  const visible = useTabVisible();
  const [connected, setConnected] = useState(true);

  useEffect(() => {
    if (!visible) return;
    let stream: EventSource;
    let retry: number;
    const connect = () => {
      stream = new EventSource(`${API}/events`);
      stream.onopen = () => {
        setConnected(true);
        refetch(LIVE);
        void cache.refetchQueries({ type: "active", predicate: ({ state }) => state.status === "error" });
      };
      stream.addEventListener("job", (event) => {
        refetch(jobsQuery.queryKey);
        refetch(keyOfJob((JSON.parse(event.data) as JobChanged).jobId));
      });
      // By itself, EventSource gives up for good after any answer but 200.
      stream.onerror = () => {
        stream.close();
        setConnected(false);
        refetch(callerQuery.queryKey);
        retry = setTimeout(connect, RETRY_MS);
      };
    };
    connect();
    return () => {
      stream.close();
      clearTimeout(retry);
    };
  }, [visible]);

  return connected;
}

/** A browser gives one host six connections for all its tabs, so a tab out of sight holds no stream. */
export function useTabVisible() {
  return useSyncExternalStore(watchVisibility, () => !document.hidden);
}

function watchVisibility(changed: () => void) {
  document.addEventListener("visibilitychange", changed);
  return () => document.removeEventListener("visibilitychange", changed);
}

const outdated = new Map<string, QueryKey>();
let rounds = Promise.resolve();

/** One round at a time, resting as long as it worked, so that a burst of events costs the daemon little. */
function refetch(key: QueryKey) {
  if (outdated.size === 0) rounds = rounds.then(round);
  outdated.set(key.join("/"), key);
}

async function round() {
  const keys = [...outdated.values()];
  outdated.clear();
  const start = performance.now();
  // An answer that is already on its way may be older than the event.
  await Promise.all(keys.map((queryKey) => cache.cancelQueries({ queryKey })));
  await Promise.all(keys.map((queryKey) => cache.invalidateQueries({ queryKey })));
  await new Promise((done) => setTimeout(done, Math.max(LEAST_PAUSE_MS, performance.now() - start)));
}
