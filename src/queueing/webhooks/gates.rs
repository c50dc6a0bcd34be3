//! The admission gates of a job or a Workload, which are given at its creation and can only be lifted.

use std::collections::BTreeSet;

use super::faults::{Faults, refuse_new};
use super::require;
use crate::api::{Meta, keys, names};
use crate::config::Config;

const LONGEST_GATE: usize = 63;

pub fn validate_gates(config: &Config, old: Option<&Meta>, new: &Meta) -> Result<(), String> {
    if !config.gates.admission_gated_by {
        return Ok(());
    }
    let path = format_args!("metadata.annotations[{}]", keys::GATED_BY);
    let held = old.map(|old| BTreeSet::from_iter(gates(old)));
    require(held.is_none_or(|held| gates(new).all(|gate| held.contains(gate))), || {
        format!("{path}: a gate can be removed, but not added after creation")
    })?;
    refuse_new(old, new, |meta, faults: &mut Faults| {
        let mut seen = BTreeSet::new();
        for gate in gates(meta) {
            let why = format_args!("{gate:?} must be DOMAIN/PATH, of at most {LONGEST_GATE} characters");
            faults.require(is_gate(gate), path, why);
            faults.require(seen.insert(gate), path, format_args!("duplicate value {gate:?}"));
        }
    })
}

fn gates(meta: &Meta) -> impl Iterator<Item = &str> {
    let list = meta.annotation(keys::GATED_BY).filter(|list| !list.is_empty());
    list.into_iter().flat_map(|list| list.split(',')).map(str::trim)
}

fn is_gate(text: &str) -> bool {
    let is_in_path = |c: char| c.is_ascii_alphanumeric() || "/-._~%!$&'()*+;=:".contains(c);
    let (domain, path) = text.split_once('/').unwrap_or_default();
    text.len() <= LONGEST_GATE
        && names::is_dns_subdomain(domain)
        && !path.is_empty()
        && path.chars().all(is_in_path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gates_are_well_formed_and_only_ever_lifted() {
        let gated = |list: &str| Meta {
            annotations: [(keys::GATED_BY.into(), list.into())].into_iter().collect(),
            ..Meta::default()
        };
        for (old, new, is_allowed) in [
            (None, "", true),
            (None, "a.io/x, b.io/y/z", true),
            (None, "approval", false),
            (None, "a.io/", false),
            (None, "a.io/x,", false),
            (None, "a.io/x,a.io/x", false),
            (None, &format!("a.io/{}", "x".repeat(59)), false),
            (Some("a.io/x,b.io/y"), "b.io/y", true),
            (Some("a.io/x"), "", true),
            (Some("a.io/x"), "b.io/y", false),
            (Some(""), "a.io/x", false),
            (Some("approval,budget"), "budget", true),
        ] {
            let verdict = validate_gates(&Config::default(), old.map(gated).as_ref(), &gated(new));
            assert_eq!(verdict.is_ok(), is_allowed, "{old:?} to {new:?}: {verdict:?}");
        }
    }
}
