//! A node whose containers all have one log, which a test adds to.

use futures::{StreamExt, stream};
use multikueue_hub::sandbox::{self, LogRequest};
use tokio::sync::watch;

use crate::harness::prelude::*;

pub struct Kubelet {
    lines: watch::Sender<Vec<String>>,
    _server: sandbox::Kubelet,
}

impl Kubelet {
    /// Registers a Node on `cluster` that is named as the case's namespace.
    pub async fn start(t: &Case<'_>, cluster: &Cluster, first_line: &str) -> Result<Self> {
        let ((lines, log), second) =
            (watch::channel(vec![first_line.to_owned()]), "2030-01-01T00:00:00Z".parse()?);
        let logs = move |request: LogRequest| {
            let mut log = log.clone();
            let text = request.render(&log.borrow_and_update(), second);
            let end = async move {
                if request.follows() {
                    log.changed().await.ok();
                }
                String::new()
            };
            stream::iter([text]).chain(stream::once(end)).boxed()
        };
        Ok(Self { lines, _server: sandbox::Kubelet::start(cluster, &t.namespace, logs).await? })
    }

    /// Adds a line to every container's log, and hangs up on those who follow one without sending it.
    pub fn add_and_hang_up(&self, line: &str) {
        self.lines.send_modify(|lines| lines.push(line.to_owned()));
    }
}
