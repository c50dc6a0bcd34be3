//! Whether a job leaves a worker that cannot be reached.

use super::{Meta, keys};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Failover {
    Always,
    Never,
}

impl Meta {
    /// The choice made on a job or a ClusterQueue, if any.
    pub fn failover(&self) -> Result<Option<Failover>, String> {
        let parse = |value| match value {
            "always" => Ok(Failover::Always),
            "never" => Ok(Failover::Never),
            _ => Err(format!("annotation {}: must be \"always\" or \"never\"", keys::FAILOVER)),
        };
        self.annotation(keys::FAILOVER).map(parse).transpose()
    }
}
