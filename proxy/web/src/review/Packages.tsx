// The packages that a change brings in, which a lock file's diff would bury.

import type { Job } from "../api/types";
import { count } from "../controls/format";
import { Text } from "../controls/Text";

export function Packages({ packages }: Pick<Job, "packages">) {
  if (packages.length === 0) return null;
  return (
    <details className="card" open>
      <summary className="card-bar">
        <h2>{count(packages.length, "added package")}</h2>
      </summary>
      <ul className="rows packages" tabIndex={0}>
        {packages
          .toSorted((one, other) => Number(other.direct) - Number(one.direct))
          .map(({ name, version, direct }) => (
            <li className="entry" key={`${name} ${version}`}>
              <code>
                <Text>{`${name} ${version}`}</Text>
              </code>
              <span className="muted push-right">{direct ? "asked for" : "needed by another"}</span>
            </li>
          ))}
      </ul>
    </details>
  );
}
