// Where the editor is. Its address holds the job, the open file and the preview's mode, so a reload restores them.

export const EDITOR = "/editor/agent";

export const editorOf = (jobId: string) => `${EDITOR}?job=${jobId}`;
