// A moment, as the time since or until it; the exact one is in its tooltip.

import { useSyncExternalStore } from "react";

const WORDS = new Intl.RelativeTimeFormat("en", { numeric: "auto" });
const MINUTES_IN = [
  ["year", 525_600],
  ["month", 43_200],
  ["day", 1440],
  ["hour", 60],
  ["minute", 1],
] as const;

export function Ago({ time }: { time: string }) {
  const words = useSyncExternalStore(watchClock, () => since(time));
  return (
    <time dateTime={time} title={new Date(time).toLocaleString()}>
      {words}
    </time>
  );
}

function since(time: string) {
  const minutes = (Date.now() - Date.parse(time)) / 60_000;
  const unit = MINUTES_IN.find(([, length]) => Math.abs(minutes) >= length);
  return unit ? WORDS.format(-Math.round(minutes / unit[1]), unit[0]) : "just now";
}

function watchClock(tick: () => void) {
  const timer = setInterval(tick, 30_000);
  return () => clearInterval(timer);
}
