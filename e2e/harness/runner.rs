//! Starts the federation on first use, and puts it back in order after each test.

use std::panic::AssertUnwindSafe;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, anyhow};
use futures::future::LocalBoxFuture;
use futures::{FutureExt, TryFutureExt};
use libtest_mimic::{Completion, Failed, Trial};
use multikueue_hub::sandbox::{NeedsLocalSandbox, Programs, Sandbox};
use serde_json::json;
use tokio::runtime::Runtime;

use super::Case;

pub const MKHUB: &str = env!("CARGO_BIN_EXE_mkhub");

pub struct Test {
    pub path: &'static str,
    pub body: for<'a> fn(&'a Case<'a>) -> LocalBoxFuture<'a, Result<()>>,
}

pub struct Runner {
    shared: Mutex<Shared>,
    runtime: Runtime,
}

#[derive(Default)]
struct Shared {
    /// A failed start is kept too, or every test would wait for it to fail again.
    sandbox: Option<Result<Sandbox>>,
    cases: usize,
}

impl Runner {
    pub fn new() -> Self {
        Self { shared: Mutex::default(), runtime: Runtime::new().expect("a runtime can be made") }
    }

    pub fn trial(self: &Arc<Self>, test: &'static Test) -> Trial {
        let (runner, name) = (self.clone(), test.path.trim_start_matches("e2e::"));
        Trial::ignorable_test(name, move || {
            let mut shared = runner.shared.lock()?;
            runner.block_on(shared.run(name, test))
        })
    }

    /// Starts the federation now, so that a failure is not taken for a test's.
    pub fn set_up(&self) -> Result<()> {
        let sandbox = self.runtime.block_on(start())?;
        self.shared.lock().map_err(|_| anyhow!("a test has panicked"))?.sandbox = Some(Ok(sandbox));
        Ok(())
    }

    pub fn block_on<T>(&self, test: impl Future<Output = Result<T>>) -> Result<T, Failed> {
        self.runtime.block_on(test).map_err(|error| format!("{error:#}").into())
    }
}

impl Shared {
    async fn run(&mut self, name: &str, test: &Test) -> Result<Completion> {
        let sandbox = match self.sandbox.take() {
            Some(sandbox) => sandbox,
            None => start().await,
        };
        let sandbox = self.sandbox.insert(sandbox).as_ref();
        let sandbox = sandbox.map_err(|error| anyhow!("the federation did not start: {error:#}"))?;
        self.cases += 1;
        let case = Case::new(sandbox, format!("case-{}", self.cases)).await?;

        let outcome = catch_panic((test.body)(&case)).await;
        let outcome = match outcome.map_err(anyhow::Error::downcast::<NeedsLocalSandbox>) {
            Ok(()) => Ok(Completion::Completed),
            Err(Ok(lack)) => Ok(Completion::ignored_with(lack)),
            Err(Err(error)) => Err(error),
        };
        let outcome = sandbox.clusters().try_for_each(|cluster| cluster.ensure_running()).and(outcome);
        let evidence = evidence_folder(name);
        let _ = std::fs::remove_dir_all(&evidence);
        let save = async || {
            case.save_evidence(&evidence).await.unwrap_or_else(|error| eprintln!("no evidence: {error:#}"))
        };
        if outcome.is_err() {
            save().await;
        }
        let tidied = case.tidy().await.context("after the test");
        if tidied.is_err() {
            if outcome.is_ok() {
                save().await;
            }
            self.sandbox = None;
        }
        outcome
            .and_then(|completion| tidied.map(|()| completion))
            .map_err(|error| anyhow!("{error:#}\nlogs and objects: {}", evidence.display()))
    }
}

/// Whether `MKHUB_SANDBOX=kind` has asked for real nodes.
pub fn is_on_kind() -> bool {
    std::env::var_os("MKHUB_SANDBOX").is_some_and(|name| name == "kind")
}

async fn start() -> Result<Sandbox> {
    let sandbox = match is_on_kind() {
        true => Sandbox::start_on_kind(Path::new(MKHUB), 2).await?,
        false => Sandbox::start(&Programs::locate().await?, Path::new(MKHUB), 2).await?,
    };
    if let Err(error) = sandbox.start_hubs(&json!({})).and_then(|()| sandbox.connect()).await {
        let evidence = evidence_folder("set-up");
        sandbox.save_logs(&evidence).unwrap_or_else(|error| eprintln!("no evidence: {error:#}"));
        return Err(anyhow!("{error:#}\nlogs: {}", evidence.display()));
    }
    Ok(sandbox)
}

/// Where a failed test's logs and objects are kept.
pub fn evidence_folder(test: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(test.replace("::", "-"))
}

/// Turns a failed assertion into an error, so that the federation outlives it.
pub async fn catch_panic(test: impl Future<Output = Result<()>>) -> Result<()> {
    let outcome = AssertUnwindSafe(test).catch_unwind().await;
    outcome.unwrap_or_else(|panic| Err(anyhow!(panic_message(&*panic))))
}

fn panic_message(panic: &(dyn std::any::Any + Send)) -> String {
    let literal = panic.downcast_ref::<&str>().map(|message| message.to_string());
    literal.or_else(|| panic.downcast_ref::<String>().cloned()).unwrap_or_else(|| "panicked".to_owned())
}
