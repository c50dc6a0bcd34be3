//! Random faults, one after the other.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use fastrand::Rng;
use tokio::time::{Instant, sleep_until};

use super::LOST_AFTER_SECONDS;
use crate::harness::Pair;
use crate::harness::prelude::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    Cut,
    Stall,
    LeaderKill,
    LeaderKillDuringCut,
    StandbyKill,
    WorkerHubKill,
}

use Fault::*;

pub const WITH_LEADER_KILLS: &[Fault] =
    &[Cut, Stall, LeaderKill, LeaderKill, LeaderKillDuringCut, WorkerHubKill];
pub const SPARING_THE_LEADER: &[Fault] = &[Cut, Cut, Stall, Stall, StandbyKill, WorkerHubKill];

pub struct Chaos<'a> {
    case: &'a Case<'a>,
    pair: &'a Pair<'a>,
    random: Rng,
    inflicted: BTreeMap<Fault, u32>,
}

impl<'a> Chaos<'a> {
    pub fn new(case: &'a Case<'a>, pair: &'a Pair<'a>, random: Rng) -> Self {
        Self { case, pair, random, inflicted: BTreeMap::new() }
    }

    /// Returns with everything healed.
    pub async fn rage(&mut self, end: Instant, faults: &[Fault]) -> Result<()> {
        loop {
            sleep_until(end.min(self.in_up_to(8))).await;
            if Instant::now() >= end {
                return Ok(());
            }
            let fault = faults[self.random.usize(..faults.len())];
            self.inflict(fault, end).await.with_context(|| format!("during a {fault:?}"))?;
            *self.inflicted.entry(fault).or_default() += 1;
            self.case.sandbox.clusters().try_for_each(Cluster::ensure_running)?;
        }
    }

    async fn inflict(&mut self, fault: Fault, end: Instant) -> Result<()> {
        let worker = if self.random.bool() { self.case.a } else { self.case.b };
        // Some outages end before the worker counts as lost, and some after. Silence takes longer to notice.
        let healed = end.min(self.in_up_to(LOST_AFTER_SECONDS * if fault == Stall { 4 } else { 3 }));
        match fault {
            Cut => worker.link.cut(),
            Stall => worker.link.stall(),
            LeaderKillDuringCut => {
                worker.link.cut();
                self.pair.replace_leader().await?;
            }
            LeaderKill => return self.pair.replace_leader().await,
            StandbyKill => return self.pair.replace_standby().await,
            WorkerHubKill => {
                worker.hubs.kill_all();
                sleep_until(self.in_up_to(3)).await;
                return worker.hubs.start(&json!({})).await.map(drop);
            }
        }
        sleep_until(healed).await;
        worker.link.heal();
        Ok(())
    }

    fn in_up_to(&mut self, seconds: u64) -> Instant {
        Instant::now() + Duration::from_millis(self.random.u64(..seconds * 1000))
    }
}

impl fmt::Display for Chaos<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let counts: Vec<_> =
            self.inflicted.iter().map(|(fault, count)| format!("{count} {fault:?}")).collect();
        formatter.write_str(&counts.join(", "))
    }
}
