//! The one shape of retry delay.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};

/// Doubling any useful base this often passes any useful ceiling.
const MOST_DOUBLINGS: u32 = 48;

/// `base` doubled once for each earlier failure, up to `ceiling`.
pub fn backoff(base: Duration, ceiling: Duration, earlier_failures: u32) -> Duration {
    let delays = ExponentialBuilder::new().with_min_delay(base).with_max_delay(ceiling).without_max_times();
    delays
        .build()
        .nth(earlier_failures.min(MOST_DOUBLINGS) as usize)
        .map_or(ceiling, |delay| delay.min(ceiling))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delays_double_up_to_the_ceiling() {
        let delay = |earlier| backoff(Duration::from_secs(60), Duration::from_secs(1800), earlier).as_secs();
        assert_eq!([0, 1, 2, 5, u32::MAX].map(delay), [60, 120, 240, 1800, 1800]);
    }
}
