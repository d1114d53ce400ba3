// A project's config as TOML, which the daemon checks as it is typed.

import { useQuery } from "@tanstack/react-query";
import { useEffect, useState } from "react";

import { write } from "../api/client";
import { configQuery, keyOfProject, useAction } from "../api/queries";
import { Badge } from "../controls/Badge";
import { Field } from "../controls/Field";
import { Loaded } from "../controls/Loaded";
import { RefusalNotice } from "../controls/Notice";
import { useStored } from "../controls/stored";

const PAUSE_MS = 400;

export function Config({ name }: { name: string }) {
  const path = `/projects/${name}/config`;
  const saved = useQuery(configQuery(name));
  const [draft, setDraft] = useStored<string>(`draft ${path}`);
  const [settled, settle] = useState(draft);
  useEffect(() => {
    const timer = setTimeout(settle, PAUSE_MS, draft);
    return () => clearTimeout(timer);
  }, [draft]);
  const trial = useQuery({
    queryKey: ["trial", name, settled],
    queryFn: () => write({ path: `${path}?dryRun=true`, method: "PUT", body: settled }),
    enabled: settled !== undefined,
    gcTime: 0,
  });
  const save = useAction(keyOfProject(name), () => setDraft(undefined));
  const edited = draft !== undefined;
  const edit = (text?: string) => {
    save.reset();
    setDraft(text === saved.data ? undefined : text);
  };

  return (
    <Loaded query={saved}>
      {(text) => (
        <section className="stack config" aria-label="Config">
          <Field label="Config, as TOML. Pattern lists add to the defaults. Hiding more starts a new mirror, to which open jobs are moved.">
            <textarea
              spellCheck={false}
              autoCapitalize="off"
              value={draft ?? text}
              onChange={(event) => edit(event.target.value)}
            />
          </Field>
          <RefusalNotice refusal={save.error ?? (edited ? trial.error : null)} />
          <div className="buttons">
            <span role="status">
              {save.isSuccess && <Badge tone="good">Saved</Badge>}
              {edited && settled === draft && trial.isSuccess && (
                <Badge tone="busy">Valid, not saved yet</Badge>
              )}
            </span>
            <button disabled={!edited} onClick={() => edit()}>
              Undo my edits
            </button>
            <button
              className="primary"
              disabled={!edited || save.isPending}
              onClick={() => save.mutate({ path, method: "PUT", body: draft })}
            >
              Save
            </button>
          </div>
        </section>
      )}
    </Loaded>
  );
}
