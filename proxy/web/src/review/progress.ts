// How far the reviewer has read: the files that they marked as viewed, and the snapshot that they saw before.

import { useEffect, useMemo } from "react";

import type { DiffFile, Job } from "../api/types";
import { useStored } from "../controls/stored";

/** A mark is for one exact change to a file, so any other change to it is unread again. */
export function useViewed(jobId: string, files: DiffFile[] = []) {
  const [stored, store] = useStored<string[]>(`viewed ${jobId}`);
  const stamps = useMemo(
    () =>
      new Map(
        files.map((file) => [
          file.path,
          JSON.stringify([file.path, file.oldPath, file.oldBlobId, file.blobId, file.mode]),
        ]),
      ),
    [files],
  );
  const marked = new Set(stored);
  return {
    count: [...stamps.values()].filter((stamp) => marked.has(stamp)).length,
    of(path: string) {
      const stamp = stamps.get(path);
      if (!stamp) return;
      const set = (viewed: boolean) =>
        store(viewed ? [...marked, stamp] : stored?.filter((other) => other !== stamp));
      return { is: marked.has(stamp), set };
    },
  };
}

/** The head that was on the screen before this one. A reload does not forget it. */
export function useLastLooked(job: Job, snapshotId: string) {
  const [looks, store] = useStored<string[]>(`looked ${job.id}`);
  const [latest, before] = looks ?? [];
  const isNews = snapshotId === job.snapshotId && snapshotId !== latest;
  useEffect(() => {
    if (isNews) store(latest ? [snapshotId, latest] : [snapshotId]);
    // Only a snapshot coming onto this screen is a look; another tab's record is none.
    // eslint-disable-next-line react-hooks/exhaustive-deps
  }, [snapshotId]);
  return snapshotId === latest ? before : latest;
}
