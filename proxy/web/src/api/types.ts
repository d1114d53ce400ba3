// Short names for the types that `npm run types` generates from docs/openapi.json.

import type { components } from "../../generated/openapi";

type Schemas = components["schemas"];

export type Approval = Schemas["Approval"];
export type AuditEvent = Schemas["AuditEvent"];
export type Build = Schemas["Build"];
export type BuildEvent = Schemas["BuildEvent"];
export type BuildStatus = Schemas["BuildStatus"];
export type Caller = Schemas["Caller"];
export type Diff = Schemas["Diff"];
export type DiffFile = Schemas["DiffFile"];
export type DiffLine = Schemas["DiffLine"];
export type Hunk = Schemas["Hunk"];
export type Job = Schemas["Job"];
export type JobChanged = Schemas["JobChanged"];
export type Link = Schemas["Link"];
export type Page<T> = Omit<Schemas["Page_Job"], "items"> & { items: T[] };
export type Problem = Schemas["Error"];
export type Project = Schemas["Project"];
export type Stage = Schemas["Stage"];
export type Violation = Schemas["Violation"];
