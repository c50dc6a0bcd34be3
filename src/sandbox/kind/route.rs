//! The way from a kind worker back to its manager, which can be taken away.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::Result;

use super::Mishap;
use super::command::run_blocking;
use super::node::Node;

pub struct Route {
    node: Node,
    manager_address: String,
    is_blocked: AtomicBool,
    mishap: Mishap,
}

impl Route {
    pub(super) fn new(node: Node, manager_address: String) -> Self {
        Self { node, manager_address, is_blocked: AtomicBool::new(false), mishap: Mishap::default() }
    }

    /// While it is blocked, the manager hears nothing from the worker, not even a refusal.
    pub fn set_blocked(&self, is_blocked: bool) {
        if self.is_blocked.swap(is_blocked, Relaxed) != is_blocked {
            let verb = if is_blocked { "add" } else { "delete" };
            let line = format!("ip route {verb} blackhole {}", self.manager_address);
            self.mishap.note(run_blocking(self.node.exec(&line)));
        }
    }

    pub fn ensure_obeyed(&self) -> Result<()> {
        self.mishap.take()
    }
}
