//! Measurements that need no API server. Each is an ignored test that prints its figures, and
//! `docs/performance.md` gives the commands. `mkhub bench` measures against real API servers.

mod comparison;
mod refill;
mod scale;
mod scheduler;
mod topology;
