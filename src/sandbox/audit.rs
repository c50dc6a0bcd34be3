//! What the manager's hub has asked of one API server, by that server's own account.

use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::manifests::{HUB_USER, OWN_USER, Role};
use super::objects::{count, text};
use super::workspace::Workspace;

pub struct AuditLog {
    path: PathBuf,
    user: &'static str,
}

pub struct AuditedRequest {
    pub verb: String,
    /// Such as `jobs/status`, or a path such as `/version`.
    pub resource: String,
    pub namespace: String,
    pub has_failed: bool,
}

impl AuditLog {
    pub(super) fn enable(
        name: &str,
        role: Role,
        workspace: &Workspace,
        server: &mut Command,
    ) -> Result<Self> {
        let policy = json!({
            "apiVersion": "audit.k8s.io/v1",
            "kind": "Policy",
            "omitStages": ["RequestReceived"],
            "rules": [{"level": "Metadata", "users": [OWN_USER, HUB_USER]}],
        });
        let policy = workspace.write(&format!("{name}-audit.json"), &policy.to_string())?;
        let path = workspace.write(&format!("{name}-audit.log"), "")?;
        server.arg("--audit-policy-file").arg(policy).arg("--audit-log-path").arg(&path);
        // In megabytes. A rotation would lose the reader's place.
        server.arg("--audit-log-maxsize=100000");
        let user = match role {
            Role::Manager => OWN_USER,
            Role::Worker => HUB_USER,
        };
        Ok(Self { path, user })
    }

    /// The requests after the byte `position`, watches aside. Moves `position` past them.
    pub fn read_on(&self, position: &mut u64) -> Result<Vec<AuditedRequest>> {
        let mut log = BufReader::new(File::open(&self.path).context("cannot open an audit log")?);
        log.seek(SeekFrom::Start(*position))?;
        let (mut requests, mut line) = (Vec::new(), Vec::new());
        // The last line may be half written.
        while log.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
            *position += line.len() as u64;
            let entry: Value = serde_json::from_slice(&line).context("cannot read an audit log")?;
            if entry["user"]["username"] == self.user && entry["verb"] != "watch" {
                requests.push(AuditedRequest::from_entry(&entry));
            }
            line.clear();
        }
        Ok(requests)
    }
}

impl AuditedRequest {
    fn from_entry(entry: &Value) -> Self {
        let resource = match (text(entry, "/objectRef/resource"), text(entry, "/objectRef/subresource")) {
            ("", _) => text(entry, "/requestURI").split('?').next().unwrap_or_default().to_owned(),
            (resource, "") => resource.to_owned(),
            (resource, subresource) => format!("{resource}/{subresource}"),
        };
        Self {
            verb: text(entry, "/verb").to_owned(),
            resource,
            namespace: text(entry, "/objectRef/namespace").to_owned(),
            has_failed: count(entry, "/responseStatus/code") >= 400,
        }
    }
}
