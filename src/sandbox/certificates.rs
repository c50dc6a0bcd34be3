//! The sandbox's certificate authority, its one certificate, and its tokens.

use std::path::PathBuf;

use anyhow::{Result, anyhow};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose,
};

use super::workspace::Workspace;
use crate::cluster::crypto_provider;

#[derive(Clone)]
pub struct Certificates {
    pub authority_der: Vec<u8>,
    /// As a kubeconfig's `certificate-authority-data`.
    pub authority_data: String,
    pub authority: PathBuf,
    /// Serves every API server and etcd, and identifies the former to the latter and to the hubs.
    pub certificate: PathBuf,
    pub key: PathBuf,
}

impl Certificates {
    pub fn write(workspace: &Workspace) -> Result<Self> {
        let mut authority = CertificateParams::default();
        authority.distinguished_name.push(DnType::CommonName, "mkhub sandbox authority");
        authority.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        authority.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;

        let key = KeyPair::generate()?;
        let mut leaf = CertificateParams::new(["127.0.0.1".to_owned()])?;
        leaf.distinguished_name.push(DnType::CommonName, "mkhub sandbox");
        leaf.extended_key_usages =
            vec![ExtendedKeyUsagePurpose::ServerAuth, ExtendedKeyUsagePurpose::ClientAuth];
        let leaf = leaf.signed_by(&key, &authority)?;

        Ok(Self {
            authority_der: authority.der().to_vec(),
            authority_data: BASE64_STANDARD.encode(authority.pem()),
            authority: workspace.write("ca.crt", &authority.pem())?,
            certificate: workspace.write("tls.crt", &leaf.pem())?,
            key: workspace.write("tls.key", &key.serialize_pem())?,
        })
    }
}

pub fn random_token() -> Result<String> {
    let mut bytes = [0; 24];
    crypto_provider()
        .secure_random
        .fill(&mut bytes)
        .map_err(|_| anyhow!("the system gave no random numbers"))?;
    Ok(BASE64_URL_SAFE_NO_PAD.encode(bytes))
}
