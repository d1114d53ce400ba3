// The page at `/projects/{project}`: what the project is, its releases and, for an admin, its settings and its audit trail.

import "./project.css";

import { useQuery } from "@tanstack/react-query";
import type { ComponentType } from "react";

import {
  callerQuery,
  keyOfProject,
  projectAuditQuery,
  projectQuery,
  usageQuery,
  useAction,
} from "../api/queries";
import { AuditTrail } from "../audit/AuditTrail";
import { Choice } from "../controls/Choice";
import { Command } from "../controls/Command";
import { Fact, Facts } from "../controls/Facts";
import { Loaded } from "../controls/Loaded";
import { Notice, RefusalNotice } from "../controls/Notice";
import { Text } from "../controls/Text";
import { Missing } from "../shell/Missing";
import { PageLink, useParameters } from "../shell/navigation";
import { Access } from "./Access";
import { Config } from "./Config";
import { HiddenFiles } from "./HiddenFiles";
import { Owner } from "./Owner";
import { Releases } from "./Releases";
import { Usage } from "./Usage";
import { Webhooks } from "./Webhooks";

const SECTIONS: { value: string; label: string; Content: ComponentType<{ name: string }> }[] = [
  { value: "config", label: "Config", Content: Config },
  { value: "releases", label: "Releases", Content: Releases },
  { value: "hidden", label: "Hidden files", Content: HiddenFiles },
  { value: "access", label: "Access", Content: Access },
  { value: "owner", label: "Owner", Content: Owner },
  { value: "webhooks", label: "Webhooks", Content: Webhooks },
  { value: "audit", label: "Audit", Content: Audit },
];

export function ProjectPage({ name }: { name: string }) {
  const { data: project, error } = useQuery(projectQuery(name));
  const role = useQuery(callerQuery).data?.role;
  const [parameters, setParameters] = useParameters();
  const fetching = useAction(keyOfProject(name));
  if (!project || !role) return <Missing title="This project cannot be shown" refusal={error} />;
  const { value, Content } = SECTIONS.find((section) => section.value === parameters.section) ?? SECTIONS[0]!;

  return (
    <div className="page">
      <title>{`${name} · Anteroom`}</title>
      <Facts heading={<h1>{name}</h1>}>
        {project.repo && (
          <Fact name="Target">
            <Text>{project.repo}</Text>
          </Fact>
        )}
        <Fact name="Branch">
          <Text>{project.branch}</Text>
        </Fact>
        {project.root && (
          <Fact name="Root">
            <Text>{`${project.root}/`}</Text>
          </Fact>
        )}
        <Fact name="Recipe">{project.recipe}</Fact>
      </Facts>
      <div className="fields project-links">
        {role !== "owner" && <Command>{`git clone ${project.gitUrl}`}</Command>}
        {project.remote && (
          <button
            disabled={fetching.isPending}
            onClick={() => fetching.mutate({ path: `/projects/${name}/fetch` })}
          >
            {fetching.isSuccess ? "Fetched" : "Fetch the target"}
          </button>
        )}
        <PageLink href={`/?project=${name}`}>Its jobs</PageLink>
      </div>
      <RefusalNotice refusal={fetching.error} />
      {role === "admin" ? (
        <>
          <Choice
            label="Section"
            look="tabs"
            options={SECTIONS}
            value={value}
            choose={(section) => setParameters({ section })}
          />
          <Content name={name} />
        </>
      ) : role === "owner" ? (
        <>
          <Releases name={name} />
          <OwnUsage name={name} />
        </>
      ) : (
        <>
          {role === "reviewer" && <Releases name={name} />}
          <Notice tone="neutral" title="Only an admin can see and change this project's settings" />
        </>
      )}
    </div>
  );
}

function OwnUsage({ name }: { name: string }) {
  return <Loaded query={useQuery(usageQuery(name))}>{(usage) => <Usage usage={usage} />}</Loaded>;
}

function Audit({ name }: { name: string }) {
  return (
    <Loaded query={useQuery(projectAuditQuery(name))}>
      {(events) => <AuditTrail name={name} events={events} />}
    </Loaded>
  );
}
