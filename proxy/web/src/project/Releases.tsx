// A project's releases: publishing the branch, and choosing which release the project's address shows.

import { useMutation, useQuery } from "@tanstack/react-query";

import { API, write, type Write } from "../api/client";
import { callerQuery, keyOfProject, releasesQuery, useAction } from "../api/queries";
import type { Link, Release } from "../api/types";
import { Ago } from "../controls/Ago";
import { Badge } from "../controls/Badge";
import { Command } from "../controls/Command";
import { Dialog } from "../controls/Dialog";
import { Hash } from "../controls/Facts";
import { Loaded } from "../controls/Loaded";
import { RefusalNotice } from "../controls/Notice";
import { Prose, Text } from "../controls/Text";

export function Releases({ name }: { name: string }) {
  const releases = useQuery(releasesQuery(name));
  const isAdmin = useQuery(callerQuery).data?.role === "admin";
  const action = useAction(keyOfProject(name));
  const path = `/projects/${name}/releases`;
  const active = releases.data?.find((release) => release.active);
  const visit = useMutation({
    mutationFn: ({ number, active: follow }: Release) =>
      write<Link>({ path: `${path}/${number}/link`, body: { follow } }),
    onSuccess: ({ url }) => open(url, "_blank", "noreferrer"),
  });
  const row = (release: Release) => (
    <li className="entry" key={release.number}>
      <Record release={release} />
      {release.status === "published" && (
        <div className="entry-actions">
          <button className="quiet" onClick={() => visit.mutate(release)}>
            Open
          </button>
          <button className="quiet" onClick={() => location.assign(`${API}${path}/${release.number}/tar`)}>
            Download
          </button>
          <Changes release={release} active={active} isAdmin={isAdmin} send={action.mutate} />
        </div>
      )}
    </li>
  );
  return (
    <section className="stack" aria-label="Releases">
      <div className="fields project-links">
        {active?.projectUrl && <Command>{active.projectUrl}</Command>}
        <Dialog
          className="primary"
          label="Publish a release"
          title="Publish the branch's latest commit?"
          disabled={action.isPending || releases.data?.[0]?.status === "building"}
          confirm={{
            label: "Publish",
            act: (fields) => action.mutate({ path, body: { public: "public" in fields } }),
          }}
        >
          <p>It is checked and built afresh. If that passes, the project's address shows it.</p>
          {isAdmin ? (
            <label className="check">
              <input type="checkbox" name="public" key={active?.number} defaultChecked={active?.public} />
              Open it to anyone
            </label>
          ) : (
            active?.public && <p>That address will be private until an admin makes the new release public.</p>
          )}
        </Dialog>
      </div>
      <RefusalNotice refusal={action.error ?? visit.error} />
      <Loaded query={releases}>
        {(all) =>
          all.length > 0 ? (
            <ul className="card rows">{all.map(row)}</ul>
          ) : (
            <p className="card blank">Nothing has been published yet.</p>
          )
        }
      </Loaded>
    </section>
  );
}

function Record({ release }: { release: Release }) {
  return (
    <>
      <strong>Release {release.number}</strong>
      {release.status === "building" && <Badge tone="busy">Building</Badge>}
      {release.status === "failed" && <Badge tone="bad">Failed</Badge>}
      {release.active && <Badge tone="good">Active</Badge>}
      {release.public && <Badge tone="warning">Public</Badge>}
      <span className="muted">
        commit <Hash>{release.commit}</Hash>
        {release.artifactDigest && (
          <>
            {" "}
            · files <Hash>{release.artifactDigest}</Hash>
          </>
        )}
        {release.toolchain && <Text>{` · built with ${release.toolchain}`}</Text>}
      </span>
      <span className="muted push-right">
        <Text>{release.createdBy}</Text> · <Ago time={release.createdAt} />
      </span>
      {release.errorSummary && (
        <div className="error-summary release-error" tabIndex={0}>
          <Prose>{release.errorSummary}</Prose>
        </div>
      )}
    </>
  );
}

type ChangesProps = { release: Release; active?: Release; isAdmin: boolean; send: (request: Write) => void };

function Changes({ release, active, isAdmin, send }: ChangesProps) {
  const path = `/projects/${release.project}/releases/${release.number}`;
  const [now, other] = release.public ? ["public", "private"] : ["private", "public"];
  return (
    <>
      {!release.active && (
        <Dialog
          className="quiet"
          label={active && release.number < active.number ? "Roll back to this" : "Make active"}
          title={`Show release ${release.number} at the project's address?`}
          confirm={{ label: "Show it", act: () => send({ path: `${path}/activate` }) }}
        >
          <p>
            Nothing is built, so this takes effect at once. The address will be {now}, as this release is.
          </p>
        </Dialog>
      )}
      {isAdmin && (
        <Dialog
          className="quiet"
          label={`Make ${other}`}
          title={`Make release ${release.number} ${other}?`}
          confirm={{
            label: `Make it ${other}`,
            act: () => send({ path: `${path}/visibility`, method: "PUT", body: { public: !release.public } }),
          }}
        >
          <p>{release.public ? "It will open only by a link." : "Anyone who has its address can open it."}</p>
        </Dialog>
      )}
    </>
  );
}
