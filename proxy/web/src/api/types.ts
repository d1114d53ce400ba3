// Short names for the types that `npm run types` generates from docs/openapi.json.

import type { components } from "../../generated/openapi";

type Schemas = components["schemas"];

export type Agent = Schemas["Agent"];
export type Anchor = Schemas["Anchor"];
export type Approval = Schemas["Approval"];
export type AuditEvent = Schemas["AuditEvent"];
export type Build = Schemas["Build"];
export type BuildLog = Schemas["BuildLog"];
export type BuildStatus = Schemas["BuildStatus"];
export type Caller = Schemas["Caller"];
export type Comment = Schemas["Comment"];
export type CreatedShare = Schemas["CreatedShare"];
export type CreatedToken = Schemas["CreatedToken"];
export type Diff = Schemas["Diff"];
export type DiffFile = Schemas["DiffFile"];
export type DiffLine = Schemas["DiffLine"];
export type FileContent = Schemas["FileContent"];
export type FileEntry = Schemas["FileEntry"];
export type Grant = Schemas["Grant"];
export type Hunk = Schemas["Hunk"];
export type Job = Schemas["Job"];
export type JobChanged = Schemas["JobChanged"];
export type LandingCommit = Schemas["LandingCommit"];
export type LeftOut = Schemas["LeftOut"];
export type Link = Schemas["Link"];
export type Message = Schemas["Message"];
export type Modules = Schemas["Modules"];
export type NewJob = Schemas["NewJob"];
export type NewPreviewLink = Schemas["NewPreviewLink"];
export type NewTurn = Schemas["NewTurn"];
export type OwnerUsage = Schemas["OwnerUsage"];
export type PatchOperation = Schemas["PatchOperation"];
export type Project = Schemas["Project"];
export type Release = Schemas["Release"];
export type Share = Schemas["Share"];
export type Side = Schemas["Side"];
export type Snapshot = Schemas["Snapshot"];
export type Stage = Schemas["Stage"];
export type TemplateOption = Schemas["TemplateOption"];
export type Token = Schemas["Token"];
export type Turn = Schemas["Turn"];
export type Violation = Schemas["Violation"];
export type Webhook = Schemas["Webhook"];
export type Page<T> = Omit<Schemas["Page_Job"], "items"> & { items: T[] };
export type Problem = Schemas["Error"];
