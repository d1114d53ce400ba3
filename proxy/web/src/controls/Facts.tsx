// The heading of a page, over a line of named facts.

import type { ReactNode } from "react";

import { shortId } from "./format";

export function Facts({ heading, children }: { heading: ReactNode; children: ReactNode }) {
  return (
    <header className="facts">
      {heading}
      <dl>{children}</dl>
    </header>
  );
}

export function Fact({ name, children }: { name: string; children: ReactNode }) {
  return (
    <div>
      <dt>{name}</dt>
      <dd>{children}</dd>
    </div>
  );
}

/** A long hash by its start; the rest is in its tooltip. */
export function Hash({ children: hash }: { children: string }) {
  return <code title={hash}>{shortId(hash)}</code>;
}
