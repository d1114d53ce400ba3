// A form that makes something with a secret, which the daemon shows only this once.

import type { ReactNode, SubmitEvent } from "react";

import type { Write } from "../api/client";
import { keyOfProject, useAction } from "../api/queries";
import type { Link } from "../api/types";
import { Command } from "../controls/Command";
import { fieldsOf } from "../controls/Dialog";
import { Notice, RefusalNotice } from "../controls/Notice";

type Props<T> = {
  project: string;
  title: string;
  verb: string;
  request: (fields: Record<string, string>) => Write;
  secret: (answer: T) => { title: string; text: string };
  children: ReactNode;
};

export const linkSecret = ({ url, expiresAt }: Link) => ({
  title: `It works once, until ${new Date(expiresAt).toLocaleString()}.`,
  text: url,
});

export function Adding<T>({ project, title, verb, request, secret, children }: Props<T>) {
  const add = useAction<T>(keyOfProject(project));
  const submit = (event: SubmitEvent<HTMLFormElement>) => {
    event.preventDefault();
    const form = event.currentTarget;
    add.mutate(request(fieldsOf(form)), { onSuccess: () => form.reset() });
  };
  const made = add.data && secret(add.data);
  return (
    <form className="card" aria-label={title} onSubmit={submit}>
      <h2 className="card-bar">{title}</h2>
      <div className="stack card-body">
        <div className="fields">
          {children}
          <button className="primary" disabled={add.isPending}>
            {verb}
          </button>
        </div>
        <RefusalNotice refusal={add.error} />
        {made && (
          <Notice tone="good" title={made.title}>
            <Command>{made.text}</Command>
          </Notice>
        )}
      </div>
    </form>
  );
}
