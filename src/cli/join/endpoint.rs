//! How the hub reaches a worker, and the kubeconfig that says so.

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::api::patch::JsonPath;
use crate::cluster::kubeconfig;

/// A kubeconfig's `cluster` entry.
pub struct Endpoint(pub Value);

impl Endpoint {
    /// The administrator's proxy is left out: the hub's way to the worker is not the terminal's.
    pub fn new(context: &kube::Config, server: Option<&str>) -> Result<Self> {
        ensure!(
            !context.accept_invalid_certs,
            "the worker's context skips TLS verification, which the hub never does; give it a certificate-authority"
        );
        let own_server = context.cluster_url.to_string();
        let mut entry = json!({"server": server.unwrap_or(&own_server).trim_end_matches('/')});
        let authorities = context.root_cert.as_ref().filter(|all| !all.is_empty());
        entry.put("/certificate-authority-data", authorities.map(|all| kubeconfig::authority_data(all)));
        entry.put("/tls-server-name", context.tls_server_name.as_deref().filter(|_| server.is_none()));
        kubeconfig::vet_parts(&entry, &json!({})).context("the hub would refuse the worker's address")?;
        Ok(Self(entry))
    }

    pub fn server(&self) -> &str {
        self.0.text("/server").unwrap_or_default()
    }

    /// In base64, for a Secret.
    pub fn kubeconfig(&self, token: &str) -> String {
        BASE64_STANDARD.encode(kubeconfig::compose(&self.0, &json!({"token": token})).to_string())
    }
}
