//! Jobs flow while links fail and hubs die: `cargo test --test e2e -- --ignored soak` (Linux only).
//!
//! `MKHUB_SOAK_SECONDS` sets its length and `MKHUB_SOAK_SEED` repeats a sequence of jobs and faults.

mod chaos;
mod footprint;
mod traffic;

use std::time::Duration;

use fastrand::Rng;
use tokio::time::Instant;

use crate::harness::Pair;
use crate::harness::prelude::*;

tests![soak];

const DEFAULT_SECONDS: u64 = 15 * 60;
const LOST_AFTER_SECONDS: u64 = 10;

async fn soak(t: &Case<'_>) -> Result<()> {
    let length = Duration::from_secs(setting("MKHUB_SOAK_SECONDS")?.unwrap_or(DEFAULT_SECONDS));
    let seed = setting("MKHUB_SOAK_SEED")?.unwrap_or_else(|| fastrand::u64(..1_000_000));
    println!("\n  MKHUB_SOAK_SECONDS={} MKHUB_SOAK_SEED={seed}", length.as_secs());
    let mut random = Rng::with_seed(seed);

    let multi_kueue = json!({"workerLostTimeout": format!("{LOST_AFTER_SECONDS}s"), "gcInterval": "5s"});
    let pair = Pair::start(t, json!({"multiKueue": multi_kueue})).await?;
    t.queues(Queue::federated(16), 10, 10).await?;

    // Leaders die only in the first part, so that the last of them lives long enough to show a leak.
    let (last_leader_from, end) = (Instant::now() + length * 2 / 5, Instant::now() + length);
    let mut chaos = chaos::Chaos::new(t, &pair, random.fork());
    let faults = async {
        chaos.rage(last_leader_from, chaos::WITH_LEADER_KILLS).await?;
        let measuring = footprint::measure(pair.leader(), end);
        tokio::try_join!(measuring, chaos.rage(end, chaos::SPARING_THE_LEADER))
            .map(|(footprint, ())| footprint)
    };
    let (tally, footprint) = tokio::try_join!(traffic::flow(t, random, end), faults)?;
    t.await_no_copies().await?;

    println!("  faults: {chaos}");
    let (starts, flatness) = (tally.verify(t), footprint.verify());
    starts.and(flatness)
}

fn setting(name: &str) -> Result<Option<u64>> {
    std::env::var(name).ok().map(|value| value.parse()).transpose().context(format!("{name} is not a number"))
}
