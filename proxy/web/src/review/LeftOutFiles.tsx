// What a module's template made that will not land, and so is in no diff.

import type { Job } from "../api/types";
import { capitalised, count } from "../controls/format";
import { Text } from "../controls/Text";
import { Path } from "../diff/FileName";

export function LeftOutFiles({ scaffold }: Pick<Job, "scaffold">) {
  if (!scaffold?.leftOut.length) return null;
  return (
    <details className="card" open>
      <summary className="card-bar">
        <h2>{count(scaffold.leftOut.length, "scaffolded file")} will not land</h2>
      </summary>
      <ul className="rows packages" tabIndex={0}>
        {scaffold.leftOut.map(({ path, reason }) => (
          <li className="entry" key={path}>
            <code>
              <Path path={path} />
            </code>
            <span className="muted push-right">
              <Text>{capitalised(reason)}</Text>
            </span>
          </li>
        ))}
      </ul>
    </details>
  );
}
