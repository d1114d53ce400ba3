//! Builds the web app into `OUT_DIR`, from where the crate embeds it.

use std::{
    env, fs, io,
    path::Path,
    process::{Command, ExitCode},
};

fn main() -> ExitCode {
    for input in ["index.html", "package-lock.json", "src", "vite.config.js"] {
        println!("cargo::rerun-if-changed=web/{input}");
    }
    let Err(reason) = build() else { return ExitCode::SUCCESS };
    println!("cargo::error=could not build the web app: {reason}");
    // Cargo shows npm's output only for a script that fails.
    ExitCode::FAILURE
}

fn build() -> io::Result<()> {
    // A debug and a release build may run at once, and they share `node_modules`.
    let lock_file = fs::File::open("web/package-lock.json")?;
    lock_file.lock()?;

    let installed = fs::metadata("web/node_modules/.package-lock.json").and_then(|record| record.modified());
    if installed.ok() < Some(lock_file.metadata()?.modified()?) {
        npm(&["ci", "--include=dev", "--ignore-scripts", "--no-audit", "--no-fund"])?;
    }
    let output = Path::new(&env::var("OUT_DIR").map_err(io::Error::other)?).join("web");
    npm(&["run", "build", "--", "--emptyOutDir", "--outDir", &output.to_string_lossy()])
}

fn npm(arguments: &[&str]) -> io::Result<()> {
    let hint = "It needs Node.js 26 or later, with npm, on PATH: see https://nodejs.org";
    let status = Command::new("npm")
        .args(arguments)
        .current_dir("web")
        .env("NODE_ENV", "production")
        .stdout(io::stderr())
        .status()
        .map_err(|cause| io::Error::other(format!("npm did not start: {cause}. {hint}")))?;
    if status.success() {
        return Ok(());
    }
    Err(io::Error::other(format!("`npm {}` failed. {hint}", arguments.join(" "))))
}
