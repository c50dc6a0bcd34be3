//! End-to-end tests: the `mkhub` binary against real API servers on loopback.
//!
//! To add one, write an `async fn(&Case) -> Result<()>` and list it in its module's `TESTS`.

mod admission_checks;
mod clusters;
mod demo;
mod dispatch;
mod dispatchers;
mod faults;
mod harness;
mod mishaps;
mod queueing;
mod replicas;
mod soak;
mod webhooks;

use std::process::ExitCode;
use std::sync::Arc;

use harness::Runner;
use libtest_mimic::Arguments;

fn main() -> ExitCode {
    // The tests share one federation, and some of them restart its hubs.
    let arguments = Arguments { test_threads: Some(1), ..Arguments::from_args() };
    let runner = Arc::new(Runner::new());
    let tests = [
        dispatch::TESTS,
        dispatchers::TESTS,
        clusters::TESTS,
        queueing::TESTS,
        admission_checks::TESTS,
        webhooks::TESTS,
        faults::TESTS,
        mishaps::TESTS,
        replicas::TESTS,
    ];
    // The demo brings its own clusters, so it goes first, before the shared ones start.
    let mut trials = demo::trials(&runner);
    trials.extend(tests.into_iter().flatten().map(|test| runner.trial(test)));
    trials.extend(soak::TESTS.iter().map(|test| runner.trial(test).with_ignored_flag(true)));
    libtest_mimic::run(&arguments, trials).exit_code()
}
