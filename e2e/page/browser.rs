//! A headless Chromium that can reach only 127.0.0.1.

use std::path::Path;
use std::process::Stdio;

use base64::prelude::{BASE64_STANDARD, Engine};
use fantoccini::actions::{InputSource, KeyAction, KeyActions};
use fantoccini::{Client, ClientBuilder, Locator};
use http::Method;
use hyper_util::client::legacy::connect::HttpConnector;
use multikueue_hub::sandbox::free_port;
use rustix::process::{Pid, Signal, kill_process_group};
use tempfile::TempDir;
use tokio::process::{Child, Command};

use super::send;
use crate::harness::prelude::*;

const FLAGS: [&str; 6] = [
    "--headless",
    // Its sandbox does not start as root, which CI may be.
    "--no-sandbox",
    "--disable-dev-shm-usage",
    "--no-proxy-server",
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
];

pub struct Browser {
    pub client: Client,
    /// The session's address at the driver.
    session: String,
    _driver: Driver,
}

struct Driver {
    process: Child,
    _files: TempDir,
}

impl Drop for Driver {
    fn drop(&mut self) {
        if let Some(group) = self.process.id().and_then(|id| Pid::from_raw(id as i32)) {
            kill_process_group(group, Signal::KILL).ok();
        }
    }
}

impl Browser {
    pub async fn start(width: u32) -> Result<Self> {
        let (port, files, mut command) = (free_port()?, tempfile::tempdir()?, Command::new("chromedriver"));
        command.arg(format!("--port={port}")).env("TMPDIR", files.path()).env("HOME", files.path());
        let process = command.stdout(Stdio::null()).stderr(Stdio::null()).process_group(0).spawn();
        let process = process.context("cannot start chromedriver; install Debian's chromium-driver")?;
        let (_driver, address) = (Driver { process, _files: files }, format!("http://127.0.0.1:{port}"));
        eventually("chromedriver answers", async || {
            send(Method::GET, &format!("{address}/status"), &[], "").await
        })
        .await?;
        let wishes = json!({"goog:chromeOptions": {"args": FLAGS}, "goog:loggingPrefs": {"browser": "ALL"}});
        let mut builder = ClientBuilder::new(HttpConnector::new());
        let client = builder.capabilities(serde_json::from_value(wishes)?).connect(&address).await?;
        let session =
            format!("{address}/session/{}", client.session_id().await?.context("it has no session")?);
        let browser = Self { client, session, _driver };
        browser.resize(width, 800).await?;
        Ok(browser)
    }

    pub async fn resize(&self, width: u32, height: u32) -> Result<()> {
        let metrics = json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.devtools("Emulation.setDeviceMetricsOverride", metrics).await.map(drop)
    }

    /// As the system's setting would.
    pub async fn prefer_theme(&self, theme: &str) -> Result<()> {
        let features = json!({"features": [{"name": "prefers-color-scheme", "value": theme}]});
        self.devtools("Emulation.setEmulatedMedia", features).await.map(drop)
    }

    pub async fn evaluate(&self, expression: &str) -> Result<Value> {
        Ok(self.client.execute(&format!("return {expression}"), vec![]).await?)
    }

    /// The visible text of all that match, with single spaces.
    pub async fn text(&self, selector: &str) -> Result<String> {
        let all =
            format!("[...document.querySelectorAll({})].filter(it => it.checkVisibility())", json!(selector));
        let text = self.evaluate(&format!("{all}.map(it => it.innerText).join(' ')")).await?;
        Ok(Vec::from_iter(text.as_str().unwrap_or_default().split_whitespace()).join(" "))
    }

    /// Waits until that text has each of `words`, in this order.
    pub async fn shows(&self, selector: &str, words: &[&str]) -> Result<()> {
        eventually(&format!("{selector} shows {words:?}"), async || {
            let text = self.text(selector).await?;
            let rest = words.iter().try_fold(&*text, |rest, word| Some(rest.split_once(word)?.1));
            ensure!(rest.is_some(), "it shows {text:?}");
            Ok(())
        })
        .await
    }

    pub async fn lacks(&self, selector: &str) -> Result<()> {
        eventually(&format!("{selector} is gone"), async || {
            let text = self.text(selector).await?;
            ensure!(text.is_empty(), "it shows {text:?}");
            Ok(())
        })
        .await
    }

    pub async fn click(&self, selector: &str) -> Result<()> {
        eventually(&format!("{selector} can be clicked"), async || {
            Ok(self.client.find(Locator::Css(selector)).await?.click().await?)
        })
        .await
    }

    pub async fn press(&self, keys: &str) -> Result<()> {
        let strokes = keys.chars().flat_map(|value| [KeyAction::Down { value }, KeyAction::Up { value }]);
        Ok(self
            .client
            .perform_actions(strokes.fold(KeyActions::new("keys".into()), KeyActions::then))
            .await?)
    }

    /// Reaches an element with the Tab key alone.
    pub async fn tab_to(&self, selector: &str) -> Result<()> {
        for _ in 0..200 {
            if self.evaluate(&format!("document.activeElement.matches({})", json!(selector))).await? == true {
                return Ok(());
            }
            self.press(&fantoccini::key::Key::Tab).await?;
        }
        anyhow::bail!("the Tab key does not reach {selector}")
    }

    /// Fails if the page is wider than its window, or a script has failed or the policy has blocked something
    /// since the last call.
    pub async fn ensure_sound(&self) -> Result<()> {
        let clipped = "[document.documentElement, ...document.querySelectorAll('.card')]\
                       .filter(it => it.scrollWidth > it.clientWidth).map(it => it.innerText)";
        let clipped = self.evaluate(clipped).await?;
        ensure!(clipped == json!([]), "these are too wide: {clipped}");
        let log = self.command("se/log", json!({"type": "browser"})).await?;
        // A missing job's page and a stopped server are reported there too.
        let faults = Vec::from_iter(items(&log, "").iter().filter(|entry| entry["source"] != "network"));
        ensure!(faults.is_empty(), "the console has {faults:?}");
        Ok(())
    }

    /// The whole page, or its first `most` pixels.
    pub async fn photograph(&self, file: &Path, most: u64) -> Result<()> {
        let size = self.evaluate("[innerWidth, document.documentElement.scrollHeight]").await?;
        let clip =
            json!({"x": 0, "y": 0, "width": size[0], "height": count(&size, "/1").min(most), "scale": 1});
        let image = self
            .devtools("Page.captureScreenshot", json!({"clip": clip, "captureBeyondViewport": true}))
            .await?;
        Ok(std::fs::write(file, BASE64_STANDARD.decode(text(&image, "/data"))?)?)
    }

    async fn devtools(&self, method: &str, parameters: Value) -> Result<Value> {
        self.command("goog/cdp/execute", json!({"cmd": method, "params": parameters})).await
    }

    /// One of chromedriver's own, which WebDriver lacks.
    async fn command(&self, path: &str, body: Value) -> Result<Value> {
        let reply = send(Method::POST, &format!("{}/{path}", self.session), &[], &body.to_string()).await?;
        ensure!(reply.status().is_success(), "{path}: {}", reply.body());
        Ok(serde_json::from_str::<Value>(reply.body())?["value"].take())
    }
}
