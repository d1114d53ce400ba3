// Keeps the live queries current, while the tab is in sight.

import type { QueryKey } from "@tanstack/react-query";
import { useEffect, useRef, useState, useSyncExternalStore } from "react";

import { cache, callerQuery, JOBS, keyOfJob, keyOfLog, LIVE } from "./queries";
import { listen, type News } from "./stream";

const LEAST_PAUSE_MS = 50;

/** Returns false while the daemon cannot be reached. */
export function useLiveUpdates(loggedIn: boolean) {
  // A browser may freeze a tab that is out of sight, so such a tab must not hold the others' stream.
  const wanted = useSyncExternalStore(watchVisibility, () => !document.hidden) && loggedIn;
  const [connected, setConnected] = useState(true);
  const missedNews = useRef(false);

  useEffect(() => {
    if (wanted && missedNews.current) act({ type: "open" });
    missedNews.current = !wanted;
    if (!wanted) return;
    const listening = new AbortController();
    listen((news) => {
      setConnected(news.type !== "down");
      act(news);
    }, listening.signal);
    return () => {
      listening.abort();
      setConnected(true);
    };
  }, [wanted]);

  return connected;
}

function act(news: News) {
  switch (news.type) {
    case "open":
      void cache.refetchQueries({ type: "active", predicate: ({ state }) => state.status === "error" });
      return refetch(LIVE);
    case "target":
      return refetch(LIVE);
    case "down":
      return refetch(callerQuery.queryKey);
    case "log":
      return refetch(keyOfLog(news.jobId, news.buildId));
    case "job":
      refetch(JOBS);
      return refetch(keyOfJob(news.jobId));
  }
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
  // An answer that is already on its way may be older than the event, so it is awaited and asked for again.
  const underWay = keys.flatMap((queryKey) =>
    cache.getQueryCache().findAll({ queryKey, fetchStatus: "fetching" }),
  );
  await Promise.allSettled(underWay.map((query) => query.promise));
  await Promise.all(keys.map((queryKey) => cache.invalidateQueries({ queryKey })));
  await new Promise((done) => setTimeout(done, Math.max(LEAST_PAUSE_MS, performance.now() - start)));
}
