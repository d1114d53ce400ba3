// Single-key shortcuts. A key works the control that names it in `aria-keyshortcuts`, so it can do nothing that
// the page does not offer.

import { useEffect } from "react";

import { Dialog } from "../controls/Dialog";
import { useStored } from "../controls/stored";

const KEYS = {
  "/": "Search the jobs, or filter the files",
  "1 2 3 4": "Files, conversation, timeline, audit trail",
  "j k": "Next file, previous file",
  "↓ ↑": "In a file: next line, previous line",
  Enter: "On a line: comment on it",
  "Ctrl+Enter": "Send the comment",
  v: "Mark the file as viewed",
  u: "Unified diff",
  s: "Split diff",
  a: "Go to the phrase that approves",
  r: "Request changes",
  m: "In the editor: write to the agent",
  x: "In the editor: close the file",
  "?": "This list",
};
const TYPING = "textarea, select, [contenteditable], input:not([type=checkbox], [type=radio])";

export function Shortcuts() {
  const [off = false, setOff] = useStored<boolean>("shortcuts-off");
  useEffect(() => {
    if (off) return;
    addEventListener("keydown", press);
    return () => removeEventListener("keydown", press);
  }, [off]);

  return (
    <Dialog label="Keys" title="Keyboard shortcuts" className="quiet keys" aria-keyshortcuts="?">
      <dl className="shortcuts">
        {Object.entries(KEYS).map(([keys, meaning]) => (
          <div key={keys}>
            <dt>
              {keys.split(" ").map((key) => (
                <kbd key={key}>{key}</kbd>
              ))}
            </dt>
            <dd>{meaning}</dd>
          </div>
        ))}
      </dl>
      <label className="check">
        <input type="checkbox" checked={!off} onChange={() => setOff(!off)} />
        Use single-key shortcuts
      </label>
    </Dialog>
  );
}

function press(event: KeyboardEvent) {
  const focused = event.composedPath()[0] as Element;
  if (event.ctrlKey || event.metaKey || event.altKey || focused.closest(`dialog, ${TYPING}`)) return;
  const named = [...document.querySelectorAll<HTMLElement>(`[aria-keyshortcuts="${CSS.escape(event.key)}"]`)];
  // A control inside a key scope, such as one file's, answers only while the focus is in there too.
  const control = named.find(
    (it) => it.checkVisibility() && (it.closest("[data-key-scope]")?.contains(focused) ?? true),
  );
  if (!control) return;
  event.preventDefault();
  if (control.matches(TYPING)) control.focus();
  else control.click();
}
