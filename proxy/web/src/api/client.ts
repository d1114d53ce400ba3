// Every request to the daemon. Whatever goes wrong comes out as a `Refusal`, with a detail and a hint.

import type { Page, Problem } from "./types";

export const API = "/api/v1";

export class Refusal extends Error {
  constructor(readonly problem: Problem) {
    super(problem.detail);
  }
}

export const get = <T>(path: string) => send<T>(API + path);

export const post = <T>(path: string, body?: object) => write<T>(API + path, body);

export const logOut = () => write("/logout");

export async function getAll<T>(path: string, query: Record<string, string> = {}) {
  const parameters = new URLSearchParams({ ...query, limit: "1000" });
  const items: T[] = [];
  for (;;) {
    const page = await get<Page<T>>(`${path}?${parameters}`);
    items.push(...page.items);
    if (!page.nextCursor) return items;
    parameters.set("cursor", page.nextCursor);
  }
}

async function write<T>(url: string, body?: object) {
  // Asked for each time, so that a tab keeps working after a new login in another.
  const { token } = await send<{ token: string }>("/csrf");
  const headers = { "X-CSRF-Token": token, ...(body && { "Content-Type": "application/json" }) };
  return send<T>(url, { method: "POST", headers, body: body && JSON.stringify(body) });
}

async function send<T>(url: string, request?: RequestInit): Promise<T> {
  let response, answer;
  try {
    response = await fetch(url, request);
    answer = response.status === 204 ? undefined : await response.json();
  } catch {
    const hint = "Check that `anteroom up` is running. The page carries on when it is back.";
    throw new Refusal({ code: "unavailable", detail: "the daemon did not answer", hint });
  }
  if (!response.ok) throw new Refusal(answer);
  return answer;
}
