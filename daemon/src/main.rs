//! The `anteroom` binary: the daemon, its worker and its command line.

mod agent;
mod api;
mod artifacts;
mod backup;
mod cli;
mod client;
mod coordinator;
mod data;
mod mcp;
mod parse;
mod store;

fn main() -> std::process::ExitCode {
    anteroom_runner::sandbox::launch_if_asked();
    cli::run()
}
