//! `mkhub crds`: prints the CustomResourceDefinitions.

use std::io::{self, Write};

use anyhow::Context;

pub fn run() -> anyhow::Result<()> {
    let yaml = serde_saphyr::to_string_multiple(&crate::api::crds())?;
    match io::stdout().write_all(yaml.as_bytes()) {
        // A reader such as `head` has seen enough.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot print the CRDs"),
    }
}
