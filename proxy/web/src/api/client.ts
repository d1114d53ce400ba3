// Every request to the daemon. Whatever goes wrong comes out as a `Refusal`, with a detail and a hint.

import type { Page, Problem } from "./types";

export const API = "/api/v1";
export const TOML = "application/toml";
export const FRAMED = top !== self;

export class Refusal extends Error {
  constructor(readonly problem: Problem) {
    super(problem.detail);
  }
}

/** A body that is text is sent as TOML, and any other as JSON. */
export type Write = { path: string; method?: "POST" | "PUT" | "DELETE"; body?: object | string };

export type Query = Record<string, string | null | undefined>;

export const get = <T>(path: string, query: Query = {}, accept = "application/json") =>
  send<T>(API + path + queryString(query), { headers: { Accept: accept } });

export const write = <T>(request: Write) => sendWithToken<T>({ ...request, path: API + request.path });

export const logOut = () => sendWithToken({ path: "/logout" });

export const signInProvider = () => send<{ name: string | null }>("/login/provider");

export async function getAll<T>(path: string, query: Query = {}) {
  const items: T[] = [];
  let cursor: Page<T>["nextCursor"];
  do {
    const page: Page<T> = await get(path, { ...query, cursor, limit: "1000" });
    items.push(...page.items);
    cursor = page.nextCursor;
  } while (cursor);
  return items;
}

export function queryString(query: Query) {
  const given = Object.entries(query).filter((entry): entry is [string, string] => Boolean(entry[1]));
  return given.length > 0 ? `?${new URLSearchParams(given)}` : "";
}

async function sendWithToken<T>({ path, method = "POST", body }: Write) {
  // Asked for each time, so that a tab keeps working after a new login in another.
  const { token } = await send<{ token: string }>("/csrf");
  const [type, text] = typeof body === "string" ? [TOML, body] : ["application/json", JSON.stringify(body)];
  const headers = { "X-CSRF-Token": token, ...(body !== undefined && { "Content-Type": type }) };
  return send<T>(path, { method, headers, body: text });
}

async function send<T>(url: string, request?: RequestInit): Promise<T> {
  let response, answer;
  try {
    // In a frame, the daemon then looks for the frame's own login alone.
    const headers = { ...request?.headers, ...(FRAMED && { "X-Anteroom-Framed": "1" }) };
    response = await fetch(url, { ...request, headers });
    const isJson = !response.ok || response.headers.get("Content-Type")?.includes("json");
    answer = await (isJson ? response.json() : response.text());
  } catch {
    const hint = "Check that `anteroom up` is running. The page carries on when it is back.";
    throw new Refusal({ code: "unavailable", detail: "the daemon did not answer", hint });
  }
  if (!response.ok) throw new Refusal(answer);
  return answer;
}
