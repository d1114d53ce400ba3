//! `anteroom project`.

mod meant;

use std::path::{Path, PathBuf};

use anteroom_gitops::Target;
use anteroom_schema::{
    Code, Context as _, Error, Folder, ProjectName, Result,
    api::{LeftOut, NewProject, Project},
    build::BuildStatus,
    config::ProjectConfig,
};
use clap::{Args, Subcommand};
use serde::Serialize;

pub use self::meant::meant;
use super::{
    Context, build,
    output::{fields, note, table, with_progress},
    read_input,
};
use crate::{client::Client, parse};

#[derive(Subcommand)]
pub enum Command {
    /// Add an existing repository, and build its base
    Add {
        /// The repository's path or URL, or the project's folder inside it
        repo: PathBuf,
        /// The project's name [default: the folder's]
        #[arg(long)]
        name: Option<ProjectName>,
        /// The branch to land on [default: the one checked out]
        #[arg(long)]
        branch: Option<String>,
        /// The project's folder, from the repository's top
        #[arg(long, value_name = "DIR")]
        root: Option<Folder>,
        #[command(flatten)]
        setup: Setup,
    },
    /// Make a project from a template, with its target in the data folder
    New {
        /// The project's name
        name: ProjectName,
        /// The template
        #[arg(long, default_value = DEFAULT_TEMPLATE)]
        template: String,
        #[command(flatten)]
        setup: Setup,
    },
    /// List projects
    List,
    /// Show a project, with what its mirror leaves out and why
    Show {
        /// The project's name
        name: ProjectName,
    },
    /// Print a project's config as TOML, or replace it
    Config {
        /// The project's name
        name: ProjectName,
        /// The whole new config, as TOML; `-` is standard input
        file: Option<PathBuf>,
    },
    /// Fetch a remote target now
    Fetch {
        /// The project's name
        name: ProjectName,
    },
    /// Start a new mirror, so that no author can fetch what the target no longer has
    Purge {
        /// The project's name
        name: ProjectName,
    },
    /// Remove a project that has no open job; its target stays
    Remove {
        /// The project's name
        name: ProjectName,
    },
}

#[derive(Args)]
pub struct Setup {
    /// The project's config, as TOML; `-` is standard input
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Return without waiting for the base's build
    #[arg(long)]
    no_wait: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Shown {
    #[serde(flatten)]
    project: Project,
    left_out: Option<Vec<LeftOut>>,
}

pub const DEFAULT_TEMPLATE: &str = "react-vite";

impl Command {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let (client, output) = (context.client()?, context.output);
        match self {
            Self::Add { repo, name, branch, root, setup } => {
                let repo = absolute(&repo)?;
                let name = name.unwrap_or_else(|| name_for(&repo));
                setup
                    .add(&client, context, NewProject { branch, root, ..NewProject::of_repo(name, repo) })
                    .await?;
            }
            Self::New { name, template, setup } => {
                setup.add(&client, context, NewProject::of_template(name, template)).await?;
            }
            Self::List => output.data(&client.list::<Project>("/projects").await?, |projects| {
                table(projects.iter().map(|project| {
                    let repo = project.repo.clone().unwrap_or_default();
                    [project.name.to_string(), project.recipe.clone(), project.branch.clone(), repo]
                }))
            }),
            Self::Show { name } => {
                let project: Project = client.get(&format!("/projects/{name}")).await?;
                // Only an admin is told where the target is, and only an admin may know what is hidden.
                let left_out = match project.repo {
                    Some(_) => Some(client.list(&format!("/projects/{name}/left-out")).await?),
                    None => None,
                };
                output.data(&Shown { project, left_out }, Shown::describe);
            }
            Self::Fetch { name } => {
                output.data(&client.act(&format!("/projects/{name}/fetch")).await?, describe)
            }
            Self::Purge { name } => {
                output.data(&client.act(&format!("/projects/{name}/purge")).await?, describe)
            }
            Self::Config { name, file } => {
                let project: Project = match file {
                    Some(file) => {
                        client.put(&format!("/projects/{name}/config"), &read_config(&file)?).await?
                    }
                    None => client.get(&format!("/projects/{name}")).await?,
                };
                let toml = toml::to_string_pretty(&project.config).context("write the config")?;
                output.data(&project.config, |_| toml);
            }
            Self::Remove { name } => {
                client.delete(&format!("/projects/{name}")).await?;
                output.data(&serde_json::json!({"removed": name}), |_| String::new());
            }
        }
        Ok(())
    }
}

impl Setup {
    async fn add(self, client: &Client, context: &Context, new: NewProject) -> Result<()> {
        let config = self.config.as_deref().map(read_config).transpose()?;
        let project = add(client, NewProject { config, ..new }).await?;
        context.output.data(&project, describe);
        if self.no_wait { Ok(()) } else { report_base_build(client, &project).await }
    }
}

impl Shown {
    fn describe(&self) -> String {
        let left_out = self.left_out.iter().flatten().map(|entry| [entry.path.clone(), entry.detail.clone()]);
        match table(left_out) {
            none if none.is_empty() => describe(&self.project),
            entries => format!("{}\nLeft out of the mirror:\n{entries}", describe(&self.project)),
        }
    }
}

pub async fn add(client: &Client, new: NewProject) -> Result<Project> {
    let route = format!("/projects/{}/progress", new.name);
    with_progress(
        "Adding the project",
        async || client.get(&route).await.ok()?,
        client.post("/projects", &new),
    )
    .await
}

/// A base that fails to build is still a project: a job may be what mends it.
pub async fn report_base_build(client: &Client, project: &Project) -> Result<()> {
    let Some(id) = &project.base_build_id else {
        let Project { name, recipe, .. } = project;
        note(format_args!("{name} has the recipe `{recipe}`, which makes no preview."));
        return Ok(());
    };
    let build = build::wait(client, id, "Building the base").await?;
    match build.status {
        BuildStatus::Succeeded => note(format_args!("The base of {} builds.", project.name)),
        _ => note(format_args!(
            "warning: the base of {} does not build: {}",
            project.name,
            build::outcome(&build)
        )),
    }
    Ok(())
}

/// The daemon has another working folder, so it needs a full path, or a URL.
pub fn absolute(repo: &Path) -> Result<String> {
    if let Some(url) = repo.to_str().filter(|url| Target::is_url(url) && !repo.exists()) {
        return Ok(url.into());
    }
    let refuse = |cause: &dyn std::fmt::Display| {
        let detail = format!("{} is not a repository: {cause}", repo.display());
        Error::new(Code::InvalidRepository, detail, "Give the path of a git repository on this machine.")
    };
    let path = repo.canonicalize().map_err(|error| refuse(&error))?;
    path.into_os_string().into_string().map_err(|_| refuse(&"its path is not UTF-8"))
}

/// The folder's name, with what a project's name cannot hold turned into dashes.
pub fn name_for(repo: &str) -> ProjectName {
    let folder = repo
        .trim_end_matches('/')
        .trim_end_matches(".git")
        .trim_end_matches('/')
        .rsplit(['/', ':'])
        .next()
        .unwrap_or_default();
    let words =
        folder.split(|character: char| !character.is_ascii_alphanumeric() && !"._".contains(character));
    let name = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-");
    let name: String = name.trim_start_matches(['.', '_', '-']).chars().take(56).collect();
    name.parse().or_else(|_| "project".parse()).expect("`project` is a valid name")
}

/// `name`, or the first of `name-2`, `name-3`, … that is not taken.
pub fn free_name(name: &ProjectName, taken: impl Fn(&ProjectName) -> bool) -> ProjectName {
    let numbered = (2..).filter_map(|number| format!("{name}-{number}").parse().ok());
    std::iter::once(name.clone()).chain(numbered).find(|name| !taken(name)).expect("the numbers never end")
}

pub fn read_config(file: &Path) -> Result<ProjectConfig> {
    parse::project_config(&file.display().to_string(), &read_input(file)?, true)
}

fn describe(project: &Project) -> String {
    fields([
        ("name", Some(project.name.to_string())),
        ("repo", project.repo.clone()),
        ("branch", Some(project.branch.clone())),
        ("root", project.root.path().map(ToString::to_string)),
        ("recipe", Some(project.recipe.clone())),
        ("git", Some(project.git_url.clone())),
    ])
}
