//! What a model is told of each tool. The access table decides which there are.

use anteroom_schema::{
    BuildId, Code, CommentId, Error, Folder, JobId, ObjectId, ProjectName, RepoPath, Result,
    access::Operation,
    api::{NewGrant, Patch, PreviewMode, Rollback},
    module::NewScaffold,
    stage::Stage,
};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use strum::VariantArray;
use utoipa::ToSchema;

pub struct Tool {
    pub operation: Operation,
    pub description: &'static str,
    /// A JSON Schema with no references.
    pub arguments: Map<String, Value>,
    pub writes: bool,
}

pub fn all() -> impl Iterator<Item = Tool> {
    Operation::VARIANTS.iter().filter_map(|operation| describe(*operation))
}

pub fn named(name: &str) -> Result<Tool> {
    name.parse().ok().and_then(describe).ok_or_else(|| {
        let names: Vec<_> = all().map(|tool| tool.operation.to_string()).collect();
        Error::new(
            Code::NotFound,
            format!("there is no tool {name:.80}"),
            format!("Use one of: {}.", names.join(", ")),
        )
    })
}

fn describe(operation: Operation) -> Option<Tool> {
    use Operation as O;
    const READS: bool = false;
    const WRITES: bool = true;
    let (writes, mut arguments, description) = match Some(operation)
        .filter(|operation| operation.ai_may_call())?
    {
        O::CreateJob => {
            (WRITES, schema::<CreateJob>(), "Open a job: a private copy of the repository for one change.")
        }
        O::ListModules => (
            READS,
            schema::<ListModules>(),
            "List the modules that create_job can name, and the templates and options for making a new one.",
        ),
        O::ListJobs => (READS, schema::<ListJobs>(), "List your jobs, newest first."),
        O::GetJob => (
            READS,
            schema::<Nothing>(),
            "Get a job's stage, its latest snapshots, the head's builds and its grants.",
        ),
        O::ListFiles => (READS, schema::<ListFiles>(), "List files by path, a page at a time."),
        O::ReadFile => {
            (READS, schema::<ReadFile>(), "Read a file, or a range of its lines. A long one comes in parts.")
        }
        O::SearchFiles => {
            (READS, schema::<SearchFiles>(), "Find the lines that hold a text, in all text files.")
        }
        O::ApplyPatch => (
            WRITES,
            schema::<Patch>(),
            "Change files, all or none. Prefer update_file with small `edits`, whose `find` must occur exactly once; \
             `content` replaces the whole file. Never edit a package manifest or lock file: use \
             package_manifest_request. A refusal lists each path with its reason and remedy.",
        ),
        O::RequestGrant => (
            WRITES,
            schema::<NewGrant>(),
            "Ask a reviewer for a change that apply_patch refused as protected or not writable. It becomes a \
             snapshot if they allow it; get_job shows their answer.",
        ),
        O::GetDiff => (
            READS,
            schema::<GetDiff>(),
            "Get the job's whole change as a unified diff. A long one comes in parts.",
        ),
        O::Validate => (
            WRITES,
            schema::<Nothing>(),
            "Check the change's structure without building it. See `violations`.",
        ),
        O::Build => (
            WRITES,
            schema::<Build>(),
            "Build and check the head, wait for the result, and give each failure's errorSummary with file and line.",
        ),
        O::GetBuild => {
            (READS, schema::<GetBuild>(), "Get a build's status, its errorSummary and the end of its log.")
        }
        O::GetPreview => (WRITES, schema::<GetPreview>(), "Get a short-lived link to the running app."),
        O::ListComments => {
            (READS, schema::<Paged>(), "List review comments, each with its line's `position` in the head.")
        }
        O::ReplyToComment => (WRITES, schema::<Reply>(), "Answer a review comment."),
        O::Refresh => (
            WRITES,
            schema::<Nothing>(),
            "Merge in what the repository has gained, when the job is `behind`. Files in `conflicts` then hold \
             markers, which you resolve with apply_patch.",
        ),
        O::Rollback => (
            WRITES,
            schema::<Rollback>(),
            "Go back to the files of an earlier snapshot, which get_job lists.",
        ),
        O::RequestApproval => {
            (WRITES, schema::<Nothing>(), "Freeze the job for a person to review at its reviewUrl.")
        }
        O::Withdraw => {
            (WRITES, schema::<Nothing>(), "Unfreeze a job that awaits approval, to change it further.")
        }
        O::Discard => (WRITES, schema::<Nothing>(), "End the job for good, landing nothing."),
        _ => return None,
    };
    arguments.entry("properties").or_insert(json!({}));
    if is_about_a_job(operation) {
        arguments["properties"]["jobId"] =
            json!({"type": "string", "description": "From create_job or list_jobs."});
        arguments.entry("required").or_insert(json!([])).as_array_mut()?.push("jobId".into());
    }
    Some(Tool { operation, description, arguments, writes })
}

pub(super) fn is_about_a_job(operation: Operation) -> bool {
    !matches!(
        operation,
        Operation::CreateJob
            | Operation::ListModules
            | Operation::ListJobs
            | Operation::GetBuild
            | Operation::ReplyToComment
    )
}

/// Many clients follow no `$ref`, so each is replaced by what it names.
pub fn schema<T: ToSchema>() -> Map<String, Value> {
    fn inline(schema: Value, named: &Map<String, Value>) -> Value {
        match schema {
            Value::Object(mut fields) => {
                let name = fields.remove("$ref");
                let target =
                    name.and_then(|name| named.get(name.as_str()?.rsplit('/').next()?)?.as_object().cloned());
                target
                    .into_iter()
                    .flatten()
                    .chain(fields)
                    .map(|(key, value)| (key, inline(value, named)))
                    .collect()
            }
            Value::Array(items) => items.into_iter().map(|item| inline(item, named)).collect(),
            other => other,
        }
    }
    let mut named = Vec::new();
    T::schemas(&mut named);
    let named = named.into_iter().map(|(name, schema)| (name, json!(schema))).collect();
    inline(json!(T::schema()), &named).as_object().cloned().unwrap_or_default()
}

macro_rules! arguments {
    ($(struct $name:ident $fields:tt)*) => {$(
        #[derive(Deserialize, ToSchema)]
        #[serde(rename_all = "camelCase", deny_unknown_fields)]
        pub struct $name $fields
    )*};
}

arguments! {
    struct Nothing {}
    struct Paged {
        /// The `nextCursor` of the page before.
        pub cursor: Option<String>,
    }
    struct ListModules {
        /// Needed only if your token has several.
        pub project: Option<ProjectName>,
    }
    struct CreateJob {
        /// What the change is for. It becomes the commit's message.
        pub requirement: String,
        /// Needed only if your token has several.
        pub project: Option<ProjectName>,
        /// The one folder that the job may change; by default the whole project.
        pub scope: Option<Folder>,
        /// In place of `scope`: the module to change, from list_modules, or the name of a new one.
        pub module: Option<String>,
        /// Makes the new module from a template. While the job is `snapshotting`, wait for `scaffold.buildId`.
        pub scaffold: Option<NewScaffold>,
        /// A job that landed as a pull request, to add to that pull request.
        pub follow_up: Option<JobId>,
    }
    struct ListJobs {
        pub project: Option<ProjectName>,
        pub stage: Option<Stage>,
        pub cursor: Option<String>,
    }
    struct ListFiles {
        /// Only the files below this folder.
        #[serde(alias = "path")]
        pub folder: Option<Folder>,
        pub snapshot_id: Option<ObjectId>,
        pub cursor: Option<String>,
    }
    struct ReadFile {
        pub path: RepoPath,
        /// The first line is 1.
        pub start_line: Option<usize>,
        pub end_line: Option<usize>,
        pub snapshot_id: Option<ObjectId>,
    }
    struct SearchFiles {
        /// The text to find within a line.
        #[serde(alias = "query")]
        pub q: String,
        #[serde(default)]
        pub regex: bool,
        #[serde(default)]
        pub ignore_case: bool,
        /// A gitignore pattern, such as `*.tsx` or `src/`.
        pub glob: Option<String>,
        pub cursor: Option<String>,
    }
    struct GetDiff {
        /// Compares with this snapshot, in place of the base.
        pub from: Option<ObjectId>,
        /// The `nextStartLine` of the part before.
        pub start_line: Option<usize>,
    }
    struct Build {
        /// True by default. After 50 seconds it answers with what there is; call it again.
        pub wait: Option<bool>,
    }
    struct GetBuild {
        pub build_id: BuildId,
        /// Waits up to 50 seconds for it to end.
        #[serde(default)]
        pub wait: bool,
    }
    struct GetPreview {
        pub build_id: Option<BuildId>,
        pub mode: Option<PreviewMode>,
    }
    struct Reply {
        pub comment_id: CommentId,
        pub body: String,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_patchs_schema_names_its_fields_as_they_are_read() {
        let schema = json!(schema::<Patch>()).to_string();
        assert!(schema.contains("expectedSha256") && !schema.contains("expected_sha256"));
    }

    #[test]
    fn the_tools_are_exactly_what_the_access_table_opts_in() {
        let opted_in: Vec<_> = Operation::VARIANTS.iter().copied().filter(|it| it.ai_may_call()).collect();
        assert_eq!(all().map(|tool| tool.operation).collect::<Vec<_>>(), opted_in);
        assert!(
            all().all(|tool| tool.arguments["type"] == "object"
                && !json!(tool.arguments).to_string().contains("$ref"))
        );
    }
}
