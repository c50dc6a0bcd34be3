//! The jobs that the demo submits unless it is given others.

use serde_json::{Value, json};

use super::{DEFAULT_NAMESPACE, DEFAULT_QUEUE};
use crate::sandbox::RUN_SECONDS_ANNOTATION;
use crate::sandbox::objects::{job, merged};

/// Together they need a little more than the workers have, so both are used and one job has to wait.
pub fn jobs() -> Vec<Value> {
    let sample = |name, cpus, seconds: u32, spec| {
        let job = merged(job(DEFAULT_NAMESPACE, name, DEFAULT_QUEUE, cpus), &json!({"spec": spec}));
        let metadata = json!({"annotations": {RUN_SECONDS_ANNOTATION: seconds.to_string()}});
        merged(job, &json!({"spec": {"template": {"metadata": metadata}}}))
    };
    vec![
        sample("train", 4, 4, json!({})),
        sample("sweep", 1, 1, json!({"parallelism": 2, "completions": 4})),
        sample("preprocess", 2, 2, json!({})),
        sample("evaluate", 3, 2, json!({})),
    ]
}
