//! Keeps the parts of `manifests/` that depend on the job kinds in step with the registry.
//!
//! The generated text is committed, so that installing needs no Rust. The test here fails when that
//! text is stale, and rewrites it when run as [`UPDATE_COMMAND`] does.
//!
//! No webhook rules are generated: mkhub registers them itself, for the kinds that are enabled.

mod frameworks;
mod rbac;
mod sections;

use std::path::Path;
use std::{env, fs};

const UPDATE_VARIABLE: &str = "MKHUB_UPDATE_MANIFESTS";
const UPDATE_COMMAND: &str = "MKHUB_UPDATE_MANIFESTS=1 cargo test --lib manifests_are_current";

/// A part of a file that is generated.
enum Section {
    /// The items of `integrations.frameworks`.
    Frameworks,
    /// RBAC rules, between `# BEGIN generated: NAME` and `# END generated: NAME`.
    Rules(&'static str, fn() -> String),
}

const QUEUEING: &[Section] = &[Section::Rules("job kinds", rbac::queueing)];
const BATCH_ROLES: &[Section] = &[
    Section::Rules("a user's job kinds", rbac::submitting),
    Section::Rules("a viewer's job kinds", rbac::viewing),
    Section::Rules("an administrator's job kinds", rbac::submitting),
];
const HUB_ON_WORKER: &[Section] =
    &[Section::Rules("reading", rbac::hub_reading), Section::Rules("dispatching", rbac::hub_dispatching)];

/// Each file for kustomize is followed by the chart's counterpart.
const FILES: &[(&str, &[Section])] = &[
    ("base/account.yaml", QUEUEING),
    ("chart/templates/account.yaml", QUEUEING),
    ("base/batch-roles.yaml", BATCH_ROLES),
    ("chart/templates/batch-roles.yaml", BATCH_ROLES),
    ("hub-on-worker/account.yaml", HUB_ON_WORKER),
    ("chart/templates/hub-account.yaml", HUB_ON_WORKER),
    ("manager/config.yaml", &[Section::Frameworks]),
    ("worker/config.yaml", &[Section::Frameworks]),
    ("chart/values.yaml", &[Section::Frameworks]),
];

fn regenerate(text: String, section: &Section) -> Result<String, String> {
    match section {
        Section::Frameworks => sections::replace_list(&text, "frameworks", &frameworks::list()),
        Section::Rules(name, rules) => sections::replace_marked(&text, name, &rules()),
    }
}

#[test]
fn the_manifests_are_current() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("manifests");
    let is_updating = env::var_os(UPDATE_VARIABLE).is_some_and(|value| value == "1");
    let mut stale = Vec::new();
    for (file, sections) in FILES {
        let committed = fs::read_to_string(folder.join(file)).expect(file);
        let current = sections.iter().try_fold(committed.clone(), regenerate);
        let current = current.unwrap_or_else(|why| panic!("manifests/{file} {why}"));
        if current == committed {
            continue;
        }
        if is_updating {
            fs::write(folder.join(file), current).expect(file);
        } else {
            stale.push(*file);
        }
    }
    assert!(
        stale.is_empty(),
        "these files in manifests/ are stale: {}\nRewrite them with: {UPDATE_COMMAND}",
        stale.join(", ")
    );
}
