//! Keeps the samples in step with mkhub's registry of kinds, the manifests and the manual.

use std::collections::BTreeSet;
use std::path::Path;

use libtest_mimic::Trial;

use super::rig::prelude::*;
use super::samples;

const REPOSITORY: &str = env!("CARGO_MANIFEST_DIR");

pub fn trials() -> Vec<Trial> {
    let mut trials = vec![trial(
        "coverage::every_sample_is_of_a_kind_in_the_registry",
        every_sample_is_of_a_kind_in_the_registry,
    )];
    // Named after the kind, so that running its tests alone cannot pass for want of any.
    for framework in multikueue_hub::sandbox::frameworks() {
        let kind = framework.rsplit('/').next().unwrap_or(framework);
        trials.push(trial(&format!("{kind}::has_a_sample"), move || has_a_sample(framework)));
    }
    trials
}

fn trial(name: &str, test: impl FnOnce() -> Result<()> + Send + 'static) -> Trial {
    Trial::test(format!("kinds::{name}"), move || test().map_err(|error| format!("{error:#}").into()))
}

fn has_a_sample(framework: &str) -> Result<()> {
    ensure!(
        samples::frameworks().contains(&framework),
        "add an entry to e2e/kinds/samples.rs for {framework}"
    );
    Ok(())
}

fn every_sample_is_of_a_kind_in_the_registry() -> Result<()> {
    let registered = BTreeSet::from_iter(multikueue_hub::sandbox::frameworks());
    let unknown = &BTreeSet::from_iter(samples::frameworks()) - &registered;
    ensure!(unknown.is_empty(), "e2e/kinds/samples.rs has {unknown:?}, which `jobs::KINDS` lacks");
    Ok(())
}

/// The hubs have only the manifests' permissions, so with stale ones a kind's tests would time out. Kinds
/// that do not suspend are off by default, since they make the creation of Pods depend on mkhub's webhook.
pub fn check_manifests() -> Result<()> {
    let config = std::fs::read_to_string(Path::new(REPOSITORY).join("manifests/manager/config.yaml"))?;
    let config: Value = serde_saphyr::from_str(&config)?;
    for kind in samples::all().iter().filter(|kind| kind.operator.suspends()) {
        let is_on = items(&config, "/integrations/frameworks").contains(&json!(kind.framework));
        ensure!(
            is_on,
            "the manifests lack {}: run `MKHUB_UPDATE_MANIFESTS=1 cargo test --lib manifests_are_current`",
            kind.framework
        );
    }
    Ok(())
}
