//! Vetting a worker's kubeconfig, which is untrusted input.
//!
//! The client's settings are built from the members named here and no others, so a member that this
//! file does not know cannot make the client run a program or read a file. Errors name a member by
//! its position and never quote the document: even a user's name may be a credential.

mod address;
mod file;
mod pem;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use kube::config::AuthInfo;
use serde_json::{Value, json};

pub use self::file::read_path;
pub use self::pem::authority_data;
use crate::config::field::{Field, FieldError};
use crate::config::yaml::{self, YamlError};

const RUNS_A_PROGRAM: &str = "it can run a program; use token or client-certificate-data";
const BASIC_AUTH: &str = "basic authentication is not allowed; use token or client-certificate-data";

const REFUSED_IN_USERS: [(&str, &str); 7] = [
    ("exec", RUNS_A_PROGRAM),
    ("auth-provider", RUNS_A_PROGRAM),
    ("username", BASIC_AUTH),
    ("password", BASIC_AUTH),
    ("tokenFile", "it reads a file; use token"),
    ("client-certificate", "it reads a file; use client-certificate-data"),
    ("client-key", "it reads a file; use client-key-data"),
];

#[derive(Debug, thiserror::Error)]
pub enum KubeconfigError {
    #[error(transparent)]
    Yaml(#[from] YamlError),
    #[error(transparent)]
    Field(#[from] FieldError),
}

/// The client settings for the current context. Runs no program and reads no file or environment variable.
pub fn vet(bytes: &[u8]) -> Result<kube::Config, KubeconfigError> {
    let document = yaml::parse_document(bytes)?;
    let root = Field::root(&document);
    root.mapping()?;
    root.get("kind").choice(&[("Config", ())])?;
    root.get("apiVersion").choice(&[("v1", ())])?;

    let clusters = Entries::read(&root, "cluster", vet_cluster)?;
    let users = Entries::read(&root, "user", vet_user)?;
    let contexts = Entries::read(&root, "context", |_| Ok(()))?;
    let context = contexts.named_by(&root.get("current-context"))?;
    let cluster = clusters.named_by(&context.get("cluster"))?;
    let user = users.named_by(&context.get("user"))?;

    let mut config = kube::Config::new(address::server(&cluster.get("server"))?);
    config.root_cert = pem::authorities(&cluster.get("certificate-authority-data"))?;
    config.tls_server_name = address::tls_server_name(&cluster.get("tls-server-name"))?;
    config.proxy_url = address::proxy(&cluster.get("proxy-url"))?;
    config.disable_compression = cluster.get("disable-compression").boolean()? == Some(true);
    config.auth_info = credentials(user)?;
    if let Some(namespace) = context.get("namespace").text()? {
        config.default_namespace = namespace.to_owned();
    }
    Ok(config)
}

/// A kubeconfig whose only context joins these two entries.
pub fn compose(cluster: &Value, user: &Value) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "worker",
        "contexts": [{"name": "worker", "context": {"cluster": "worker", "user": "hub"}}],
        "clusters": [{"name": "worker", "cluster": cluster}],
        "users": [{"name": "hub", "user": user}],
    })
}

/// Holds entries from elsewhere to the same rules as a kubeconfig's.
pub fn vet_parts(cluster: &Value, user: &Value) -> Result<kube::Config, KubeconfigError> {
    vet(compose(cluster, user).to_string().as_bytes())
}

/// One of the lists `clusters`, `users` and `contexts`, by name.
struct Entries<'a> {
    noun: &'static str,
    by_name: HashMap<&'a str, Field<'a>>,
}

impl<'a> Entries<'a> {
    /// Entries that the current context does not use are vetted too, as Kueue does.
    fn read(
        root: &Field<'a>,
        noun: &'static str,
        vet_entry: fn(&Field) -> Result<(), FieldError>,
    ) -> Result<Self, FieldError> {
        let mut by_name = HashMap::new();
        for entry in root.get(&format!("{noun}s")).items()? {
            entry.mapping()?;
            let (name, body) = (entry.get("name"), entry.get(noun));
            body.mapping()?;
            vet_entry(&body)?;
            let earlier = by_name.insert(name.text()?.unwrap_or_default(), body);
            name.require(earlier.is_none(), format_args!("an earlier {noun} has the same name"))?;
        }
        Ok(Self { noun, by_name })
    }

    fn named_by(&self, reference: &Field) -> Result<&Field<'a>, FieldError> {
        let entry = self.by_name.get(reference.required_text()?);
        entry.ok_or_else(|| reference.error(format!("no entry of {}s has this name", self.noun)))
    }
}

fn vet_cluster(cluster: &Field) -> Result<(), FieldError> {
    refuse(&cluster.get("certificate-authority"), "it reads a file; use certificate-authority-data")?;
    let insecure = cluster.get("insecure-skip-tls-verify");
    if insecure.boolean()? == Some(true) {
        refuse(&insecure, "anyone could pose as the server; use certificate-authority-data")?;
    }
    address::server(&cluster.get("server")).map(drop)
}

fn vet_user(user: &Field) -> Result<(), FieldError> {
    REFUSED_IN_USERS.iter().try_for_each(|(member, reason)| refuse(&user.get(member), reason))
}

fn refuse(member: &Field, reason: &str) -> Result<(), FieldError> {
    member.require(!member.is_set(), format_args!("refused, because {reason}"))
}

fn credentials(user: &Field) -> Result<AuthInfo, FieldError> {
    let identity = pem::identity(&user.get("client-certificate-data"), &user.get("client-key-data"))?;
    let (certificate, key) = identity.map(|identity| (identity.certificate_data, identity.key_data)).unzip();
    let auth = AuthInfo {
        token: token(&user.get("token"))?.map(Into::into),
        client_certificate_data: certificate,
        client_key_data: key.map(Into::into),
        impersonate: header_value(&user.get("as"))?,
        impersonate_uid: header_value(&user.get("as-uid"))?,
        impersonate_groups: Some(header_values(&user.get("as-groups"))?).filter(|groups| !groups.is_empty()),
        impersonate_user_extra: Some(user_extra(&user.get("as-user-extra"))?)
            .filter(|extra| !extra.is_empty()),
        ..AuthInfo::default()
    };
    let qualifies_a_user = auth.impersonate_uid.is_some()
        || auth.impersonate_groups.is_some()
        || auth.impersonate_user_extra.is_some();
    user.get("as").require(
        auth.impersonate.is_some() || !qualifies_a_user,
        "is required with as-uid, as-groups or as-user-extra",
    )?;
    Ok(auth)
}

fn token<'a>(field: &Field<'a>) -> Result<Option<&'a str>, FieldError> {
    // A token pasted from a file or written as a block scalar ends with a newline.
    let token = field.text()?.map(str::trim);
    let fits = |token: &str| !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic());
    field.require(token.is_none_or(fits), "must be one word of printable ASCII to go in an HTTP header")?;
    Ok(token)
}

fn header_value(field: &Field) -> Result<Option<String>, FieldError> {
    field.name(|text| http::HeaderValue::from_str(text).is_ok(), "printable ASCII to go in an HTTP header")
}

fn header_values(list: &Field) -> Result<Vec<String>, FieldError> {
    list.items()?.iter().filter_map(|item| header_value(item).transpose()).collect()
}

fn user_extra(field: &Field) -> Result<HashMap<String, Vec<String>>, FieldError> {
    // An entry's own error would have the document's key in its path.
    let malformed = |_| field.error("must map each key to a list of printable ASCII strings");
    let entries = field.entries()?.into_iter();
    entries.map(|(key, values)| Ok((key.to_owned(), header_values(&values).map_err(malformed)?))).collect()
}
