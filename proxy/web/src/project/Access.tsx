// Who can reach a project: its tokens, and login links for named reviewers.

import { useQuery } from "@tanstack/react-query";

import { callerQuery, keyOfProject, tokensQuery, useAction } from "../api/queries";
import type { CreatedToken, Link, Token } from "../api/types";
import { Ago } from "../controls/Ago";
import { Badge } from "../controls/Badge";
import { Dialog } from "../controls/Dialog";
import { Field } from "../controls/Field";
import { capitalised, count } from "../controls/format";
import { Loaded } from "../controls/Loaded";
import { RefusalNotice } from "../controls/Notice";
import { Text } from "../controls/Text";
import { Adding, linkSecret } from "./Adding";

const DAY_MS = 86_400_000;
const LIVES_IN_DAYS = [1, 7, 30, 90, 365];

export function Access({ name: project }: { name: string }) {
  const revoke = useAction(keyOfProject(project));
  const ownId = useQuery(callerQuery).data?.tokenId;
  const andOthers = (others = "") => [project, ...others.split(/[\s,]+/).filter(Boolean)];
  const others = (
    <Field label="Other projects (optional)">
      <input name="others" autoComplete="off" placeholder="blog, wiki" />
    </Field>
  );
  const row = (token: Token) => (
    <li className="entry" key={token.id}>
      <strong>
        <Text>{token.name}</Text>
      </strong>
      <Badge tone={token.role === "author" ? "neutral" : "busy"}>{capitalised(token.role)}</Badge>
      {!token.project && <span className="muted">{token.projects?.join(", ") ?? "every project"}</span>}
      {token.identity && token.role !== "owner" && <span className="muted">by sign-in</span>}
      <span className="muted push-right">
        made <Ago time={token.createdAt} /> ·{" "}
        {token.expiresAt ? (
          <>
            expiry <Ago time={token.expiresAt} />
          </>
        ) : (
          "no expiry"
        )}
      </span>
      <Dialog
        className="quiet danger"
        label="Revoke"
        title="Revoke this token?"
        disabled={token.id === ownId}
        confirm={{
          label: "Revoke token",
          danger: true,
          act: () => revoke.mutate({ path: `/tokens/${token.id}`, method: "DELETE" }),
        }}
      >
        <p>
          <Text>{token.name}</Text> loses its logins and preview links at once. This cannot be undone.
        </p>
      </Dialog>
    </li>
  );
  return (
    <section className="stack" aria-label="Access">
      <Adding<CreatedToken>
        project={project}
        title="New token"
        verb="Create"
        request={({ name, role, others, days }) => ({
          path: "/tokens",
          body: { name, role, projects: andOthers(others), expiresAt: days && inDays(Number(days)) },
        })}
        secret={({ token }) => ({ title: "Copy the token now. It is not shown again.", text: token })}
      >
        <Field label="Holder's name">
          <input name="name" required autoComplete="off" />
        </Field>
        <Field label="Role">
          <select name="role">
            <option value="author">Author: proposes</option>
            <option value="reviewer">Reviewer: also approves</option>
          </select>
        </Field>
        {others}
        <Field label="Expires">
          <select name="days" defaultValue={30}>
            {LIVES_IN_DAYS.map((days) => (
              <option key={days} value={days}>
                In {count(days, "day")}
              </option>
            ))}
            <option value="">Never</option>
          </select>
        </Field>
      </Adding>
      <Adding<Link>
        project={project}
        title="Login link for a reviewer"
        verb="Make the link"
        request={({ reviewer, others }) => ({
          path: "/login-links",
          body: { reviewer, projects: andOthers(others) },
        })}
        secret={linkSecret}
      >
        <Field label="Reviewer's name, as commits and the audit trail will give it">
          <input name="reviewer" required autoComplete="off" />
        </Field>
        {others}
      </Adding>
      <RefusalNotice refusal={revoke.error} />
      <Loaded query={useQuery(tokensQuery(project))}>
        {(tokens) => (
          <ul className="card rows" aria-label="Tokens">
            {tokens
              .filter((token) => token.projects?.includes(project) ?? (token.project ?? project) === project)
              .reverse()
              .map(row)}
          </ul>
        )}
      </Loaded>
    </section>
  );
}

const inDays = (days: number) => new Date(Date.now() + days * DAY_MS).toISOString();
