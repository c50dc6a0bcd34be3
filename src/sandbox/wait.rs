//! Waiting for a condition.

use std::time::Duration;

use anyhow::{Result, anyhow};
use tokio::time::{sleep, timeout};

/// Long enough for a loaded machine: only a failure ever waits this long.
const PATIENCE: Duration = Duration::from_secs(120);

/// Repeats `probe` until it succeeds. Its last error explains a timeout, so say there what was seen.
pub async fn eventually<T>(what: &str, mut probe: impl AsyncFnMut() -> Result<T>) -> Result<T> {
    let mut last_error = anyhow!("no answer");
    let attempts = async {
        let mut pause = Duration::from_millis(20);
        loop {
            match probe().await {
                Ok(value) => return value,
                Err(error) => last_error = error,
            }
            sleep(pause).await;
            pause = (pause * 3 / 2).min(Duration::from_millis(250));
        }
    };
    let outcome = timeout(PATIENCE, attempts).await;
    outcome.map_err(|_| last_error.context(format!("waited {} s until {what}", PATIENCE.as_secs())))
}
