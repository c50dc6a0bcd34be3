//! `mkhub check-config`: validates a Configuration or a kubeconfig and shows how mkhub reads it.

use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, bail};
use jiff::SignedDuration;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::cluster::kubeconfig;
use crate::config::{Config, Dispatcher, ExternalKind, yaml};

#[derive(clap::Args)]
pub struct Args {
    /// A Kueue Configuration, or a worker's kubeconfig
    file: PathBuf,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let report = yaml::read_file(&args.file)
        .map_err(anyhow::Error::from)
        .and_then(|bytes| report(&bytes))
        .with_context(|| escape_controls(&args.file.to_string_lossy()))?;
    Ok(std::io::stdout().write_all(report.as_bytes())?)
}

fn report(bytes: &[u8]) -> anyhow::Result<String> {
    let document = yaml::parse_document(bytes)?;
    let has_kubeconfig_keys = ["clusters", "current-context"].iter().any(|key| document.get(key).is_some());
    let mut lines = Vec::new();
    if document["kind"] == "Configuration" {
        let config = Config::from_document(&document, &crate::jobs::frameworks())?;
        lines.push("valid Configuration".to_owned());
        flatten("", &describe_config(&config), &mut lines);
        lines.extend(config.warnings.iter().map(|warning| format!("warning: {warning}")));
    } else if document["kind"] == "Config" || has_kubeconfig_keys {
        lines.push("valid kubeconfig".to_owned());
        flatten("", &describe_kubeconfig(&kubeconfig::vet(bytes)?), &mut lines);
    } else {
        bail!("kind: must be Configuration, or Config for a kubeconfig");
    }
    Ok(lines.iter().map(|line| escape_controls(line) + "\n").collect())
}

/// The settings in force, under the keys that set them.
fn describe_config(config: &Config) -> Value {
    let Config { health, webhook, multi_kueue, resources, retention, gates, .. } = config;
    let names = |kinds: &[ExternalKind]| Vec::from_iter(kinds.iter().map(ExternalKind::to_string));
    let failover = if multi_kueue.fails_over {
        "set, so failover is on: a job on an unreachable worker may run twice"
    } else {
        "not set, so failover is off, except for Deployments and with mkhub.dev/failover: always"
    };
    json!({
        "namespace": config.namespace,
        "manageJobsWithoutQueueName": config.manage_jobs_without_queue_name,
        "managedJobsNamespaceSelector": config.managed_jobs_namespace_selector,
        "integrations": {
            "frameworks": config.frameworks,
            "externalFrameworks": names(&config.external_kinds),
            "labelKeysToCopy": config.label_keys_to_copy,
        },
        "health": {
            "healthProbeBindAddress": health.address,
            "readinessEndpointName": health.readiness_path,
            "livenessEndpointName": health.liveness_path,
        },
        "metrics": {
            "bindAddress": config.metrics.address,
            "enableClusterQueueResources": config.metrics.has_cluster_queue_resources,
            "localQueueMetrics": {
                "enable": config.metrics.local_queues.is_some(),
                "localQueueSelector": config.metrics.local_queues,
            },
        },
        "webhook": {
            "host": webhook.address.ip(),
            "port": webhook.address.port(),
            "certDir": webhook.cert_dir.to_string_lossy(),
        },
        "visibilityServer": config.visibility_address.map(|it| json!({"bindAddress": it.ip(), "bindPort": it.port()})),
        "internalCertManagement": {
            "enable": webhook.manage_certificate,
            "webhookServiceName": webhook.service_name,
            "webhookSecretName": webhook.secret_name,
        },
        "tls": {"minVersion": if webhook.tls13_only { "VersionTLS13" } else { "VersionTLS12" }},
        "leaderElection": config.leader_election.as_ref().map(|election| json!({
            "resourceName": election.lease_name,
            "resourceNamespace": election.lease_namespace,
            "leaseDuration": duration(election.lease_duration),
            "renewDeadline": duration(election.renew_deadline),
            "retryPeriod": duration(election.retry_period),
        })),
        "multiKueue": {
            "externalFrameworks": names(&multi_kueue.external_kinds),
            "origin": multi_kueue.origin,
            "gcInterval": multi_kueue.gc_interval.map(duration),
            "workerLostTimeout": format!("{} ({failover})", duration(multi_kueue.worker_lost_timeout)),
            "clusterProfile": {"accessProviders": list(&multi_kueue.access_providers, |provider| json!({
                "name": provider.name,
                "command": provider.command,
            }))},
            "dispatcherName": match multi_kueue.dispatcher {
                Dispatcher::BestFit => "best-fit".to_owned(),
                Dispatcher::AllAtOnce => "all-at-once".to_owned(),
                Dispatcher::Incremental { step } => format!("incremental, in steps of {step}"),
                Dispatcher::External => "external (another program must nominate clusters)".to_owned(),
            },
        },
        "waitForPodsReady": config.wait_for_pods_ready.as_ref().map(|wait| json!({
            "timeout": duration(wait.timeout),
            "recoveryTimeout": wait.recovery_timeout.map(duration),
            "blockAdmission": wait.block_admission,
            "requeuingStrategy": {
                "timestamp": if wait.requeue_by_creation { "Creation" } else { "Eviction" },
                "backoffLimitCount": wait.backoff_limit_count,
                "backoffBaseSeconds": wait.backoff_base.as_secs(),
                "backoffMaxSeconds": wait.backoff_max.as_secs(),
            },
        })),
        "fairSharing": config.fair_sharing.as_ref().map(|sharing| json!({
            "preemptionStrategies": list(&sharing.strategies, |strategy| json!(format!("{strategy:?}"))),
        })),
        "resources": {
            "excludeResourcePrefixes": resources.exclude_prefixes,
            "quotaCheckStrategy": if resources.ignore_undeclared { "IgnoreUndeclared" } else { "BlockUndeclared" },
            "transformations": list(&resources.transformations, |rule| json!({
                "input": rule.input,
                "strategy": if rule.replace { "Replace" } else { "Retain" },
                "multiplyBy": rule.multiply_by,
                "outputs": rule.outputs,
            })),
            "deviceClassMappings": list(&resources.device_class_mappings, |mapping| json!({
                "name": mapping.name,
                "deviceClassNames": mapping.device_class_names,
            })),
        },
        "objectRetentionPolicies": {"workloads": {
            "afterFinished": retention.after_finished.map(duration),
            "afterDeactivatedByKueue": retention.after_deactivated.map(duration),
        }},
        "featureGates": {
            "AdmissionGatedBy": gates.admission_gated_by,
            "AssignQueueLabelsForPods": gates.assign_queue_labels_for_pods,
            "LocalQueueMetrics": gates.local_queue_metrics,
            "MetricForWorkloadCreationLatency": gates.creation_latency_metric,
            "MetricsForCohorts": gates.cohort_metrics,
            "MultiKueue": gates.multi_kueue,
            "MultiKueueClusterProfile": gates.cluster_profile,
            "MultiKueueKubeConfigPathValidation": gates.kubeconfig_path_validation,
            "ElasticJobsViaWorkloadSlices": gates.elastic_jobs,
            "PartialAdmission": gates.partial_admission,
            "ReclaimablePods": gates.reclaimable_pods,
            "ShortWorkloadNames": gates.short_workload_names,
            "TopologyAwareScheduling": gates.topology,
            "WorkloadIdentifierAnnotations": gates.workload_identifier_annotations,
        },
    })
}

fn describe_kubeconfig(config: &kube::Config) -> Value {
    let auth = &config.auth_info;
    let fingerprint = |der: &Vec<u8>| {
        let digits: String = Sha256::digest(der).iter().map(|byte| format!("{byte:02x}")).collect();
        json!(format!("sha256:{digits}"))
    };
    json!({
        "server": config.cluster_url.to_string(),
        "tls-server-name": config.tls_server_name,
        "proxy-url": config.proxy_url.as_ref().map(ToString::to_string),
        "trusts": config.root_cert.as_ref().map_or(json!("the system's authorities"), |all| list(all, fingerprint)),
        "credentials": match (auth.token.is_some(), auth.client_key_data.is_some()) {
            (true, true) => "token and client certificate",
            (true, false) => "token",
            (false, true) => "client certificate",
            (false, false) => "none (requests are anonymous)",
        },
        "as": auth.impersonate,
        "as-groups": auth.impersonate_groups,
    })
}

fn list<T>(items: &[T], describe: impl Fn(&T) -> Value) -> Value {
    items.iter().map(describe).collect()
}

fn duration(time: Duration) -> String {
    let friendly = format!("{:#}", SignedDuration::try_from(time).unwrap_or(SignedDuration::MAX));
    friendly.replace(' ', "")
}

/// One `path: value` line for each setting.
fn flatten(path: &str, value: &Value, lines: &mut Vec<String>) {
    match value {
        Value::Object(members) => {
            let dot = if path.is_empty() { "" } else { "." };
            for (key, member) in members {
                flatten(&format!("{path}{dot}{key}"), member, lines);
            }
        }
        Value::Null => lines.push(format!("  {path}: none")),
        Value::String(text) => lines.push(format!("  {path}: {text}")),
        other => lines.push(format!("  {path}: {other}")),
    }
}

/// Keeps a file from sending escape sequences to the terminal.
fn escape_controls(text: &str) -> String {
    let escape =
        |c: char| if matches!(c, '"' | '\'' | '\\') { c.into() } else { c.escape_debug().to_string() };
    text.chars().map(escape).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const CONFIGURATION: &str = "apiVersion: config.kueue.x-k8s.io/v1beta2\nkind: Configuration\n";

    fn report_on(text: &str) -> Result<String, String> {
        report(text.as_bytes()).map_err(|error| format!("{error:#}"))
    }

    #[test]
    fn a_configuration_is_shown_resolved_with_its_warnings() {
        let report = report_on(&format!(
            "{CONFIGURATION}waitForPodsReady: {{timeout: 90m}}\nadmissionFairSharing: {{}}"
        ))
        .unwrap();
        for line in [
            "  waitForPodsReady.recoveryTimeout: 1h30m\n",
            "  webhook.port: 9443\n",
            "warning: admissionFair",
        ] {
            assert!(report.contains(line), "{report}");
        }
    }

    #[test]
    fn failover_is_on_only_if_the_timeout_is_set() {
        for (section, expected) in [("{}", "failover is off"), ("{workerLostTimeout: 15m}", "failover is on")]
        {
            let report = report_on(&format!("{CONFIGURATION}multiKueue: {section}")).unwrap();
            assert!(report.contains("workerLostTimeout: 15m (") && report.contains(expected), "{report}");
        }
    }

    #[test]
    fn a_kubeconfig_is_shown_without_credentials() {
        let report = report_on(
            "
current-context: a
contexts: [{name: a, context: {cluster: a, user: hunter2}}]
clusters: [{name: a, cluster: {server: 'https://worker.example'}}]
users: [{name: hunter2, user: {token: hunter2}}]",
        )
        .unwrap();
        assert!(
            report.contains("server: https://worker.example/\n") && report.contains("credentials: token\n")
        );
        assert!(!report.contains("hunter2"));
    }

    #[test]
    fn control_characters_are_escaped() {
        let report =
            report_on(&format!(r#"{CONFIGURATION}webhook: {{certDir: "/a\e[2J\n\u202e"}}"#)).unwrap();
        assert!(report.contains(r"webhook.certDir: /a\u{1b}[2J\n\u{202e}"), "{report}");
    }

    #[test]
    fn an_invalid_file_gives_the_cause() {
        assert_eq!(report_on("kind: Config").unwrap_err(), "current-context: is required");
        assert!(report_on("kind: Job").unwrap_err().starts_with("kind: must be Configuration, or Config"));
        assert!(report_on(&format!("{CONFIGURATION}clusters: []")).unwrap_err().contains("unknown key"));
    }
}
