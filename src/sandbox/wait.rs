//! Waiting for a condition.

use std::time::Duration;

use anyhow::{Result, anyhow};
use tokio::time::{sleep, timeout};

/// Long enough for a loaded machine: only a failure ever waits this long.
const PATIENCE: Duration = Duration::from_secs(120);
/// Starting API servers is the heaviest work here, and a busy machine stretches it the most.
pub const START_UP_PATIENCE: Duration = Duration::from_secs(600);

/// Repeats `probe` until it succeeds. Its last error explains a timeout, so say there what was seen.
pub async fn eventually<T>(what: &str, probe: impl AsyncFnMut() -> Result<T>) -> Result<T> {
    within(PATIENCE, what, probe).await
}

/// [`eventually`], with another deadline.
pub async fn within<T>(
    patience: Duration,
    what: &str,
    mut probe: impl AsyncFnMut() -> Result<T>,
) -> Result<T> {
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
    let outcome = timeout(patience, attempts).await;
    outcome.map_err(|_| last_error.context(format!("waited {} s until {what}", patience.as_secs())))
}
