// A state in a word or two. Its colour repeats the word and never replaces it.

import type { ReactNode } from "react";

export type Tone = "neutral" | "busy" | "good" | "warning" | "bad";

export function Badge({ tone, children }: { tone: Tone; children: ReactNode }) {
  return <span className={`badge ${tone}`}>{children}</span>;
}
