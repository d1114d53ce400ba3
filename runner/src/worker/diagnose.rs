//! What `anteroom doctor` says of the toolchains and the package registry that a worker here would use.

use std::time::{Duration, Instant};

use anteroom_schema::{Code, Context, Error, Result};
use reqwest::StatusCode;

use crate::{
    Environment,
    egress::Npm,
    sandbox::{self, Ending, Protections, Sandbox, Spec, WORK},
    toolchain::{Toolchain, is_installed},
};

const PATIENCE: Duration = Duration::from_secs(10);
/// A preset, its toolchain, and the program that shows that the operator uses it. The template always needs Node.js.
const STACKS: [(&str, &str, Option<&str>); 4] = [
    ("vite", "node", None),
    ("python", "python", Some("pip3")),
    ("cargo", "rust", Some("rustc")),
    ("dotnet", "dotnet", Some("dotnet")),
];

#[derive(Debug)]
pub struct Finding {
    pub subject: String,
    /// What is in use, or what is wrong and its remedy.
    pub result: Result<String>,
}

pub async fn diagnose(environment: &Environment) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (preset, name, sign) in STACKS {
        if sign.is_none_or(|program| is_installed(program, environment)) {
            let result = Toolchain::on_host(name, environment).await.map(|toolchain| toolchain.version);
            findings.push(Finding { subject: format!("{preset} toolchain"), result });
        }
    }
    findings.push(Finding { subject: "npm registry".into(), result: registry(environment).await });
    findings
}

/// Runs a shell in a sandbox. Gives what protects it, and how long it took from its start to its end.
pub async fn try_sandbox(environment: &Environment) -> Result<(Protections, Duration)> {
    let protections = sandbox::probe().await?;
    let mounts = Toolchain::on_host("", environment).await?.mounts;
    let (command, began) = (["/bin/sh", "-c", ":"].map(String::from).into(), Instant::now());
    let (mut sandbox, _streams) =
        Sandbox::start(Spec { mounts, command, folder: WORK.into(), ..Spec::default() }).await?;
    sandbox.run().await?;
    match sandbox.wait().await?.ending {
        Ending::Code(0) => Ok((protections, began.elapsed())),
        ending => Err(format!("it ended with {ending:?}")).context("run /bin/sh in a sandbox"),
    }
}

async fn registry(environment: &Environment) -> Result<String> {
    let registry = Npm::configured(environment).await?;
    let url = registry.url(None)?;
    // The origin leaves out a user and password.
    let name = format!("{}{}", url.origin().ascii_serialization(), url.path());
    let answer =
        registry.get(url.join("-/ping").context("name the registry")?).timeout(PATIENCE).send().await;
    let detail = match answer.map_err(reqwest::Error::without_url).context(format!("reach {name}")) {
        Ok(answer) if answer.status() == StatusCode::UNAUTHORIZED => format!("{name} wants a login"),
        // Not every mirror knows `ping`, so any other answer will do.
        Ok(_) => return Ok(name),
        Err(error) => error.detail,
    };
    Err(Error::new(
        Code::Unavailable,
        detail,
        "Make `npm ping` work for this user; Anteroom uses npm's settings.",
    ))
}
