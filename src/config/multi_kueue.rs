//! The `multiKueue` section.

use std::time::Duration;

use super::field::{Field, FieldError};
use super::jobs::{self, ExternalKind};
use super::providers::{self, AccessProvider};
use crate::api::names::is_label_value;

const ALL_AT_ONCE: &str = "kueue.x-k8s.io/multikueue-dispatcher-all-at-once";
const INCREMENTAL: &str = "kueue.x-k8s.io/multikueue-dispatcher-incremental";
const BEST_FIT: &str = "mkhub.dev/best-fit";
const DEFAULT_STEP: usize = 3;

#[derive(Clone, Debug, PartialEq)]
pub struct MultiKueue {
    /// The label value that marks this hub's copies on workers.
    pub origin: String,
    /// `None` when garbage collection is turned off.
    pub gc_interval: Option<Duration>,
    pub worker_lost_timeout: Duration,
    /// Whether the file sets `workerLostTimeout`, and so chooses failover for all jobs.
    pub fails_over: bool,
    pub dispatcher: Dispatcher,
    /// How long the copy of a finished job stays for its logs. A flag of `mkhub run`.
    pub keep_finished_copies: Duration,
    /// Kinds that another controller queues, and mkhub dispatches.
    pub external_kinds: Vec<ExternalKind>,
    /// From flags of `mkhub run`, since stock Kueue would refuse a file that had keys for them.
    pub best_fit: BestFit,
    /// In order of preference.
    pub access_providers: Vec<AccessProvider>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Dispatcher {
    #[default]
    BestFit,
    AllAtOnce,
    Incremental {
        step: usize,
    },
    /// Another program writes the nominations.
    External,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BestFit {
    /// How long the chosen worker has to admit a job before the others are asked too.
    pub patience: Duration,
    pub tie_break: TieBreak,
}

/// How best-fit chooses among workers that have room alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum TieBreak {
    /// The first in the MultiKueueConfig
    Order,
    /// The one whose queue would be least full
    Emptiest,
}

impl Default for MultiKueue {
    fn default() -> Self {
        Self {
            origin: "multikueue".into(),
            gc_interval: Some(Duration::from_mins(1)),
            worker_lost_timeout: Duration::from_mins(15),
            fails_over: false,
            dispatcher: Dispatcher::default(),
            keep_finished_copies: Duration::from_hours(24),
            external_kinds: Vec::new(),
            best_fit: BestFit { patience: Duration::from_secs(5), tie_break: TieBreak::Order },
            access_providers: Vec::new(),
        }
    }
}

impl MultiKueue {
    pub(super) fn read(section: &Field) -> Result<Self, FieldError> {
        let [origin, gc_interval, lost_timeout, dispatcher, incremental, frameworks, profile] = section
            .members([
                "origin",
                "gcInterval",
                "workerLostTimeout",
                "dispatcherName",
                "incrementalDispatcherConfig",
                "externalFrameworks",
                "clusterProfile",
            ])?;
        let mut names = Vec::new();
        for framework in frameworks.items()? {
            names.extend(framework.members(["name"])?);
        }

        let default = Self::default();
        Ok(Self {
            origin: origin.name(is_label_value, "a label value")?.unwrap_or(default.origin),
            gc_interval: gc_interval.duration()?.or(default.gc_interval).filter(|time| !time.is_zero()),
            worker_lost_timeout: lost_timeout.duration()?.unwrap_or(default.worker_lost_timeout),
            fails_over: lost_timeout.duration()?.is_some(),
            dispatcher: read_dispatcher(&dispatcher, &incremental)?,
            best_fit: default.best_fit,
            keep_finished_copies: default.keep_finished_copies,
            external_kinds: jobs::read_external_kinds(&names)?,
            access_providers: providers::read(&profile)?,
        })
    }
}

fn read_dispatcher(name: &Field, options: &Field) -> Result<Dispatcher, FieldError> {
    let [step] = options.members(["stepSize"])?;
    let step = step.integer(1..=i32::MAX as usize)?.unwrap_or(DEFAULT_STEP);
    let dispatcher = match name.text()? {
        None | Some(BEST_FIT) => Dispatcher::BestFit,
        Some(ALL_AT_ONCE) => Dispatcher::AllAtOnce,
        Some(INCREMENTAL) => return Ok(Dispatcher::Incremental { step }),
        // A misspelt built-in name would leave every job waiting for a program that does not exist.
        Some(other) if other.starts_with("mkhub.dev/") || other.trim() != other => {
            return Err(name.error(format!("{other:?} is not a dispatcher")));
        }
        Some(_) => Dispatcher::External,
    };
    options.require(!options.is_set(), format_args!("needs dispatcherName: {INCREMENTAL}"))?;
    Ok(dispatcher)
}
