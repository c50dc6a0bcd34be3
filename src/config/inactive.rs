//! Sections that change nothing in mkhub. They are checked all the same, so that a mistake shows now
//! and not on the day the file is given to a program that acts on it.

use super::field::{Field, FieldError};

pub(super) fn check(root: &Field, warnings: &mut Vec<String>) -> Result<(), FieldError> {
    check_go_tuning(root)?;
    check_admission_fair_sharing(&root.get("admissionFairSharing"), warnings)
}

fn check_go_tuning(root: &Field) -> Result<(), FieldError> {
    root.get("pprofBindAddress").text()?;
    let [qps, burst] = root.get("clientConnection").members(["qps", "burst"])?;
    qps.number()?;
    burst.integer(i32::MIN..=i32::MAX)?;
    let [concurrency, timeout] =
        root.get("controller").members(["groupKindConcurrency", "cacheSyncTimeout"])?;
    for (_, count) in concurrency.entries()? {
        count.integer(0..=i32::MAX)?;
    }
    // Unlike every other duration, this one is a count of nanoseconds.
    timeout.integer(0..=i64::MAX)?;
    Ok(())
}

fn check_admission_fair_sharing(section: &Field, warnings: &mut Vec<String>) -> Result<(), FieldError> {
    let [half_life, interval, weights] =
        section.members(["usageHalfLifeTime", "usageSamplingInterval", "resourceWeights"])?;
    half_life.duration()?;
    interval.duration()?;
    for (_, weight) in weights.entries()? {
        weight.require(weight.number()?.is_none_or(|weight| weight >= 0.0), "must not be negative")?;
    }
    if section.is_set() {
        warnings.push(not_implemented(section, "past usage does not affect the order of admission"));
    }
    Ok(())
}

fn not_implemented(section: &Field, consequence: &str) -> String {
    format!("{}: not implemented yet; {consequence}", section.path())
}
