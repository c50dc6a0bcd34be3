//! End-to-end tests: the `mkhub` binary against real API servers on loopback, or with
//! `MKHUB_SANDBOX=kind`, its image and manifests on kind clusters.
//!
//! To add one, write an `async fn(&Case) -> Result<()>` and list it in its module's `TESTS`.
//! To test a new job kind, add an entry to `kinds/samples.rs`.

mod accounting;
mod additions;
mod admission_checks;
mod bench;
mod beside;
mod clusters;
mod demo;
mod dependencies;
mod dispatch;
mod dispatchers;
mod edits;
mod engine;
mod external;
mod faults;
mod fleet;
mod harness;
mod install;
mod joining;
mod kinds;
mod limits;
mod metrics;
mod mishaps;
mod owners;
mod page;
mod placement;
mod pods;
mod profiles;
mod queueing;
mod replicas;
mod researchers;
mod safety;
mod seeing;
mod soak;
mod specs;
mod teams;
mod topology;
mod webhooks;

use std::process::ExitCode;
use std::sync::Arc;

use harness::{Runner, is_on_kind};
use libtest_mimic::Arguments;

fn main() -> ExitCode {
    // The tests share one federation, and some of them restart its hubs.
    let arguments = Arguments { test_threads: Some(1), ..Arguments::from_args() };
    let runner = Arc::new(Runner::new());
    let tests = [
        // `status` shows the whole fleet, so it goes before any test that leaves queues behind.
        seeing::TESTS,
        seeing::logs::TESTS,
        seeing::steering::TESTS,
        seeing::waiting::TESTS,
        seeing::capacity::TESTS,
        researchers::trouble::TESTS,
        researchers::access::TESTS,
        researchers::control::TESTS,
        researchers::serving::TESTS,
        page::serving::TESTS,
        dispatch::TESTS,
        dispatchers::TESTS,
        placement::TESTS,
        fleet::TESTS,
        pods::TESTS,
        edits::TESTS,
        dependencies::TESTS,
        beside::TESTS,
        clusters::TESTS,
        joining::TESTS,
        teams::TESTS,
        profiles::TESTS,
        queueing::TESTS,
        admission_checks::TESTS,
        engine::cohorts::TESTS,
        engine::readiness::TESTS,
        engine::provisioning::TESTS,
        engine::devices::TESTS,
        engine::job_limits::TESTS,
        webhooks::TESTS,
        specs::TESTS,
        accounting::TESTS,
        additions::TESTS,
        faults::TESTS,
        mishaps::TESTS,
        owners::TESTS,
        limits::TESTS,
        external::TESTS,
        safety::waiting::TESTS,
        safety::unseen::TESTS,
        safety::unaccounted::TESTS,
        safety::results::TESTS,
        safety::upgrade::TESTS,
        replicas::TESTS,
        metrics::TESTS,
        install::TESTS,
        topology::TESTS,
    ];
    // These bring their own clusters, so they go first, before the shared ones start.
    let mut trials = demo::trials(&runner);
    trials.extend(bench::trials());
    trials.push(page::screenshots::trial(&runner));
    trials.extend(kinds::trials(&runner, &arguments));
    if is_on_kind() && !arguments.list {
        trials = trials.into_iter().map(|trial| trial.with_ignored_flag(true)).collect();
        if let Err(error) = runner.set_up() {
            eprintln!("error: the set-up failed, and no test has run: {error:#}");
            return ExitCode::from(2);
        }
    }
    trials.extend(tests.into_iter().flatten().map(|test| runner.trial(test)));
    let on_request = page::in_browser::TESTS.iter().chain(soak::TESTS);
    trials.extend(on_request.map(|test| runner.trial(test).with_ignored_flag(true)));
    libtest_mimic::run(&arguments, trials).exit_code()
}
