//! Whether queues are active, and what their status shows.

mod standing;
mod status;
mod tally;

pub use standing::Standing;
pub use status::{cluster_queue_status, local_queue_status};
pub use tally::{Entry, Tally};
