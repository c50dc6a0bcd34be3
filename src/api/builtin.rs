//! Kubernetes' own kinds, cut down to what decisions outside quota need.

use serde::Deserialize;

use super::{Meta, RawJson};

/// An object whose spec mkhub passes on or reads as raw JSON.
#[derive(Deserialize)]
pub struct Document {
    pub metadata: Meta,
    #[serde(default)]
    pub spec: RawJson,
}

#[derive(Deserialize)]
pub struct Namespace {
    pub metadata: Meta,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PriorityClass {
    pub metadata: Meta,
    #[serde(default)]
    pub value: i32,
    #[serde(default)]
    pub global_default: bool,
}

/// Has no `Debug`, so that credentials cannot reach a log.
#[derive(Deserialize)]
pub struct Secret {
    pub metadata: Meta,
    #[serde(default)]
    pub data: SecretData,
}

#[derive(Default, Deserialize)]
pub struct SecretData {
    /// In base64.
    pub kubeconfig: Option<String>,
}
