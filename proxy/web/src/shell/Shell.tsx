// What surrounds every page: the way home, who is logged in, and whether the page is live.

import "./shell.css";

import { useMutation, useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";

import { logOut } from "../api/client";
import { useLiveUpdates } from "../api/live";
import { callerQuery } from "../api/queries";
import { Badge } from "../controls/Badge";
import { RefusalNotice } from "../controls/Notice";
import { Text } from "../controls/Text";
import icon from "../icon.svg";
import { PageLink } from "./navigation";

export function Shell({ children }: { children: ReactNode }) {
  const connected = useLiveUpdates();
  const caller = useQuery(callerQuery);
  const leave = useMutation({ mutationFn: logOut, onSuccess: () => location.assign("/") });

  return (
    <>
      <header className="top-bar">
        <PageLink href="/" className="brand">
          <img src={icon} alt="" width={20} height={20} />
          Anteroom
        </PageLink>
        <span role="status">{!connected && <Badge tone="warning">Reconnecting</Badge>}</span>
        {caller.data && (
          <span className="muted clipped push-right" title={`Role: ${caller.data.role}`}>
            <Text>{caller.data.name}</Text>
          </span>
        )}
        <button className="quiet" onClick={() => leave.mutate()}>
          Log out
        </button>
      </header>
      <RefusalNotice refusal={leave.error ?? (caller.data ? caller.error : null)} />
      <main tabIndex={-1}>{children}</main>
    </>
  );
}
