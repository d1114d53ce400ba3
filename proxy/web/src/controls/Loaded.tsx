// A query's answer, or else why there is none yet.

import type { UseQueryResult } from "@tanstack/react-query";
import type { ReactNode } from "react";

import { RefusalNotice } from "./Notice";

export function Loaded<T>({
  query,
  children,
}: {
  query: UseQueryResult<T>;
  children: (data: T) => ReactNode;
}) {
  if (query.data !== undefined) return children(query.data);
  return query.error ? <RefusalNotice refusal={query.error} /> : <p className="blank">Loading…</p>;
}
