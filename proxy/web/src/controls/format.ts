// Numbers, ids and sentences, as a person reads them.

export const count = (amount: number, noun: string) =>
  `${amount.toLocaleString("en")} ${noun}${amount === 1 ? "" : "s"}`;

export const shortId = (id: string) => id.slice(0, 8);

export const duration = (ms: number) => (ms < 1000 ? `${ms} ms` : `${(ms / 1000).toFixed(1)} s`);

export function size(bytes: number) {
  if (bytes < 1024) return count(bytes, "byte");
  const power = Math.min(3, Math.floor(Math.log2(bytes) / 10));
  return `${(bytes / 1024 ** power).toFixed(1)} ${"KMG"[power - 1]}iB`;
}

/** A sentence that opens with a path keeps the path's spelling. */
export const capitalised = (text: string) =>
  text.replace(/^[a-z](?=[a-z']*( |$))/, (first) => first.toUpperCase());

/** A requirement, split as a commit message is. */
export function subjectAndBody(text: string) {
  const [subject = "", ...rest] = text.trim().split(/\r?\n/);
  return { subject, body: rest.join("\n").trim() };
}
