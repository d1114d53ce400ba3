//! Which project a command is about.

use std::{env, path::Path};

use anteroom_schema::{
    Code, Error, JobId, ProjectName, Result,
    api::{Job, Project},
};

use crate::client::Client;

/// The one that was given, else the job's, else the only one, else the only one whose folder holds the current one.
pub async fn meant(client: &Client, given: Option<ProjectName>, job: Option<&JobId>) -> Result<ProjectName> {
    if let Some(name) = given {
        return Ok(name);
    }
    if let Some(job) = job {
        return Ok(client.get::<Job>(&format!("/jobs/{job}")).await?.project);
    }
    let mut projects = client.list::<Project>("/projects").await?;
    if projects.is_empty() {
        let hint = "Add one with `anteroom project add PATH`.";
        return Err(Error::new(Code::NotFound, "there is no project", hint));
    }
    if projects.len() > 1 {
        let here = env::current_dir().unwrap_or_default();
        projects.retain(|Project { repo, root, .. }| {
            repo.as_ref().is_some_and(|repo| here.starts_with(Path::new(repo).join(root.to_string())))
        });
    }
    match projects.as_slice() {
        [only] => Ok(only.name.clone()),
        _ => {
            Err(Error::new(Code::InvalidRequest, "there are several projects", "Name one with `--project`."))
        }
    }
}
