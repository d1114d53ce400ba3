// Numbers, ids and sentences, as a person reads them.

export const count = (amount: number, noun: string) =>
  `${amount.toLocaleString("en")} ${noun}${amount === 1 ? "" : "s"}`;

export const shortId = (id: string) => id.slice(0, 8);

export const duration = (ms: number) => (ms < 1000 ? `${ms} ms` : `${(ms / 1000).toFixed(1)} s`);

export function size(bytes: number) {
  if (bytes < 1024) return count(bytes, "byte");
  return bytes < 1024 ** 2 ? `${(bytes / 1024).toFixed(1)} KiB` : `${(bytes / 1024 ** 2).toFixed(1)} MiB`;
}

/** A sentence that opens with a path keeps the path's spelling. */
export const capitalised = (text: string) =>
  text.replace(/^[a-z](?=[a-z']*( |$))/, (first) => first.toUpperCase());

/** A requirement, split as a commit message is. */
export function subjectAndBody(text: string) {
  const [subject = "", ...rest] = text.trim().split(/\r?\n/);
  return { subject, body: rest.join("\n").trim() };
}
