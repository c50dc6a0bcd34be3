//! Keeps the samples in step with mkhub's registry of kinds, the manifests and the manual.

use std::collections::BTreeSet;
use std::path::Path;

use libtest_mimic::Trial;

use super::examples::REFUSED;
use super::rig::prelude::*;
use super::samples;

const REPOSITORY: &str = env!("CARGO_MANIFEST_DIR");

pub fn trials() -> Vec<Trial> {
    let trial = |name: &str, test: fn() -> Result<()>| {
        Trial::test(format!("kinds::coverage::{name}"), move || {
            test().map_err(|error| format!("{error:#}").into())
        })
    };
    vec![
        trial("every_kind_has_a_sample", every_kind_has_a_sample),
        trial("the_manifests_turn_on_the_kinds_that_suspend", the_manifests_turn_on_the_kinds_that_suspend),
        trial("the_manual_names_the_refused_examples", the_manual_names_the_refused_examples),
    ]
}

fn every_kind_has_a_sample() -> Result<()> {
    let registered = BTreeSet::from_iter(multikueue_hub::sandbox::frameworks());
    let sampled = BTreeSet::from_iter(samples::frameworks());
    let (untested, unknown) = (&registered - &sampled, &sampled - &registered);
    ensure!(untested.is_empty(), "add an entry to e2e/kinds/samples.rs for {untested:?}");
    ensure!(unknown.is_empty(), "e2e/kinds/samples.rs has {unknown:?}, which `jobs::KINDS` lacks");
    Ok(())
}

/// The other kinds are off by default, since they make the creation of Pods depend on mkhub's webhook.
fn the_manifests_turn_on_the_kinds_that_suspend() -> Result<()> {
    let config = std::fs::read_to_string(Path::new(REPOSITORY).join("manifests/manager/config.yaml"))?;
    let config: Value = serde_saphyr::from_str(&config)?;
    for kind in samples::all().iter().filter(|kind| kind.operator.suspends()) {
        let is_on = items(&config, "/integrations/frameworks").contains(&json!(kind.framework));
        ensure!(is_on, "manifests/manager/config.yaml does not name {}", kind.framework);
    }
    Ok(())
}

fn the_manual_names_the_refused_examples() -> Result<()> {
    let mut manual = String::new();
    for page in std::fs::read_dir(Path::new(REPOSITORY).join("docs"))? {
        let page = page?.path();
        if page.is_file() && page.extension().is_some_and(|extension| extension == "md") {
            manual += &std::fs::read_to_string(page)?;
        }
    }
    for (file, _) in REFUSED {
        ensure!(manual.contains(file), "no page in docs/ says that {file} does not run");
    }
    Ok(())
}
