//! Ending the process when any part of it panics.

/// Rust's own for a panic of the main thread.
const EXIT_CODE: i32 = 101;

/// A panic would otherwise end only its task, and a hub that has lost a watch would go on renewing the Lease.
pub(super) fn end_the_process() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        std::process::exit(EXIT_CODE);
    }));
}

#[cfg(test)]
mod tests {
    use std::process::Command;
    use std::time::Duration;

    use tokio::net::TcpListener;

    use super::*;
    use crate::config::Config;
    use crate::runtime::{Options, run};

    const IN_CHILD: &str = "MKHUB_TEST_PANIC";

    /// Runs a hub, and has a task panic once the hub has called its API server.
    async fn run_into_a_panic() {
        let server = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let cluster = kube::Config::new(format!("http://{}", server.local_addr().unwrap()).parse().unwrap());
        let mut config = Config::default();
        (config.health.address, config.metrics.address) = (None, None);
        config.webhook.address = "127.0.0.1:0".parse().unwrap();
        tokio::spawn(async move {
            server.accept().await.unwrap();
            panic!("a task fails");
        });
        let hub = run(Options {
            config,
            cluster,
            webhook_url: None,
            is_paused: false,
            log_streams: crate::runtime::StreamLimits { in_all: 0, per_user: 0 },
        });
        tokio::time::timeout(Duration::from_secs(60), hub).await.ok();
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn a_task_that_panics_ends_the_hub() {
        if std::env::var_os(IN_CHILD).is_some() {
            return run_into_a_panic().await;
        }
        let mut child = Command::new(std::env::current_exe().unwrap());
        let output =
            child.args(["a_task_that_panics_ends_the_hub", "--nocapture"]).env(IN_CHILD, "1").output();
        let output = output.unwrap();
        assert_eq!(output.status.code(), Some(EXIT_CODE));
        assert!(String::from_utf8_lossy(&output.stderr).contains("a task fails"));
        assert!(!String::from_utf8_lossy(&output.stdout).contains("test result"), "it ran on");
    }
}
