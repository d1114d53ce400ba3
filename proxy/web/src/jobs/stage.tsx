// How each stage reads.

import type { Job, Stage } from "../api/types";
import { Badge, type Tone } from "../controls/Badge";

export const STAGES: Record<Stage, [string, Tone]> = {
  snapshotting: ["Starting", "busy"],
  ready_for_code: ["Ready for code", "neutral"],
  validating: ["Validating", "busy"],
  ready_for_review: ["Ready for review", "busy"],
  previewing: ["Previewing", "busy"],
  awaiting_human_approval: ["Awaiting approval", "warning"],
  applied: ["Applied", "good"],
  discarded: ["Discarded", "neutral"],
  failed: ["Failed", "bad"],
};

export function StageBadge({ job }: { job: Job }) {
  if (job.approvedBy) return <Badge tone="busy">Approved, landing</Badge>;
  const [label, tone] = STAGES[job.stage];
  return <Badge tone={tone}>{label}</Badge>;
}

export const isFrozen = (job: Job) => job.stage === "awaiting_human_approval";

export const isFinished = (job: Job) => job.stage === "applied" || job.stage === "discarded";
