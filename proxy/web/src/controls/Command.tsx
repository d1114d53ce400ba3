// A command, an address or a secret, to be copied.

import { useRef, useState } from "react";

export function Command({ children: command }: { children: string }) {
  const shown = useRef<HTMLElement>(null);
  const [label, setLabel] = useState("Copy");
  const copy = async () => {
    try {
      await navigator.clipboard.writeText(command);
      setLabel("Copied");
    } catch {
      // Over plain http from another machine, a page has no clipboard.
      getSelection()?.selectAllChildren(shown.current!);
      setLabel("Selected");
    }
  };
  return (
    <div className="command">
      <code ref={shown}>{command}</code>
      <button className="quiet" aria-live="polite" onClick={copy} onBlur={() => setLabel("Copy")}>
        {label}
      </button>
    </div>
  );
}
