// The browser's one stream of events. It has six connections to a host for all its tabs, so one tab holds the
// stream and passes each event on to the others.

import { API } from "./client";
import type { JobChanged } from "./types";

const RETRY_MS = 1000;
const NAME = "anteroom-events";

/** After `open`, anything may have changed. */
export type News = { type: "open" | "down" | "target" } | ({ type: "job" | "log" } & JobChanged);

// A channel does not hear itself, but it does hear another one in the same tab.
const speaker = new BroadcastChannel(NAME);

export const announce = (news: News) => speaker.postMessage(news);

/** Listens until `signal` aborts, and holds the stream whenever no other tab does. */
export function listen(hear: (news: News) => void, signal: AbortSignal) {
  const channel = new BroadcastChannel(NAME);
  channel.onmessage = ({ data }) => hear(data);
  signal.addEventListener("abort", () => channel.close());

  // Over plain http from another machine a page has no locks, and each tab that listens holds a stream.
  if (!isSecureContext) return void relay(signal);
  navigator.locks
    .request(NAME, { signal }, () => relay(signal))
    .catch((error) => {
      if (!signal.aborted) throw error;
    });
}

async function relay(signal: AbortSignal) {
  // By itself, EventSource gives up for good after any answer but 200.
  while (!signal.aborted) {
    const stream = new EventSource(`${API}/events`);
    stream.onopen = () => announce({ type: "open" });
    for (const type of ["job", "log", "target"] as const) {
      stream.addEventListener(type, ({ data }) => announce({ ...JSON.parse(data), type }));
    }
    await new Promise((ended) => (stream.onerror = signal.onabort = ended));
    stream.close();
    if (signal.aborted) return;
    announce({ type: "down" });
    await new Promise((rested) => setTimeout(rested, RETRY_MS));
  }
}
