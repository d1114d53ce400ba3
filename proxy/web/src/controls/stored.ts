// What this browser remembers for the reviewer: choices, drafts and what they have read. Its tabs share it.

import { useCallback, useMemo, useSyncExternalStore } from "react";

/** Setting `undefined` forgets the value. */
export function useStored<T>(key: string) {
  const json = useSyncExternalStore(watchStorage, () => localStorage.getItem(key));
  const value = useMemo(() => (json === null ? undefined : (JSON.parse(json) as T)), [json]);
  const set = useCallback(
    (next: T | undefined) => {
      if (next === undefined) localStorage.removeItem(key);
      else save(key, JSON.stringify(next));
      // The browser tells only the other tabs.
      dispatchEvent(new Event("storage"));
    },
    [key],
  );
  return [value, set] as const;
}

function save(key: string, json: string) {
  try {
    localStorage.setItem(key, json);
  } catch {
    // The marks of many reviews have filled the store. Only drafts would be a loss.
    for (const old of Object.keys(localStorage)) if (!old.startsWith("draft ")) localStorage.removeItem(old);
    localStorage.setItem(key, json);
  }
}

function watchStorage(changed: () => void) {
  addEventListener("storage", changed);
  return () => removeEventListener("storage", changed);
}
