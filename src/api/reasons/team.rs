//! Why the hub cannot give a job its namespace and LocalQueue on a worker.

use std::fmt;

use crate::api::{keys, quoted};

/// The text follows the worker's name in a sentence.
#[derive(Clone, Debug, PartialEq)]
pub enum TeamObstacle {
    /// The annotation's value, which no ClusterQueue could be called.
    InvalidName(String),
    NoSuchQueue(String),
    /// In the words of the worker's API server.
    UnreadableQueues(String),
    ReservedNamespace,
    /// The labels of the manager's namespace are not known.
    UnknownNamespace,
    /// What the worker said to the LocalQueue, and to the namespace if it refused that too.
    Refused {
        queue: String,
        namespace: Option<String>,
    },
}

impl fmt::Display for TeamObstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "gets no LocalQueue through {}: ", keys::CLUSTER_QUEUE)?;
        match self {
            Self::InvalidName(name) => write!(f, "{:?} is not a valid name", quoted(name)),
            Self::NoSuchQueue(name) => write!(f, "it has no ClusterQueue {name}"),
            Self::UnreadableQueues(why) => write!(f, "its ClusterQueues cannot be read: {}", quoted(why)),
            Self::ReservedNamespace => f.write_str("namespaces named kube-* are Kubernetes' own"),
            Self::UnknownNamespace => f.write_str("the hub has not seen the manager's namespace yet"),
            Self::Refused { queue, namespace: None } => {
                write!(f, "it refused the LocalQueue: {}", quoted(queue))
            }
            Self::Refused { queue, namespace: Some(namespace) } => {
                write!(
                    f,
                    "it refused the Namespace ({}) and the LocalQueue: {}",
                    quoted(namespace),
                    quoted(queue)
                )
            }
        }
    }
}
