//! The command line, one file per subcommand.

mod admin;
#[cfg(feature = "demo")]
mod bench;
mod check_config;
mod crds;
#[cfg(feature = "demo")]
mod demo;
mod doctor;
mod join;
mod leave;
mod run;
mod takeover;
mod terminal;
mod uninstall;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

#[derive(Parser)]
#[command(name = "mkhub", version, about)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Measure speed, requests, CPU and memory, with a manager and its workers on this machine
    #[cfg(feature = "demo")]
    Bench(bench::Args),
    /// Validate a Configuration file or a worker's kubeconfig, and show how it is read
    CheckConfig(check_config::Args),
    /// Print the CustomResourceDefinitions as YAML
    Crds,
    /// Run some jobs across a manager and two workers on this machine, with simulated nodes
    #[cfg(feature = "demo")]
    Demo(demo::Args),
    /// Check the manager and each worker, and print the fix for each problem
    Doctor(doctor::Args),
    /// Register a worker on the manager, with an account and a token for the hub
    Join(join::Args),
    /// Undo `join`, once no job depends on the worker
    Leave(leave::Args),
    /// Run the controllers
    Run(run::Args),
    /// Clear away what stock Kueue leaves behind; run it before stopping Kueue, and after starting mkhub
    Takeover(takeover::Args),
    /// Remove the webhooks and finalizers that mkhub leaves behind once it is stopped
    Uninstall(uninstall::Args),
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    match execute(Cli::parse().command) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn execute(command: Command) -> anyhow::Result<()> {
    match command {
        Command::CheckConfig(args) => check_config::run(args),
        Command::Crds => crds::run(),
        Command::Doctor(args) => doctor::run(args),
        Command::Takeover(args) => takeover::run(args),
        Command::Join(args) => join::run(args),
        Command::Leave(args) => leave::run(args),
        Command::Run(args) => run::run(args),
        Command::Uninstall(args) => uninstall::run(args),
        #[cfg(feature = "demo")]
        Command::Bench(args) => bench::run(args),
        #[cfg(feature = "demo")]
        Command::Demo(args) => demo::run(args),
    }
}
