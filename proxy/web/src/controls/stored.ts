// What this browser remembers for the reviewer: choices, drafts and what they have read. Its tabs share it.

import { useCallback, useMemo, useSyncExternalStore } from "react";

import { storage } from "./storage";

const OWNER = "owner of";

/** Setting `undefined` forgets the value. */
export function useStored<T>(key: string) {
  const json = useSyncExternalStore(watchStorage, () => storage.getItem(key));
  const value = useMemo(() => (json === null ? undefined : (JSON.parse(json) as T)), [json]);
  const set = useCallback((next: T | undefined) => store(key, next), [key]);
  return [value, set] as const;
}

export function store(key: string, value: unknown) {
  if (value === undefined) storage.removeItem(key);
  else save(key, JSON.stringify(value));
  // The browser tells only the other tabs.
  dispatchEvent(new Event("storage"));
}

export const useHasDrafts = () =>
  useSyncExternalStore(watchStorage, () => Object.keys(storage).some(isDraft));

/** Whoever uses this browser next must not find, or save, someone else's text. */
export function forgetAll() {
  storage.clear();
  dispatchEvent(new StorageEvent("storage"));
}

/** The owners of two projects may share a browser, and need not log out here between them. */
export function keepFor(project: string) {
  const last = storage.getItem(OWNER);
  if (last !== null && last !== project) forgetAll();
  storage.setItem(OWNER, project);
}

export const whenForgotten = (act: () => void) =>
  addEventListener("storage", ({ key }) => key === null && act());

const isDraft = (key: string) => key.startsWith("draft ");

function save(key: string, json: string) {
  try {
    storage.setItem(key, json);
  } catch {
    // The marks of many reviews have filled the store. Only drafts would be a loss.
    for (const old of Object.keys(storage))
      if (!isDraft(old) && old !== OWNER) storage.removeItem(old);
    storage.setItem(key, json);
  }
}

function watchStorage(changed: () => void) {
  addEventListener("storage", changed);
  return () => removeEventListener("storage", changed);
}
