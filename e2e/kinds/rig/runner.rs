//! Runs the tests side by side, while the test runner reports them one by one: the first trial to be called runs
//! all the tests that the command line selects, and each trial then looks up its own result.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use futures::future::join_all;
use futures::{StreamExt, stream};
use libtest_mimic::{Arguments, Failed, Trial};
use multikueue_hub::sandbox::Sandbox;

use super::Fleet;
use super::prelude::*;
use crate::harness::{Runner, catch_panic, evidence_folder};
use crate::kinds::coverage::check_manifests;

/// Per fleet. Each test polls the API servers, so more would slow all of them down.
const TESTS_AT_ONCE: usize = 8;

/// By the test's name.
type Results = HashMap<String, Result<(), Failed>>;

pub fn trials(runner: &Arc<Runner>, arguments: &Arguments, mut tests: Vec<Test>) -> Vec<Trial> {
    let names: Vec<String> = tests.iter().map(|test| test.name.clone()).collect();
    let stand_in = |test: &Test| Trial::test(&test.name, || Ok(())).with_ignored_flag(arguments.ignored);
    tests.retain(|test| !arguments.is_filtered_out(&stand_in(test)));
    let (selected, results) = (Arc::new(tests), Arc::new(OnceLock::new()));
    let trial = |name: String| {
        let (runner, selected, results) = (runner.clone(), selected.clone(), results.clone());
        Trial::test(name.clone(), move || match results.get_or_init(|| runner.block_on(run_all(&selected))) {
            Ok(results) => results[&name].clone(),
            Err(failure) => Err(failure.clone()),
        })
    };
    names.into_iter().map(trial).collect()
}

async fn run_all(tests: &[Test]) -> Result<Results> {
    check_manifests()?;
    let mut runs = Vec::new();
    // One after the other, since an API server that is starved of CPU while it starts gives up.
    for fleet in Fleet::ALL {
        let tests: Vec<&Test> = tests.iter().filter(|test| test.fleet == fleet).collect();
        if !tests.is_empty() {
            let sandbox = fleet.start_clusters().await.context("the clusters did not start")?;
            runs.push(run_fleet(fleet, sandbox, tests));
        }
    }
    Ok(join_all(runs).await.into_iter().flatten().collect())
}

/// A fault of the fleet itself, such as a hub that has crashed, fails every test on it.
async fn run_fleet(fleet: Fleet, sandbox: Sandbox, tests: Vec<&Test>) -> Results {
    let mut results = Results::new();
    if let Err(error) = run_phases(fleet, &sandbox, &tests, &mut results).await {
        let evidence = evidence_folder(&format!("kinds::{fleet:?}"));
        sandbox.save_logs(&evidence).unwrap_or_else(|error| eprintln!("no evidence: {error:#}"));
        let failure = Failed::from(format!("the fleet failed: {error:#}\nlogs: {}", evidence.display()));
        for test in &tests {
            results.entry(test.name.clone()).or_insert(Err(failure.clone()));
        }
    }
    for test in tests {
        results.entry(test.name.clone()).or_insert(Ok(()));
    }
    results
}

/// Adds the tests that fail to `failures`.
async fn run_phases(fleet: Fleet, sandbox: &Sandbox, tests: &[&Test], failures: &mut Results) -> Result<()> {
    fleet.start_hubs(sandbox).await?;
    let mut runs = Vec::new();
    for (number, &test) in tests.iter().enumerate() {
        runs.push((test, Space::new(sandbox, format!("case-{number}"), test).await?));
    }
    for phase in Phase::ALL {
        let is_due =
            |test: &Test| test.stages_in(phase).next().is_some() && !failures.contains_key(&test.name);
        let due: Vec<_> = runs.iter().filter(|(test, _)| is_due(test)).collect();
        if due.is_empty() {
            continue;
        }
        let spaces: Vec<_> = due.iter().map(|(_, space)| space).collect();
        phase
            .enter(fleet, sandbox, &spaces)
            .await
            .with_context(|| format!("entering the phase {phase:?}"))?;
        let running =
            stream::iter(due).map(async |(test, space)| (test, space, run_stages(test, space, phase).await));
        let outcomes: Vec<_> = running.buffer_unordered(TESTS_AT_ONCE).collect().await;
        for (test, space, outcome) in outcomes {
            if let Err(error) = outcome {
                failures.insert(test.name.clone(), Err(with_evidence(error, test, space).await));
            }
        }
        sandbox.clusters().try_for_each(Cluster::ensure_running)?;
    }
    Ok(())
}

async fn run_stages(test: &Test, space: &Space<'_>, phase: Phase) -> Result<()> {
    if test.stages[0].phase == phase {
        space.set_up().await.context("in the set-up")?;
    }
    for stage in test.stages_in(phase) {
        catch_panic((stage.body)(space)).await.with_context(|| format!("in the stage {}", stage.name))?;
    }
    Ok(())
}

/// Saves the logs and the namespace's objects, and says where.
async fn with_evidence(error: anyhow::Error, test: &Test, space: &Space<'_>) -> Failed {
    let folder = evidence_folder(&test.name);
    let _ = std::fs::remove_dir_all(&folder);
    let saving = async {
        space.case.save_evidence(&folder).await?;
        for cluster in space.case.sandbox.clusters() {
            let jobs = Value::from(space.jobs(cluster).list().await?);
            let file = folder.join(format!("{}-{}.json", cluster.name, test.kind.resource.plural));
            std::fs::write(file, format!("{jobs:#}"))?;
        }
        anyhow::Ok(())
    };
    saving.await.unwrap_or_else(|error| eprintln!("no evidence: {error:#}"));
    format!("{error:#}\nlogs and objects of the namespace {}: {}", space.case.namespace, folder.display())
        .into()
}
