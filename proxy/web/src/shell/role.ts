// Leaves out the controls that the daemon would refuse.

import { useQuery } from "@tanstack/react-query";

import { callerQuery } from "../api/queries";
import type { Caller } from "../api/types";

const RANKS: Caller["role"][] = ["author", "owner", "reviewer", "admin"];

export const useRole = () => useQuery(callerQuery).data?.role;

export function useAtLeast(least: Caller["role"]) {
  const role = useRole();
  return role !== undefined && RANKS.indexOf(role) >= RANKS.indexOf(least);
}
