// Moves between pages without loading the app again, and keeps a page's choices in its address.

import { type ComponentProps, type MouseEvent, useSyncExternalStore } from "react";

import { type Query, queryString } from "../api/client";

export function usePath() {
  return useSyncExternalStore(watchHistory, () => location.pathname);
}

export function useParameters() {
  const search = useSyncExternalStore(watchHistory, () => location.search);
  const parameters: Query = Object.fromEntries(new URLSearchParams(search));
  const change = (changes: Query) => {
    history.replaceState(null, "", location.pathname + queryString({ ...parameters, ...changes }));
    dispatchEvent(new PopStateEvent("popstate"));
  };
  return [parameters, change] as const;
}

export function goTo(href: string) {
  history.pushState(null, "", href);
  dispatchEvent(new PopStateEvent("popstate"));
  scrollTo(0, 0);
  document.querySelector("main")?.focus({ preventScroll: true });
}

export function PageLink(props: ComponentProps<"a"> & { href: string }) {
  const follow = (event: MouseEvent) => {
    if (event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    goTo(props.href);
  };
  return <a {...props} onClick={follow} />;
}

function watchHistory(moved: () => void) {
  addEventListener("popstate", moved);
  return () => removeEventListener("popstate", moved);
}
