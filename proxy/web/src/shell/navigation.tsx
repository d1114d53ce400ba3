// Moves between pages without loading the app again.

import { type ComponentProps, type MouseEvent, useSyncExternalStore } from "react";

export function usePath() {
  return useSyncExternalStore(watchHistory, () => location.pathname);
}

export function PageLink(props: ComponentProps<"a"> & { href: string }) {
  const follow = (event: MouseEvent) => {
    if (event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    history.pushState(null, "", props.href);
    dispatchEvent(new PopStateEvent("popstate"));
    scrollTo(0, 0);
    document.querySelector("main")?.focus({ preventScroll: true });
  };
  return <a {...props} onClick={follow} />;
}

function watchHistory(moved: () => void) {
  addEventListener("popstate", moved);
  return () => removeEventListener("popstate", moved);
}
