// The text of a job's files as the person has it, and its way to the daemon. Reads and saves take turns, each save
// names the content that it replaces, and text stays in this browser until the daemon has it.

import { useSyncExternalStore } from "react";

import { get, Refusal, write } from "../../api/client";
import { inUrl } from "../../api/queries";
import type { FileContent, PatchOperation } from "../../api/types";
import { outlastsPage, storage } from "../../controls/storage";
import { store, whenForgotten } from "../../controls/stored";
import { hasClash, inFormOf, merge, plain } from "./text";

const PAUSE_MS = 700;
const RETRY_MS = 2000;

export type Buffer = {
  /** The file's content in the last snapshot that `text` has taken in. */
  base: string;
  text: string;
  /** Whether the head's text has been read. */
  loaded?: boolean;
  /** What the head has in place of a text file. */
  instead?: "nothing" | "binary";
  refusal?: Refusal;
};

const ofJobs = new Map<string, Buffers>();

/** They outlast the page, so that a save which is due still happens after the person has left it. */
export function useBuffers(jobId: string) {
  const buffers = buffersOf(jobId);
  useSyncExternalStore(buffers.watch, () => buffers.outline());
  return buffers;
}

function buffersOf(jobId: string) {
  if (!ofJobs.has(jobId)) ofJobs.set(jobId, new Buffers(jobId));
  return ofJobs.get(jobId)!;
}

export const isUnsaved = ({ base, text }: Buffer) => text !== plain(base);

export const patch = (jobId: string, summary: string, ...operations: PatchOperation[]) =>
  write({ path: `/jobs/${jobId}/patches`, body: { summary, operations } });

export class Buffers {
  #buffers = new Map<string, Buffer>();
  #watchers = new Set<() => void>();
  #timers = new Map<string, number>();
  #queue: Promise<unknown> = Promise.resolve();
  #prefix: string;

  constructor(readonly jobId: string) {
    this.#prefix = `draft file ${jobId} `;
    for (const key of Object.keys(storage)) {
      const json = key.startsWith(this.#prefix) ? storage.getItem(key) : null;
      if (json !== null) this.#buffers.set(key.slice(this.#prefix.length), JSON.parse(json));
    }
    whenForgotten(() => this.unsaved().forEach(this.discard));
    addEventListener("beforeunload", (event) => {
      const isKept = (path: string) => outlastsPage && storage.getItem(this.#prefix + path) !== null;
      if (!this.unsaved().every(isKept)) event.preventDefault();
    });
  }

  watch = (changed: () => void) => {
    this.#watchers.add(changed);
    return () => void this.#watchers.delete(changed);
  };

  get = (path: string) => this.#buffers.get(path);

  unsaved = () => [...this.#buffers].flatMap(([path, buffer]) => (isUnsaved(buffer) ? path : []));

  /** Whether saving it waits for the person. */
  isStuck(path: string) {
    const buffer = this.get(path);
    return Boolean(buffer && isUnsaved(buffer) && (buffer.refusal || buffer.instead || hasClash(buffer)));
  }

  /** Changes when the state of some file does, but not at every key. */
  outline = () => JSON.stringify(this.unsaved().map((path) => [path, this.isStuck(path)]));

  type(path: string, text: string) {
    this.#set(path, { text });
    this.#saveIn(path, PAUSE_MS);
  }

  discard = (path: string) => {
    this.#set(path, { refusal: undefined });
    this.type(path, plain(this.get(path)!.base));
  };

  /** Unsaved text goes with a file that is renamed. */
  move(from: string, to: string) {
    const buffer = this.get(from);
    if (buffer && isUnsaved(buffer)) this.#set(to, { ...buffer, instead: undefined });
    this.discard(from);
    this.#saveIn(to, 0);
  }

  /** Takes in what the head has. */
  pull = (path: string) => this.#inTurn(path, () => this.#pull(path));

  save = (path: string) => this.#inTurn(path, () => this.#save(path));

  saveAll = () => Promise.all(this.unsaved().map(this.save));

  /** For a file that was deleted under the person's text. */
  restore = (path: string) =>
    this.#inTurn(path, async () => {
      const { base, text } = this.get(path)!;
      const content = inFormOf(base, text);
      await patch(this.jobId, `Create ${path}`, { op: "create_file", path, content });
      this.#set(path, { base: content, instead: undefined, refusal: undefined });
    });

  /** The text stays unsaved here. Once a reviewer has allowed it, the head has the same. */
  async requestGrant(path: string, reason: string) {
    const expectedSha256 = await this.#pull(path);
    const { base, text } = this.get(path)!;
    const operations = [{ op: "update_file", path, content: inFormOf(base, text), expectedSha256 }];
    await write({ path: `/jobs/${this.jobId}/grants`, body: { reason, operations } });
  }

  async #pull(path: string) {
    const head = await get<FileContent>(`/jobs/${this.jobId}/files/${inUrl(path)}`).catch(
      (refusal: Refusal) => {
        if (refusal.problem.code !== "not_found") throw refusal;
      },
    );
    if (head?.encoding !== "utf8") return this.#set(path, { instead: head ? "binary" : "nothing" });
    // Read only now, as the person may have typed on while the request was out.
    const { base = "", text = "", refusal } = this.get(path) ?? {};
    const merged = head.content === base ? text : merge(plain(base), text, plain(head.content));
    const stillRefused = merged === plain(head.content) ? undefined : refusal;
    this.#set(path, {
      base: head.content,
      text: merged,
      loaded: true,
      instead: undefined,
      refusal: stillRefused,
    });
    return head.sha256;
  }

  async #save(path: string) {
    clearTimeout(this.#timers.get(path));
    const expectedSha256 = await this.#pull(path);
    const buffer = this.get(path)!;
    if (!expectedSha256 || !isUnsaved(buffer) || hasClash(buffer)) return;
    const content = inFormOf(buffer.base, buffer.text);
    const update = { op: "update_file", path, content, expectedSha256 } as const;
    try {
      await patch(this.jobId, `Edit ${path}`, update);
      this.#set(path, { base: content, refusal: undefined });
    } catch (refusal) {
      if ((refusal as Refusal).problem?.code !== "hash_mismatch") throw refusal;
      await this.#save(path);
    }
  }

  #saveIn(path: string, ms: number) {
    clearTimeout(this.#timers.get(path));
    this.#timers.set(
      path,
      setTimeout(() => this.save(path), ms),
    );
  }

  #inTurn(path: string, work: () => Promise<unknown>) {
    return (this.#queue = this.#queue.then(work).catch((refusal) => {
      if (!(refusal instanceof Refusal)) return reportError(refusal);
      this.#set(path, { refusal });
      if (refusal.problem.code === "unavailable") this.#saveIn(path, RETRY_MS);
    }));
  }

  #set(path: string, changes: Partial<Buffer>) {
    const before = this.get(path);
    const buffer = { base: "", text: "", ...before, ...changes };
    this.#buffers.set(path, buffer);
    // A buffer that had nothing unsaved leaves the store alone: what is there is another tab's.
    if (isUnsaved(buffer) || (before && isUnsaved(before))) this.#keep(path, buffer);
    for (const changed of this.#watchers) changed();
  }

  #keep(path: string, buffer: Buffer) {
    try {
      store(this.#prefix + path, isUnsaved(buffer) ? { base: buffer.base, text: buffer.text } : undefined);
    } catch {
      // It is too large for the store, so the browser asks before the page is left.
      store(this.#prefix + path, undefined);
    }
  }
}
