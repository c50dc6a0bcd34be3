//! The health endpoints.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use ::http::StatusCode;
use tokio::net::TcpListener;
use tokio::sync::watch;

use super::Shared;
use super::http::{self, Reply};
use crate::api::Target;

#[derive(Default)]
pub(super) struct Status {
    is_synced: AtomicBool,
    has_webhook: AtomicBool,
    is_stopping: AtomicBool,
    /// It leads, and is ready.
    pub is_in_charge: watch::Sender<bool>,
    pause_report: watch::Sender<Option<String>>,
}

impl Status {
    pub fn is_synced(&self) -> bool {
        self.is_synced.load(Relaxed)
    }

    pub fn set_synced(&self, is_synced: bool) {
        self.is_synced.store(is_synced, Relaxed);
    }

    pub fn set_webhook_ready(&self) {
        self.has_webhook.store(true, Relaxed);
    }

    pub fn set_leading(&self, is_leading: bool) {
        let is_in_charge = is_leading && self.why_unready().is_none();
        self.is_in_charge.send_if_modified(|held| std::mem::replace(held, is_in_charge) != is_in_charge);
    }

    pub fn set_stopping(&self) {
        self.is_stopping.store(true, Relaxed);
    }

    pub fn set_pause_report(&self, unmatched: Vec<Target>, unreached: Vec<Arc<str>>) {
        let copies = unmatched.iter().map(|copy| format!("unmatched: {}\n", copy.to_string().escape_debug()));
        let workers = unreached.iter().map(|name| format!("not reached: {name}\n"));
        let lines: String = copies.chain(workers).collect();
        let report = format!(
            "paused: {} unmatched copies, {} workers not reached\n{lines}",
            unmatched.len(),
            unreached.len()
        );
        if self.pause_report.send_replace(Some(report.clone())).as_ref() != Some(&report) {
            report.lines().for_each(|line| tracing::warn!("{line}"));
        }
    }

    fn why_unready(&self) -> Option<&'static str> {
        let faults = [
            (self.is_stopping.load(Relaxed), "shutting down"),
            (!self.is_synced(), "the stores are not synced"),
            (!self.has_webhook.load(Relaxed), "the webhooks are not registered and answering"),
        ];
        faults.into_iter().find_map(|(applies, why)| applies.then_some(why))
    }
}

pub(super) async fn serve(listener: TcpListener, shared: Arc<Shared>) {
    let answering =
        move |request: ::http::Request<_>| std::future::ready(answer(&shared, request.uri().path()));
    http::serve(listener, |socket| std::future::ready(Some(socket)), answering).await;
}

fn answer(shared: &Shared, path: &str) -> Reply {
    let (health, status) = (&shared.config.health, &shared.status);
    match (status.why_unready(), status.pause_report.borrow().as_ref()) {
        (Some(why), _) if path == health.readiness_path => http::text(StatusCode::SERVICE_UNAVAILABLE, why),
        _ if path == health.readiness_path || path == health.liveness_path => {
            http::text(StatusCode::OK, "ok")
        }
        (_, Some(report)) if path == "/paused" => http::text(StatusCode::OK, report),
        _ => http::text(StatusCode::NOT_FOUND, "not found"),
    }
}
