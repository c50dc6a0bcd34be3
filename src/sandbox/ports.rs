//! Loopback ports for programs that must be told theirs in advance.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, RandomState};
use std::net::{Ipv4Addr, TcpListener};
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};

/// Below the ephemeral range, so that no outgoing connection takes a port before its program binds it.
const CANDIDATES: Range<u16> = 12000..30000;

static HANDED_OUT: Mutex<BTreeSet<u16>> = Mutex::new(BTreeSet::new());

pub fn free_port() -> Result<u16> {
    let mut handed_out = HANDED_OUT.lock().unwrap_or_else(PoisonError::into_inner);
    // A random start keeps two sandboxes from racing for the same port.
    let start = RandomState::new().hash_one(()) as usize % CANDIDATES.len();
    let mut candidates = CANDIDATES.cycle().skip(start).take(CANDIDATES.len());
    candidates
        .find(|&port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok() && handed_out.insert(port))
        .context("no loopback port is free")
}
