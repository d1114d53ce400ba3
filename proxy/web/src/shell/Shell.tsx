// What surrounds every page: the way home, who is logged in, and whether the page is live.

import "./shell.css";

import { useMutation, useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";

import { FRAMED, logOut } from "../api/client";
import { useLiveUpdates } from "../api/live";
import { callerQuery } from "../api/queries";
import { announce } from "../api/stream";
import { Badge } from "../controls/Badge";
import { Dialog } from "../controls/Dialog";
import { RefusalNotice } from "../controls/Notice";
import { forgetAll, useHasDrafts } from "../controls/stored";
import { Text } from "../controls/Text";
import icon from "../icon.svg";
import { LoggedOut } from "./LoggedOut";
import { PageLink } from "./navigation";
import { Shortcuts } from "./Shortcuts";

const RETRY_MS = 2000;

export function Shell({ children }: { children: ReactNode }) {
  const caller = useQuery({
    ...callerQuery,
    refetchInterval: ({ state }) => (state.error ? RETRY_MS : false),
  });
  const hasDrafts = useHasDrafts();
  const leave = useMutation({
    mutationFn: logOut,
    onSuccess: () => {
      forgetAll();
      // Every tab then reads again, and finds that the login has ended.
      announce({ type: "open" });
    },
  });
  const loggedOut = caller.error?.problem.code === "unauthenticated";
  const isOwner = caller.data?.role === "owner";
  const connected = useLiveUpdates(!loggedOut);

  return (
    <>
      <header className="top-bar">
        <PageLink href="/" className="brand">
          <img src={icon} alt="" width={20} height={20} />
          Anteroom
        </PageLink>
        <span role="status">{!connected && <Badge tone="warning">Reconnecting</Badge>}</span>
        {caller.data && !loggedOut && (
          <>
            {isOwner && <PageLink href={`/projects/${caller.data.project}`}>Releases and usage</PageLink>}
            <span className="muted clipped" title={`Role: ${caller.data.role}`}>
              <Text>{caller.data.name}</Text>
            </span>
            <Shortcuts />
            {FRAMED ? null : hasDrafts ? (
              <Dialog
                className="quiet"
                label="Log out"
                title="Log out, and discard your drafts?"
                confirm={{ label: "Discard and log out", danger: true, act: () => leave.mutate() }}
              >
                <p>This browser holds comments, messages or edits that have not been sent.</p>
              </Dialog>
            ) : (
              <button className="quiet" onClick={() => leave.mutate()}>
                Log out
              </button>
            )}
          </>
        )}
      </header>
      <main tabIndex={-1}>
        {loggedOut ? (
          <LoggedOut hasDrafts={hasDrafts} wasOwner={isOwner} />
        ) : (
          <>
            <RefusalNotice refusal={leave.error} />
            {/* What is stored may be another owner's until the caller is known. */}
            {(caller.isFetched || !FRAMED) && children}
          </>
        )}
      </main>
    </>
  );
}
