//! Shell completions and man pages, made from the same definitions as `--help`.

use std::{fs, path::PathBuf};

use anteroom_schema::{Code, Error, Result};
use clap::{Args, Command};
use clap_complete::Shell;

use super::{Context, output::write_stdout};

#[derive(Args)]
pub struct Completions {
    /// The shell that will load them
    shell: Shell,
}

#[derive(Args)]
pub struct Man {
    /// Where to write them, such as ~/.local/share/man/man1
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

impl Completions {
    pub(super) fn run(self, mut command: Command, context: &Context) -> Result<()> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut command, "anteroom", &mut script);
        match context.output.json {
            true => context.output.data(&String::from_utf8_lossy(&script), |_| String::new()),
            false => write_stdout(script),
        }
        Ok(())
    }
}

impl Man {
    pub(super) fn run(self, command: Command, context: &Context) -> Result<()> {
        let Self { folder } = self;
        fs::create_dir_all(&folder).and_then(|()| clap_mangen::generate_to(command, &folder)).map_err(
            |error| {
                let detail = format!("the man pages cannot be written to {}: {error}", folder.display());
                Error::new(Code::InvalidRequest, detail, "Choose a folder of your own.")
            },
        )?;
        context.output.data(&folder.join("anteroom.1").display().to_string(), String::clone);
        Ok(())
    }
}
