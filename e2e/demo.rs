//! `mkhub demo`, run as a user runs it: from an empty directory, on clusters of its own.

use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;

use http::Method;
use libtest_mimic::Trial;
use multikueue_hub::sandbox::{Programs, START_UP_PATIENCE, within};
use rustix::process::{Pid, Signal, kill_process_group};
use tempfile::TempDir;

use crate::harness::prelude::*;
use crate::harness::{MKHUB, Runner};
use crate::page::send;

const OWN_JOBS: &str = r#"
apiVersion: batch/v1
kind: Job
metadata: {generateName: bare-}
spec:
  ttlSecondsAfterFinished: 0
  template: {spec: {restartPolicy: Never, containers: [{name: main, image: busybox}]}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: plain}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: busybox}]}}}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: finetune
  namespace: research
  labels: {kueue.x-k8s.io/queue-name: gpus, kueue.x-k8s.io/priority-class: nightly}
spec:
  parallelism: 2
  completions: 2
  template:
    spec:
      restartPolicy: Never
      serviceAccountName: trainer
      containers: [{name: main, image: busybox, resources: {limits: {nvidia.com/gpu: 4, memory: 64Gi}}}]
"#;

pub fn trials(runner: &Arc<Runner>) -> Vec<Trial> {
    macro_rules! trials {
        ($($test:ident),+ $(,)?) => {
            vec![$({
                let runner = runner.clone();
                Trial::test(concat!("demo::", stringify!($test)), move || runner.block_on($test()))
            }),+]
        };
    }
    trials![
        another_kind_is_refused_before_anything_starts,
        no_signal_during_start_up_leaves_anything_behind,
        own_jobs_run_and_ctrl_c_leaves_nothing_behind,
    ]
}

async fn another_kind_is_refused_before_anything_starts() -> Result<()> {
    let mut demo = Demo::start(&["-f", "jobs.yaml"], &OWN_JOBS.replace("kind: Job", "kind: CronJob"))?;
    assert_eq!(demo.exited().await?.code(), Some(1));
    let output = demo.output()?;
    assert!(output.starts_with("error: jobs.yaml: object 1 (bare-): its kind is CronJob"), "{output}");
    Ok(())
}

async fn no_signal_during_start_up_leaves_anything_behind() -> Result<()> {
    Programs::locate().await?;
    for signal in [Signal::INT, Signal::TERM, Signal::HUP, Signal::KILL] {
        let mut demo = Demo::start(&[], "")?;
        let children = eventually("the API servers are started", async || {
            let children = demo.children()?;
            let api_servers = children.iter().filter(|child| child.command.contains("kube-apiserver --etcd"));
            ensure!(api_servers.count() == 3, "the demo says: {}", demo.output()?);
            Ok(children)
        })
        .await?;
        demo.signal(signal)?;
        assert!(!demo.exited().await?.success());
        eventually("nothing is left", async || demo.ensure_nothing_left(&children)).await?;
    }
    Ok(())
}

async fn own_jobs_run_and_ctrl_c_leaves_nothing_behind() -> Result<()> {
    Programs::locate().await?;
    let mut demo = Demo::start(&["-f", "jobs.yaml", "--keep"], OWN_JOBS)?;
    let output = demo.await_output("Press Ctrl-C").await?;
    for expected in ["simulated", "8 nvidia.com/gpu", "research/finetune", "Verified", "export KUBECONFIG="] {
        assert!(output.contains(expected), "{expected:?} is not in:\n{output}");
    }
    let page = output.split_whitespace().find(|word| word.starts_with("http://127.0.0.1:"));
    let jobs = send(Method::GET, &format!("{}jobs", page.context("there is no page")?), &[], "").await?;
    assert!(jobs.body().contains(">finetune<"), "{jobs:?}");
    let (_, last) = output.rsplit_once("export KUBECONFIG=").context("there is no kubeconfig")?;
    let as_researcher = async |words: &[&str], expected: &str| {
        eventually(&format!("{words:?} says {expected:?}"), async || {
            let mut command = tokio::process::Command::new(MKHUB);
            let end = command
                .args(words)
                .env("KUBECONFIG", last.lines().next().unwrap_or_default())
                .output()
                .await?;
            ensure!(
                String::from_utf8([&end.stdout[..], &end.stderr].concat())?.contains(expected),
                "{end:?}"
            );
            Ok(())
        })
        .await
    };
    as_researcher(&["logs", "plain"], "main: started on worker").await?;
    as_researcher(&["logs", "finetune", "-n", "research"], "403").await?;
    let children = demo.children()?;
    assert_eq!(children.iter().filter(|child| child.command.contains(" run --config ")).count(), 3);

    demo.signal(Signal::INT)?;
    assert_eq!(demo.exited().await?.code(), Some(0));
    demo.ensure_nothing_left(&children)
}

struct Demo {
    process: Child,
    directory: TempDir,
}

struct Running {
    id: u32,
    parent: u32,
    command: String,
}

impl Demo {
    fn start(arguments: &[&str], jobs: &str) -> Result<Self> {
        let directory = tempfile::tempdir()?;
        std::fs::create_dir(directory.path().join("tmp"))?;
        std::fs::write(directory.path().join("jobs.yaml"), jobs)?;
        let output = std::fs::File::create(directory.path().join("output"))?;
        let mut command = Command::new(MKHUB);
        command
            .arg("demo")
            .args(arguments)
            .current_dir(&directory)
            .env("TMPDIR", directory.path().join("tmp"));
        command.process_group(0).stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output);
        Ok(Self { process: command.spawn()?, directory })
    }

    fn output(&self) -> Result<String> {
        Ok(std::fs::read_to_string(self.directory.path().join("output"))?)
    }

    async fn await_output(&mut self, wanted: &str) -> Result<String> {
        let output = within(START_UP_PATIENCE, &format!("the demo prints {wanted:?}"), async || {
            let (has_ended, output) = (self.process.try_wait()?.is_some(), self.output()?);
            ensure!(has_ended || output.contains(wanted), "it has printed:\n{output}");
            Ok(output)
        })
        .await?;
        ensure!(output.contains(wanted), "the demo ended after printing:\n{output}");
        Ok(output)
    }

    /// To its whole process group, as a terminal sends it.
    fn signal(&self, signal: Signal) -> Result<()> {
        Ok(kill_process_group(Pid::from_child(&self.process), signal)?)
    }

    async fn exited(&mut self) -> Result<ExitStatus> {
        eventually("the demo ends", async || self.process.try_wait()?.context("it still runs")).await
    }

    fn children(&self) -> Result<Vec<Running>> {
        Ok(running()?.into_iter().filter(|process| process.parent == self.process.id()).collect())
    }

    fn ensure_nothing_left(&self, children: &[Running]) -> Result<()> {
        let temporary = self.directory.path().join("tmp");
        for process in running()? {
            let is_child =
                children.iter().any(|child| (child.id, &child.command) == (process.id, &process.command));
            let uses_its_files = process.command.contains(&*temporary.to_string_lossy());
            ensure!(!is_child && !uses_its_files, "still running: {}", process.command);
        }
        ensure!(std::fs::read_dir(temporary)?.next().is_none(), "a temporary file is left");
        Ok(())
    }
}

impl Drop for Demo {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

fn running() -> Result<Vec<Running>> {
    let table = Command::new("ps").args(["-A", "-ww", "-o", "pid=,ppid=,stat=,args="]).output();
    let table = String::from_utf8_lossy(&table.context("cannot run ps")?.stdout).into_owned();
    let parse = |line: &str| {
        let mut words = line.split_whitespace();
        let (id, parent, state) = (words.next()?.parse().ok()?, words.next()?.parse().ok()?, words.next()?);
        (!state.starts_with('Z')).then(|| Running {
            id,
            parent,
            command: words.collect::<Vec<_>>().join(" "),
        })
    };
    Ok(table.lines().filter_map(parse).collect())
}
