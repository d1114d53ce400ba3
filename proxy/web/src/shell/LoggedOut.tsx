// What a page shows once its login has ended: the way to a new one.

import { useQuery } from "@tanstack/react-query";
import { useEffect } from "react";

import { FRAMED, queryString, signInProvider } from "../api/client";
import { Command } from "../controls/Command";

export function LoggedOut({ hasDrafts, wasOwner }: { hasDrafts: boolean; wasOwner: boolean }) {
  const provider = useQuery({ queryKey: ["provider"], queryFn: signInProvider });
  const name = provider.data?.name;
  // Only the platform can make a new link, and only it can be the parent.
  useEffect(() => {
    if (FRAMED) parent.postMessage({ type: "anteroom.logged_out" }, "*");
  }, []);

  return (
    <div className="card logged-out">
      <title>Logged out · Anteroom</title>
      <h1>Your login has ended</h1>
      {wasOwner || FRAMED ? (
        <p>
          Open the editor again from the site that brought you here.{hasDrafts && " Your drafts are kept."}
        </p>
      ) : name ? (
        <>
          {hasDrafts && <p className="muted">Your drafts are kept.</p>}
          <a
            className="button primary"
            href={`/login/oidc${queryString({ next: location.pathname + location.search })}`}
          >
            Sign in with {name}
          </a>
        </>
      ) : (
        !provider.isPending && (
          <>
            <p>Ask an admin for a new login link, or make one on the daemon's machine:</p>
            <Command>anteroom login</Command>
            <p className="muted">
              Open it in this browser. This tab then carries on{hasDrafts && ", with your drafts"}.
            </p>
          </>
        )
      )}
    </div>
  );
}
