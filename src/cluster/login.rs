//! Credentials from one of the administrator's programs, by client-go's ExecCredential protocol.
//!
//! kube can run these too, but blocks a thread without a deadline and quotes their output in errors.

use std::process::Stdio;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tokio::io::AsyncReadExt;
use tokio::process::Command;
use tokio::time::{sleep, timeout};

use super::{Error, kubeconfig, now};
use crate::api::Time;
use crate::api::patch::JsonPath;
use crate::config::AccessProvider;

const DEADLINE: Duration = Duration::from_secs(30);
const OUTPUT_LIMIT: u64 = 1 << 20;
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
/// The one extension of a cluster entry that is meant for the program.
const EXEC_EXTENSION: &str = "client.authentication.k8s.io/exec";

pub struct Login {
    provider: AccessProvider,
    /// A kubeconfig's `cluster` entry. The program sees it only as data, and only if configured to.
    cluster: Value,
    held: Option<Credential>,
}

struct Credential {
    config: kube::Config,
    expires_at: Option<Time>,
}

impl Login {
    pub fn new(provider: AccessProvider, cluster: Value) -> Self {
        Self { provider, cluster, held: None }
    }

    pub async fn current(&mut self) -> Result<kube::Config, Error> {
        match self.held.as_ref().filter(|held| held.expires_at.is_none_or(|end| now() < end)) {
            Some(held) => Ok(held.config.clone()),
            None => self.obtain(DEADLINE).await,
        }
    }

    /// Asks again at half of what is left, since many programs repeat a cached token until late.
    pub(super) async fn next(&mut self) -> Result<kube::Config, Error> {
        let Some(end) = self.held.as_ref().and_then(|held| held.expires_at) else {
            return std::future::pending().await;
        };
        loop {
            sleep((end.since(now()) / 2).max(SHORTEST_PAUSE)).await;
            match self.obtain(end.since(now()).clamp(SHORTEST_PAUSE, DEADLINE)).await {
                Err(error) if now() < end => {
                    tracing::warn!(%error, "keeping credentials that expire at {end}")
                }
                outcome => return outcome,
            }
        }
    }

    pub(super) fn discard(&mut self) {
        self.held = None;
    }

    async fn obtain(&mut self, deadline: Duration) -> Result<kube::Config, Error> {
        let late = |_| Err(format!("did not finish within {} s", deadline.as_secs()));
        let output = timeout(deadline, self.run()).await.unwrap_or_else(late);
        let credential = output.and_then(|output| self.read(&output, now()));
        let credential = credential
            .map_err(|why| Error::Credentials(format!("provider {:?} {why}", self.provider.name)))?;
        Ok(self.held.insert(credential).config.clone())
    }

    /// What the program writes to stderr is dropped, as it may hold credentials.
    async fn run(&self) -> Result<Vec<u8>, String> {
        let AccessProvider { command, args, env, install_hint, .. } = &self.provider;
        let mut child = Command::new(command)
            .args(args)
            .envs(env.iter().cloned())
            .env("KUBERNETES_EXEC_INFO", self.input().to_string())
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .kill_on_drop(true)
            .spawn()
            .map_err(|error| {
                format!("cannot be run: {error}. {}", install_hint.as_deref().unwrap_or(command))
            })?;
        let mut output = Vec::new();
        if let Some(stdout) = child.stdout.take() {
            stdout.take(OUTPUT_LIMIT).read_to_end(&mut output).await.map_err(|error| error.to_string())?;
        }
        if output.len() as u64 == OUTPUT_LIMIT {
            return Err(format!("printed more than {} MiB", OUTPUT_LIMIT >> 20));
        }
        match child.wait().await.map_err(|error| error.to_string())? {
            status if status.success() => Ok(output),
            status => Err(format!("failed ({status})")),
        }
    }

    fn input(&self) -> Value {
        let mut input = json!({"apiVersion": self.provider.api_version, "kind": "ExecCredential", "spec": {"interactive": false}});
        if self.provider.provide_cluster_info {
            for member in ["/server", "/tls-server-name", "/certificate-authority-data", "/proxy-url"] {
                input.put(&format!("/spec/cluster{member}"), self.cluster.at(member).clone());
            }
            let extension =
                self.cluster.items("/extensions").iter().find(|entry| entry.at("/name") == EXEC_EXTENSION);
            input.put("/spec/cluster/config", extension.map(|entry| entry.at("/extension").clone()));
        }
        input
    }

    fn read(&self, output: &[u8], now: Time) -> Result<Credential, String> {
        let reply: Value = serde_json::from_slice(output).unwrap_or_default();
        if reply.at("/kind") != "ExecCredential" || reply.at("/apiVersion") != self.provider.api_version {
            return Err(format!("printed no ExecCredential of {}", self.provider.api_version));
        }
        let encoded = |pointer| reply.text(pointer).map(|pem| BASE64_STANDARD.encode(pem));
        let user = json!({
            "token": reply.at("/status/token"),
            "client-certificate-data": encoded("/status/clientCertificateData"),
            "client-key-data": encoded("/status/clientKeyData"),
        });
        let config = kubeconfig::vet_parts(&self.cluster, &user)
            .map_err(|error| format!("printed unusable credentials: {error}"))?;
        if config.auth_info.token.is_none() && config.auth_info.client_key_data.is_none() {
            return Err("printed neither a token nor a certificate".into());
        }
        let expires_at: Option<Time> =
            serde_json::from_value(reply.at("/status/expirationTimestamp").clone())
                .map_err(|_| "printed a malformed expirationTimestamp")?;
        match expires_at {
            Some(end) if end <= now => Err("printed credentials that have expired".into()),
            _ => Ok(Credential { config, expires_at }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const VERSION: &str = "client.authentication.k8s.io/v1";

    fn login(script: &str) -> Login {
        let provider = AccessProvider {
            name: "p".into(),
            api_version: VERSION,
            command: "sh".into(),
            args: vec!["-c".into(), script.into()],
            env: Vec::new(),
            install_hint: None,
            provide_cluster_info: false,
        };
        Login::new(provider, json!({"server": "https://worker.invalid"}))
    }

    fn printing(status: Value) -> String {
        format!("echo '{}'", json!({"apiVersion": VERSION, "kind": "ExecCredential", "status": status}))
    }

    #[tokio::test]
    async fn a_bad_program_is_reported_without_its_output() {
        for (script, why) in [
            ("echo secret; echo secret >&2; exit 3".into(), "failed (exit status: 3)"),
            ("echo secret".into(), "printed no ExecCredential"),
            ("exec yes secret".into(), "printed more than 1 MiB"),
            (printing(json!({})), "printed neither"),
            (printing(json!({"token": "a secret"})), "printed unusable credentials"),
            (printing(json!({"token": "t", "expirationTimestamp": "secret"})), "malformed"),
            (
                printing(json!({"token": "secret", "expirationTimestamp": "2001-01-01T00:00:00Z"})),
                "have expired",
            ),
        ] {
            let error = login(&script).current().await.unwrap_err().to_string();
            assert!(error.contains(why) && !error.contains("secret"), "{error}");
        }
        let error = login("exec sleep 600").obtain(Duration::from_millis(50)).await.unwrap_err();
        assert!(error.to_string().contains("did not finish"), "{error}");
    }

    #[tokio::test]
    async fn a_credential_is_kept_until_the_worker_rejects_it() {
        let mut login = login(&printing(json!({"token": "t"})));
        login.current().await.unwrap();
        login.provider.command = "false".into();
        assert!(login.current().await.is_ok());
        login.discard();
        assert!(login.current().await.is_err());
    }
}
