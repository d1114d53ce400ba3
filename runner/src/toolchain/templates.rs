//! The templates that the operator has installed with a toolchain's own tool. Only a scaffold's sandbox gets them:
//! one may be a folder of a checkout, with files that builds must not see.

use std::{
    fs,
    io::ErrorKind,
    path::{Path, PathBuf},
};

use anteroom_schema::{Context, Result};
use serde::Deserialize;
use serde_json::Value;

use super::host::definition;
use crate::{Environment, decode, sandbox::Mount};

const READ: &str = "read the list of installed templates";

/// Where a tool records its templates.
#[derive(Deserialize)]
pub(super) struct Record {
    /// The first of these variables that is set names the tool's home folder.
    homes: Vec<String>,
    /// A JSON file below that folder,
    index: PathBuf,
    /// in which this key gives each template's path.
    key: String,
}

#[derive(Default)]
pub struct Templates {
    pub mounts: Vec<Mount>,
    /// The tool's record, for the sandbox's home folder.
    pub index: Option<(PathBuf, Vec<u8>)>,
}

impl Templates {
    pub fn installed(toolchain: &str, environment: &Environment) -> Result<Self> {
        let record = if toolchain.is_empty() { None } else { definition(toolchain)?.templates };
        let Some(Record { homes, index, key }) = record else { return Ok(Self::default()) };
        let home = homes.iter().filter_map(|name| environment.get(name)).find(|home| !home.is_empty());
        let content = match home.map(|home| fs::read(Path::new(home).join(&index))) {
            None => return Ok(Self::default()),
            Some(Err(cause)) if cause.kind() == ErrorKind::NotFound => return Ok(Self::default()),
            Some(content) => content.context(READ)?,
        };
        let mut paths = Vec::new();
        gather(&serde_json::from_str(&decode(&content)).context(READ)?, &key, &mut paths);
        paths.retain(|path| path.is_absolute() && path.exists());
        paths.sort();
        let mounts = paths.into_iter().map(|at| Mount::ReadOnly { host: at.clone(), at }).collect();
        Ok(Self { mounts, index: Some((index, content)) })
    }
}

fn gather(value: &Value, key: &str, paths: &mut Vec<PathBuf>) {
    paths.extend(value[key].as_str().map(PathBuf::from));
    let members = value.as_object().into_iter().flat_map(|object| object.values());
    members.chain(value.as_array().into_iter().flatten()).for_each(|below| gather(below, key, paths));
}
