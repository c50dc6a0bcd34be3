//! The command line, one file per subcommand.

mod admin;
#[cfg(feature = "demo")]
mod bench;
mod cells;
mod check_config;
mod completion;
mod contexts;
mod control;
mod copies;
mod cordon;
mod crds;
#[cfg(feature = "demo")]
mod demo;
mod discard;
mod doctor;
mod drain;
mod explain;
mod job_store;
mod jobs;
pub(crate) mod join;
mod kubectl;
mod leave;
mod logs;
mod membership;
mod out_of_service;
mod output;
mod pods;
mod presence;
mod routing;
mod run;
mod status;
mod table;
mod takeover;
mod terminal;
mod ui;
mod uninstall;
mod wait;

use std::io::Write;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use self::kubectl::Invocation;
use crate::user::control::Action;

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
    /// Delete jobs that have not ended, which stops them wherever they run
    Cancel(control::Args),
    /// Validate a Configuration file or a worker's kubeconfig, and show how it is read
    CheckConfig(check_config::Args),
    /// Print a script that completes mkhub's commands and flags in a shell
    Completion(completion::Args),
    /// Send no new jobs to some workers
    Cordon(cordon::Args),
    /// Print the CustomResourceDefinitions as YAML
    Crds,
    /// Run some jobs across a manager and two workers on this machine, with simulated nodes
    #[cfg(feature = "demo")]
    Demo(demo::Args),
    /// Remove running copies that the manager has no record of
    Discard(discard::Args),
    /// Check the manager and each worker, and print the fix for each problem
    Doctor(doctor::Args),
    /// Move the jobs off some workers, and wait until they have stopped there
    Drain(drain::Args),
    /// Show a job's history, why it waits, and what would unblock it
    Explain(explain::Args),
    /// List jobs, with where each runs or its place in the queue
    Jobs(jobs::Args),
    /// Register a worker on the manager, with an account and a token for the hub
    Join(join::Args),
    /// Undo `join`, once no job depends on the worker
    Leave(leave::Args),
    /// Print a job's logs from whichever worker runs it
    Logs(logs::Args),
    /// Stop jobs and keep them out of their queue; when resumed, they start from the beginning
    Pause(control::Args),
    /// List a job's pods, or its Events on the worker
    Pods(pods::Args),
    /// Put paused jobs back in their queue
    Resume(control::Args),
    /// Run the controllers
    Run(run::Args),
    /// Show the workers and queues, with their health, quota and jobs
    Status(status::Args),
    /// Clear away what stock Kueue leaves behind; run it before stopping Kueue, and after starting mkhub
    Takeover(takeover::Args),
    /// Show the fleet, its queues and its jobs in a browser
    Ui(ui::Args),
    /// Undo `cordon`, `drain` and `drain --out-of-service`
    Uncordon(cordon::Targets),
    /// Remove the webhooks and finalizers that mkhub leaves behind once it is stopped
    Uninstall(uninstall::Args),
    /// Wait for a job to end; exit with 0 if it succeeds, 1 if it does not, and 2 if that is not known
    Wait(wait::Args),
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let outcome = match Invocation::of(std::env::args_os().collect()) {
        Invocation::Command(words) => execute(Cli::parse_from(words).command),
        Invocation::Completion(words) => {
            kubectl::complete(Cli::command(), &words).map(|()| ExitCode::SUCCESS)
        }
    };
    outcome.inspect_err(report).unwrap_or(ExitCode::FAILURE)
}

fn report(error: &anyhow::Error) {
    writeln!(std::io::stderr(), "error: {error:#}").ok();
}

fn execute(command: Command) -> anyhow::Result<ExitCode> {
    let outcome = match command {
        Command::Wait(args) => return Ok(wait::run(args)),
        Command::Pause(args) => control::run(args, Action::Pause),
        Command::Resume(args) => control::run(args, Action::Resume),
        Command::Cancel(args) => control::run(args, Action::Cancel),
        Command::Pods(args) => pods::run(args),
        Command::CheckConfig(args) => check_config::run(args),
        Command::Completion(args) => completion::run(args, Cli::command()),
        Command::Cordon(args) => cordon::run(args),
        Command::Uncordon(args) => cordon::undo(args),
        Command::Discard(args) => discard::run(args),
        Command::Drain(args) => drain::run(args),
        Command::Explain(args) => explain::run(args),
        Command::Jobs(args) => jobs::run(args),
        Command::Logs(args) => logs::run(args),
        Command::Status(args) => status::run(args),
        Command::Crds => crds::run(),
        Command::Doctor(args) => doctor::run(args),
        Command::Takeover(args) => takeover::run(args),
        Command::Join(args) => join::run(args),
        Command::Leave(args) => leave::run(args),
        Command::Run(args) => run::run(args),
        Command::Ui(args) => ui::run(args),
        Command::Uninstall(args) => uninstall::run(args),
        #[cfg(feature = "demo")]
        Command::Bench(args) => bench::run(args),
        #[cfg(feature = "demo")]
        Command::Demo(args) => demo::run(args),
    };
    outcome.map(|()| ExitCode::SUCCESS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_flags_are_consistent() {
        Cli::command().debug_assert();
    }
}
