//! `anteroom scaffold`: a new module straight in the developer's own checkout. No route or tool leads here.

use std::{
    collections::BTreeMap,
    ffi::OsStr,
    fs,
    io::Write,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use anteroom_hooks::Policy;
use anteroom_runner::modules::{Checkout, Edit, Made, OnDisk};
use anteroom_schema::{
    Code, Context as _, Error, Folder, ProjectName, RepoPath, Result,
    api::Project,
    module::{NewScaffold, OptionKind, Template},
};
use clap::Args;
use serde_json::{Value, json};
use tempfile::NamedTempFile;
use tokio::signal::unix::{SignalKind, signal};

use super::{
    Context,
    output::{note, with_progress},
    project::read_config,
    worker::environment,
};

#[derive(Args)]
pub struct Scaffold {
    /// The new module's name
    module: String,
    /// One of the config's `modules.templates`
    #[arg(long, value_name = "NAME")]
    template: String,
    #[command(flatten)]
    options: Options,
    /// The project whose config to use [default: the one that you are in, or the only one]
    #[arg(long, value_name = "NAME")]
    project: Option<ProjectName>,
    /// Use this config, and no daemon
    #[arg(long, value_name = "FILE", conflicts_with = "project")]
    config: Option<PathBuf>,
    /// Where to keep copies of the files that the sandbox reads [default: `cache` in the data folder]
    #[arg(long, env = "ANTEROOM_CACHE", hide_env_values = true, value_name = "DIR")]
    cache: Option<PathBuf>,
}

#[derive(Args)]
pub struct Options {
    /// A value for one of the template's options
    #[arg(long = "option", value_name = "NAME=VALUE", value_parser = pair, requires = "template")]
    options: Vec<(String, String)>,
}

impl Scaffold {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let top = top_of_checkout()?;
        let (root, config) = match &self.config {
            Some(file) => (Folder::TOP, read_config(file)?),
            None => {
                let client = context.client()?;
                let name = super::project::meant(&client, self.project, None).await?;
                let Project { root, config, .. } = client.get(&format!("/projects/{name}")).await?;
                (root, config)
            }
        };
        config.check()?;
        let wish = self.options.wish(self.template, &config.modules.templates);
        let cache = self.cache.map_or_else(|| context.data().map(|data| data.worker_cache()), Ok)?;
        let checkout = Checkout { files: &list(&top)?, root: &root, config: &config };
        let policy = Policy::new(&root, &checkout.recipe()?, &config)?;
        let hides = |path: &RepoPath, content: &[u8]| {
            let is_link = |path: RepoPath| top.join(OsStr::from_bytes(path.as_bytes())).is_symlink();
            policy.hides_name(path)
                || policy.hides_content(path, content)
                || path.ancestors().chain([path.clone()]).any(is_link)
        };
        let making = checkout.scaffold(&self.module, &wish, hides, &cache, environment());
        let made = with_progress("Making the module", async || None, making).await.map_err(|error| {
            match error.code {
                Code::BuildsFailed => {
                    Error { hint: "Nothing was written. Mend that, and try again.".into(), ..error }
                }
                _ => error,
            }
        })?;

        // Handling these keeps them from ending the process halfway.
        let _held = [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()].map(signal);
        write(&top, &made)?;
        made.strays
            .iter()
            .for_each(|path| note(format_args!("left out, as it is outside the module: {path}")));
        let folder = made.module.folder();
        let files = made.files.iter().map(|(path, _)| format!("{folder}/{path}"));
        let files: Vec<_> = files.chain(made.edits.iter().map(|edit| edit.path.to_string())).collect();
        context.output.data(&json!({"module": made.module.name, "files": files}), |_| files.join("\n"));
        Ok(())
    }
}

impl Options {
    /// Reads each value as its option's type. What does not fit stays text, and is refused by name later.
    pub fn wish(self, template: String, listed: &BTreeMap<String, Template>) -> NewScaffold {
        let typed = |(name, text): (String, String)| {
            let value = match listed.get(&template).and_then(|it| Some(it.options.get(&name)?.kind)) {
                Some(OptionKind::Bool | OptionKind::Integer) => text.to_lowercase().parse::<Value>().ok(),
                _ => None,
            };
            (name, value.unwrap_or(text.into()))
        };
        NewScaffold { options: self.options.into_iter().map(typed).collect(), template }
    }
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.into(), value.into())).ok_or("write it as NAME=VALUE")
}

fn top_of_checkout() -> Result<PathBuf> {
    let here = std::env::current_dir().context("find the current folder")?;
    here.ancestors().find(|folder| folder.join(".git").exists()).map(PathBuf::from).ok_or_else(|| {
        let detail = format!("{} is not in a git checkout", here.display());
        Error::new(Code::InvalidRepository, detail, "Run this in the checkout that is to get the module.")
    })
}

/// The regular files that git does not ignore, committed or not.
fn list(top: &Path) -> Result<OnDisk<'_>> {
    let mut paths = Vec::new();
    for entry in
        ignore::WalkBuilder::new(top).hidden(false).filter_entry(|it| it.file_name() != ".git").build()
    {
        let entry = entry.context("read the checkout")?;
        let path =
            entry.path().strip_prefix(top).ok().filter(|_| entry.file_type().is_some_and(|it| it.is_file()));
        paths.extend(path.and_then(|path| RepoPath::from_bytes(path.as_os_str().as_bytes()).ok()));
    }
    paths.sort();
    Ok(OnDisk { top, paths })
}

/// Whole or not at all: everything is written beside its place, and then only renamed.
fn write(top: &Path, made: &Made) -> Result<()> {
    let place = |path: &RepoPath| top.join(OsStr::from_bytes(path.as_bytes()));
    let folder = place(&made.module.project_file).with_file_name("").components().collect::<PathBuf>();
    let in_the_way = |detail| {
        Error::new(Code::TargetDirty, detail, "Nothing was written. Try again when that is settled.")
    };
    if folder.symlink_metadata().is_ok() {
        return Err(in_the_way(format!("{} is there already", made.module.folder())));
    }
    // The first folder that is missing comes with all below it, in one rename.
    let new = folder.ancestors().take_while(|above| !above.exists()).last().unwrap_or(&folder);
    let staging =
        tempfile::tempdir_in(new.parent().unwrap_or(top)).context("write beside the module's folder")?;
    let staged = staging.path().join("module");
    for (path, content) in &made.files {
        let file =
            staged.join(folder.strip_prefix(new).unwrap_or(new)).join(OsStr::from_bytes(path.as_bytes()));
        let written = fs::create_dir_all(file.with_file_name("")).and_then(|()| fs::write(&file, content));
        written.context(format_args!("write {path}"))?;
    }
    let mut swaps = Vec::new();
    for Edit { path, old, new } in &made.edits {
        let file = place(path).canonicalize().context(format_args!("find {path}"))?;
        if fs::read(&file).context(format_args!("read {path}"))? != *old {
            return Err(in_the_way(format!("{path} changed while the module was made")));
        }
        let stage = |content| beside(&file, content).context(format_args!("write beside {path}"));
        swaps.push((stage(new)?, stage(old)?, file));
    }

    fs::rename(&staged, new).context("move the module into place")?;
    let mut done: Vec<(NamedTempFile, PathBuf)> = Vec::new();
    for (edited, original, file) in swaps {
        if let Err(failure) = edited.persist(&file) {
            for (original, file) in done {
                original.persist(&file).context(format_args!("put {} back", file.display()))?;
            }
            fs::rename(new, &staged).context("take the module out again")?;
            return Err(failure).context(format_args!("replace {}", file.display()));
        }
        done.push((original, file));
    }
    Ok(())
}

fn beside(file: &Path, content: &[u8]) -> std::io::Result<NamedTempFile> {
    let mut copy = NamedTempFile::new_in(file.with_file_name(""))?;
    copy.write_all(content)?;
    copy.as_file().set_permissions(file.metadata()?.permissions())?;
    copy.as_file().sync_all().map(|()| copy)
}
