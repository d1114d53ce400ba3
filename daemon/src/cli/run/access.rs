//! What the operator gives a command, by options and by a settings file with the same names.

use std::path::{Path, PathBuf};

use anteroom_runner::{
    Environment,
    session::{Host, Private},
};
use anteroom_schema::{Code, Context, Error, Result};
use clap::Args;
use serde::Deserialize;

use super::credentials::Credentials;
use crate::{cli::read_input, parse};

#[derive(Args, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Access {
    /// Let it reach NAME, *.NAME or an address, on ports 443 and 80 or on :PORT
    #[arg(long, value_name = "HOST")]
    pub allow_host: Vec<Host>,
    /// Pass one of your variables on, or set one
    #[arg(long, value_name = "NAME[=VALUE]")]
    env: Vec<String>,
    /// Copy a file or folder into its home folder, by default at the place that it has in yours
    #[arg(long, value_name = "PATH[=PLACE]")]
    copy: Vec<String>,
    /// Mount a program's files read-only, at their own path
    #[arg(long, value_name = "PATH")]
    pub show: Vec<PathBuf>,
    /// Each source, and its place below the sandbox's home folder.
    #[arg(skip)]
    #[serde(skip)]
    pub copies: Vec<(PathBuf, PathBuf)>,
    #[arg(skip)]
    #[serde(skip)]
    pub variables: Environment,
}

impl Access {
    /// Adds the file's lists and checks everything, before a job is opened for nothing. Options win.
    pub fn settle(&mut self, file: Option<&Path>, home: Option<&Path>, private: &Private) -> Result<()> {
        let mut sources = Vec::new();
        if let Some(file) = file {
            let listed = parse::toml(&file.display().to_string(), &read_input(file)?);
            let hint = "Fix that line; docs/run.md lists every key.".into();
            sources.push((listed.map_err(|error| Error { hint, ..error })?, file.parent().unwrap_or(file)));
        }
        sources.push((std::mem::take(self), Path::new("")));
        for (Self { allow_host, env, copy, show, .. }, folder) in sources {
            let locate = |path: &Path| {
                let at_home = home.zip(path.strip_prefix("~").ok()).map(|(home, below)| home.join(below));
                let path = std::path::absolute(at_home.unwrap_or_else(|| folder.join(".").join(path)));
                path.context("find the current folder").and_then(|path| private.admit(&path).map(|_| path))
            };
            self.allow_host.extend(allow_host);
            for path in show {
                self.show.push(locate(&path)?);
            }
            for text in env {
                self.variables.extend([variable(&text)?]);
                self.env.push(text);
            }
            for text in copy {
                let (source, place) =
                    text.split_once('=').map_or((&*text, None), |(from, to)| (from, Some(to)));
                let source = locate(source.as_ref())?;
                let usual = home
                    .and_then(|home| source.strip_prefix(home).ok())
                    .or(source.file_name().map(Path::new));
                let place = below_home(place.map(Path::new).or(usual), &text)?;
                self.copies.push((source, place));
            }
        }
        Ok(())
    }

    /// Those among the variables.
    pub fn credentials(&self) -> Credentials {
        let mut credentials = Credentials::default();
        for (name, value) in &self.variables {
            let source = format!("the variable {name}");
            credentials.learn(&source, format!("{name}={value}").as_bytes());
            // A value that was kept off the command line may be a secret whatever its name.
            if self.env.contains(name) {
                credentials.learn(&source, value.as_bytes());
            }
        }
        credentials
    }
}

fn variable(text: &str) -> Result<(String, String)> {
    let (name, value) = text.split_once('=').map_or((text, None), |(name, value)| (name, Some(value.into())));
    let refuse = |why, hint| Error::new(Code::InvalidRequest, format!("the variable {name:?} {why}"), hint);
    if name.is_empty() || text.contains('\0') {
        return Err(refuse("cannot be set", "Write NAME or NAME=VALUE."));
    }
    let value = value.or_else(|| std::env::var(name).ok());
    Ok((name.into(), value.ok_or_else(|| refuse("is not set", "Export it, or leave it out."))?))
}

fn below_home(place: Option<&Path>, copy: &str) -> Result<PathBuf> {
    let place = place.map(|place| place.strip_prefix("~").unwrap_or(place));
    let is_below = |place: &&Path| {
        place.file_name().is_some() && place.is_relative() && !place.iter().any(|name| name == "..")
    };
    place.filter(is_below).map(PathBuf::from).ok_or_else(|| {
        let detail = format!("the copy {copy:?} has no place below the sandbox's home folder");
        Error::new(Code::InvalidRequest, detail, "Write it like `settings.json=.agent/settings.json`.")
    })
}
