//! `mkhub ui`. `serving` needs no browser. The rest needs Chromium and chromedriver, and runs with `--ignored`.

mod browser;
pub mod in_browser;
pub mod screenshots;
pub mod serving;

use std::process::Stdio;

use bytes::Bytes;
use http::{Method, Request, Response};
use http_body_util::{BodyExt, Full};
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use crate::harness::prelude::*;
use crate::seeing::shell::Shell;

/// A running `mkhub ui`.
pub struct Ui {
    /// With the token, and a slash at its end.
    root: String,
    process: Child,
}

impl Ui {
    /// Shows only the case's namespace, since other tests leave queues behind.
    pub async fn of_case(t: &Case<'_>, shell: &Shell) -> Result<Self> {
        Self::start(shell.command(&format!("ui -n {}", t.namespace))).await
    }

    async fn start(mut command: Command) -> Result<Self> {
        let mut process = command.stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true).spawn()?;
        match BufReader::new(process.stdout.take().context("it has no output")?).lines().next_line().await? {
            Some(root) => Ok(Self { root, process }),
            None => anyhow::bail!("{}", String::from_utf8(process.wait_with_output().await?.stderr)?),
        }
    }

    /// Such as `http://127.0.0.1:8000`.
    fn origin(&self) -> &str {
        self.root.trim_end_matches('/').rsplit_once('/').map_or("", |(origin, _)| origin)
    }

    async fn get(&self, path: &str) -> Result<Response<String>> {
        send(Method::GET, &format!("{}{path}", self.root), &[], "").await
    }

    /// Waits until the page has each of `words`, and returns it.
    pub async fn shows(&self, path: &str, words: &[&str]) -> Result<String> {
        eventually(&format!("the page {path:?} has {words:?}"), async || {
            let page = self.get(path).await?.into_body();
            ensure!(words.iter().all(|word| page.contains(word)), "it is {page}");
            Ok(page)
        })
        .await
    }

    /// Sends a form as a page of `origin` would.
    async fn post(&self, path: &str, origin: &str, form: &str) -> Result<(u16, String)> {
        let headers = [("Origin", origin), ("Content-Type", "application/x-www-form-urlencoded")];
        let reply = send(Method::POST, &format!("{}{path}", self.root), &headers, form).await?;
        Ok((reply.status().as_u16(), reply.into_body()))
    }
}

pub async fn send(
    method: Method,
    url: &str,
    headers: &[(&str, &str)],
    body: &str,
) -> Result<Response<String>> {
    let request = Request::builder().method(method).uri(url);
    let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
    let request = request.body(Full::new(Bytes::from(body.to_owned())))?;
    let (head, body) =
        Client::builder(TokioExecutor::new()).build_http().request(request).await?.into_parts();
    Ok(Response::from_parts(head, String::from_utf8(body.collect().await?.to_bytes().into())?))
}

/// The address of `path` for a Job.
fn about(path: &str, namespace: &str, job: &str) -> String {
    format!("{path}?namespace={namespace}&kind=Job&name={job}")
}
