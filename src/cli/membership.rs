//! The flags that `join` and `leave` share.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;

use super::admin::{Admin, Selection, dns_label};
use crate::config::duration;

#[derive(clap::Args)]
pub struct Membership {
    /// The worker's name on the manager
    #[arg(value_parser = dns_label)]
    pub name: String,
    /// The file with the worker's context, if it is not the manager's
    #[arg(long, value_name = "FILE", requires = "worker_context")]
    worker_kubeconfig: Option<PathBuf>,
    /// How long to wait
    #[arg(long, value_name = "DURATION", default_value = "1m", value_parser = duration::parse)]
    pub timeout: Duration,
    /// Change nothing; say what would be done
    #[arg(long)]
    pub dry_run: bool,
    #[command(flatten)]
    pub manager: Selection,
}

impl Membership {
    pub async fn connect_worker(&self, context: &str) -> Result<Admin> {
        Admin::connect(self.manager.access.worker_file(self.worker_kubeconfig.as_deref()), Some(context))
            .await
    }
}
