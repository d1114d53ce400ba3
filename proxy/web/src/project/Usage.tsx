// What a project's owner has used of each quota.

import type { OwnerUsage } from "../api/types";
import { Badge } from "../controls/Badge";
import { size } from "../controls/format";

const plain = (amount: number) => amount.toLocaleString("en");

export const QUOTAS = [
  { key: "modelTokens", label: "Model tokens", show: plain },
  { key: "builds", label: "Builds", show: plain },
  { key: "diskBytes", label: "Disk", show: size },
  { key: "liveServers", label: "Live servers", show: plain },
] as const;

export function Usage({ usage }: { usage: OwnerUsage }) {
  return (
    <section className="card" aria-label="Usage">
      <h2 className="card-bar">Usage</h2>
      <div className="stack card-body">
        <div className="meters">
          {QUOTAS.map(({ key, label, show }) => {
            const { used, quota = null } = usage[key];
            return (
              <div key={key} role="group" aria-label={label}>
                <span className="muted">
                  {label} {quota !== null && used >= quota && <Badge tone="warning">Used up</Badge>}
                </span>
                <span>
                  <strong>{show(used)}</strong> {quota === null ? "(no quota)" : `of ${show(quota)}`}
                </span>
                {quota !== null && (
                  <meter aria-label={label} high={0.8} optimum={0} value={quota ? used / quota : 1} />
                )}
              </div>
            );
          })}
        </div>
        <p className="muted">
          Model tokens and builds start again from zero on {new Date(usage.resetsAt).toLocaleString()}.
          Applying or discarding a job frees its disk.
        </p>
      </div>
    </section>
  );
}
