// Starts the app and picks the page. The daemon holds every rule; these pages only show and ask.

import "./theme.css";
import "./controls/controls.css";

import { QueryClientProvider } from "@tanstack/react-query";
import { createRoot } from "react-dom/client";

import { cache } from "./api/queries";
import { EditorPage } from "./editor/EditorPage";
import { JobList } from "./jobs/JobList";
import { ProjectPage } from "./project/ProjectPage";
import { ReviewPage } from "./review/ReviewPage";
import { usePath } from "./shell/navigation";
import { Shell } from "./shell/Shell";

function Page() {
  const [, kind, id = ""] = usePath().split("/");
  if (kind === "jobs") return <ReviewPage key={id} jobId={id} />;
  if (kind === "projects") return <ProjectPage key={id} name={id} />;
  if (kind === "editor") return <EditorPage />;
  return <JobList />;
}

createRoot(document.getElementById("app")!).render(
  <QueryClientProvider client={cache}>
    <Shell>
      <Page />
    </Shell>
  </QueryClientProvider>,
);
