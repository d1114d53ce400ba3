// Stands in for a page whose subject could not be read. While it is still being read, this is blank.

import type { Refusal } from "../api/client";
import { RefusalNotice } from "../controls/Notice";
import { PageLink } from "./navigation";

export function Missing({ title, refusal }: { title: string; refusal: Refusal | null }) {
  return (
    refusal && (
      <div className="page">
        <h1>{title}</h1>
        <RefusalNotice refusal={refusal} />
        <PageLink href="/">See all jobs</PageLink>
      </div>
    )
  );
}
