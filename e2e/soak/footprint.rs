//! Whether one process's memory and file descriptors stay flat.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::harness::prelude::*;

const PERIODS: usize = 4;

pub struct Footprint {
    resident_kib: Vec<u64>,
    descriptors: Vec<u64>,
}

/// Takes one sample a second.
pub async fn measure(process: u32, end: Instant) -> Result<Footprint> {
    let mut footprint = Footprint { resident_kib: Vec::new(), descriptors: Vec::new() };
    while Instant::now() < end {
        let status =
            std::fs::read_to_string(format!("/proc/{process}/status")).context("cannot read /proc")?;
        let resident = status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.strip_suffix("kB"));
        footprint.resident_kib.push(resident.context("the measured hub has ended")?.trim().parse()?);
        footprint.descriptors.push(std::fs::read_dir(format!("/proc/{process}/fd"))?.count() as u64);
        sleep(Duration::from_secs(1)).await;
    }
    Ok(footprint)
}

impl Footprint {
    /// Compares the last period with the second: the first is the new leader warming up.
    pub fn verify(&self) -> Result<()> {
        ensure!(self.descriptors.len() >= PERIODS, "the soak was too short to measure anything");
        let (memory, descriptors) = (medians(&self.resident_kib), medians(&self.descriptors));
        println!("  the last leader, by medians over the quarters of {} s:", self.descriptors.len());
        println!("    resident MiB {:.1?}", memory.map(|kib| kib as f64 / 1024.0));
        println!("    descriptors  {descriptors:?}");
        ensure!(
            memory[PERIODS - 1] <= memory[1] + memory[1] / 10,
            "the leader's memory grew by over a tenth"
        );
        ensure!(
            descriptors[PERIODS - 1] <= descriptors[1] + 8,
            "the leader's descriptors grew by more than 8"
        );
        Ok(())
    }
}

fn medians(samples: &[u64]) -> [u64; PERIODS] {
    std::array::from_fn(|period| {
        let mut samples =
            samples[samples.len() * period / PERIODS..samples.len() * (period + 1) / PERIODS].to_vec();
        samples.sort_unstable();
        samples[samples.len() / 2]
    })
}
