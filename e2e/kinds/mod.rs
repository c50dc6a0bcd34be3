//! Every job kind on real API servers. No operator runs: the tests write the status that it would.
//!
//! To test a new kind, add an entry to `samples.rs`. It then gets the tests in `journey.rs`,
//! `preemption.rs`, `slow_pods.rs` and `topology.rs`, which `cargo test --test e2e kinds::jobset::` runs for one kind.
//!
//! | Variable | A folder of | Without it |
//! |---|---|---|
//! | `MKHUB_OPERATOR_CRDS` | The operators' own CRDs, as `GROUP_PLURAL.yaml` | Minimal CRDs are generated |
//! | `MKHUB_KUEUE_EXAMPLES` | Kueue's examples, each of which is then run | They are skipped |

mod app_wrapper;
mod coverage;
mod examples;
mod external;
mod job_set;
mod journey;
mod leader_worker_set;
mod mixed_fleet;
mod parts;
mod preemption;
mod ray;
mod rig;
mod samples;
mod slow_pods;
mod statuses;
mod topology;

use std::sync::Arc;

use libtest_mimic::{Arguments, Completion, Trial};

use crate::harness::Runner;

pub fn trials(runner: &Arc<Runner>, arguments: &Arguments) -> Vec<Trial> {
    let mut trials = coverage::trials();
    let mut tests = Vec::new();
    for module in [
        slow_pods::tests,
        journey::tests,
        preemption::tests,
        app_wrapper::tests,
        job_set::tests,
        ray::tests,
        leader_worker_set::tests,
        external::tests,
        mixed_fleet::tests,
        topology::tests,
    ] {
        tests.extend(module());
    }
    match examples::tests() {
        Ok(Some(examples)) => tests.extend(examples),
        Ok(None) => trials.push(Trial::ignorable_test("kinds::examples", || {
            Ok(Completion::ignored_with(format!("{} is not set", examples::FOLDER_VARIABLE)))
        })),
        Err(error) => trials.push(Trial::test("kinds::examples", move || Err(format!("{error:#}").into()))),
    }
    trials.extend(rig::trials(runner, arguments, tests));
    trials
}
