// Something that the reader should not miss, and the daemon's refusals in particular.

import type { ReactNode } from "react";

import type { Refusal } from "../api/client";
import type { Violation } from "../api/types";
import type { Tone } from "./Badge";
import { capitalised, subjectAndBody } from "./format";
import { Text } from "./Text";

type Props = { tone: Tone; title: ReactNode; action?: ReactNode; children?: ReactNode };

export function Notice({ tone, title, action, children }: Props) {
  return (
    <div className={`notice ${tone}`} role={tone === "bad" ? "alert" : "status"}>
      <div>
        <strong>{title}</strong>
        {children}
      </div>
      {action && <div className="buttons">{action}</div>}
    </div>
  );
}

export function RefusalNotice({ refusal, action }: { refusal: Refusal | null; action?: ReactNode }) {
  if (!refusal) return null;
  const { detail, hint, violations = [] } = refusal.problem;
  // A parser's complaint goes on to quote its input and point into it.
  const { subject, body } = subjectAndBody(detail);
  // A detail may end in its one violation, which the list below has too.
  const title = subject.replace(`: ${violations[0]?.path}: ${violations[0]?.message}`, "");
  return (
    <Notice tone="bad" title={withCode(capitalised(title))} action={action}>
      {body && (
        <pre>
          <Text>{detail.slice(detail.indexOf("\n") + 1).trimEnd()}</Text>
        </pre>
      )}
      <Violations violations={violations} />
      <p>{withCode(hint)}</p>
    </Notice>
  );
}

export function Violations({ violations }: { violations: Violation[] }) {
  if (violations.length === 0) return null;
  return (
    <ul className="violations" tabIndex={0}>
      {violations.map(({ path, message }, at) => (
        <li key={at}>{withCode(path ? `\`${path}\`: ${message}` : message)}</li>
      ))}
    </ul>
  );
}

/** The daemon puts commands and names in backticks. */
export function withCode(message: string) {
  return message.split(/`([^`]+)`/).map((piece, at) => {
    const Tag = at % 2 ? "code" : "span";
    return (
      <Tag key={at}>
        <Text>{piece}</Text>
      </Tag>
    );
  });
}
