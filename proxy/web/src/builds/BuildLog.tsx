// A build's log: replayed from its start, then followed to its end.

import { useEffect, useMemo, useState } from "react";

import { API } from "../api/client";
import { useTabVisible } from "../api/live";
import type { Build, BuildEvent } from "../api/types";
import { LazyRows } from "../controls/Lazy";
import { LongLine } from "../controls/LongLine";
import { isUnderWay, STATUSES } from "./status";

const REDRAW_MS = 100;
// eslint-disable-next-line no-control-regex -- colour codes begin with ESC
const COLOURS = /\x1b\[[0-9;?]*[A-Za-z]/g;

export function BuildLog({ build }: { build: Build }) {
  const { text, ended } = useLog(build.id);
  const lines = useMemo(
    () =>
      text
        .replace(COLOURS, "")
        .trimEnd()
        .split(/\r\n?|\n/),
    [text],
  );
  return (
    <div className="log" role="log" aria-label="Build log" aria-live="off" tabIndex={0}>
      <div>
        {text ? (
          <LazyRows
            items={lines}
            eagerRows={300}
            row={(line, at) => (
              <div key={at}>
                <LongLine>{line}</LongLine>
              </div>
            )}
          />
        ) : (
          <span className="muted">{ended ? "The build wrote nothing." : "Waiting for output…"}</span>
        )}
      </div>
    </div>
  );
}

function useLog(buildId: string) {
  const [log, setLog] = useState({ text: "", ended: false });
  const following = useTabVisible() && !log.ended;

  useEffect(() => {
    if (!following) return;
    const stream = new EventSource(`${API}/builds/${buildId}/events`);
    let text = "";
    const redraw = setInterval(
      () => setLog((old) => (text.length > old.text.length ? { ...old, text } : old)),
      REDRAW_MS,
    );
    stream.addEventListener("log", (event) => {
      text += (JSON.parse(event.data) as BuildEvent).text ?? "";
    });
    for (const status of Object.keys(STATUSES) as Build["status"][]) {
      if (!isUnderWay({ status })) stream.addEventListener(status, () => setLog({ text, ended: true }));
    }
    return () => {
      stream.close();
      clearInterval(redraw);
    };
  }, [buildId, following]);

  return log;
}
