// How each status of a build reads.

import type { Build, BuildStatus } from "../api/types";
import type { Tone } from "../controls/Badge";

export const STATUSES: Record<BuildStatus, { label: string; sentence: string; tone: Tone }> = {
  queued: { label: "Queued", sentence: "is waiting for a worker", tone: "neutral" },
  running: { label: "Running", sentence: "is running", tone: "busy" },
  succeeded: { label: "Passed", sentence: "passed", tone: "good" },
  failed: { label: "Failed", sentence: "failed", tone: "bad" },
  cancelled: { label: "Cancelled", sentence: "was cancelled", tone: "warning" },
  expired: { label: "Expired", sentence: "ran out of time, or lost its worker", tone: "bad" },
  stale: { label: "Stale", sentence: "was stopped by a newer snapshot", tone: "neutral" },
};

export const isUnderWay = ({ status }: Pick<Build, "status">) => status === "queued" || status === "running";
