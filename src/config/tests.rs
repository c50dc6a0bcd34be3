use std::time::Duration;

use serde_json::json;

use super::*;

const FRAMEWORKS: &[&str] = &["batch/job", "pod"];

pub(super) fn parse(body: &str) -> Result<Config, String> {
    let text = format!("apiVersion: {API_VERSION}\nkind: Configuration\n{body}");
    Config::parse(text.as_bytes(), FRAMEWORKS).map_err(|error| error.to_string())
}

#[test]
fn an_empty_file_gives_the_defaults() {
    let nulls: String = TOP_LEVEL_KEYS[2..].iter().map(|key| format!("{key}:\n")).collect();
    for body in ["", &nulls] {
        let config = parse(body).unwrap();
        assert_eq!(format!("{config:?}"), format!("{:?}", Config::default()));
    }
}

#[test]
fn the_servers_are_placed_as_asked() {
    let config = parse(
        "
health: {healthProbeBindAddress: '[::1]:81', readinessEndpointName: ready, livenessEndpointName: /alive}
webhook: {host: localhost, port: 444, certDir: /certs}
internalCertManagement: {enable: false, webhookServiceName: hook, webhookSecretName: hook.cert}
tls: {minVersion: VersionTLS13, cipherSuites: []}",
    )
    .unwrap();
    let health = Health {
        address: "[::1]:81".parse().ok(),
        readiness_path: "/ready".into(),
        liveness_path: "/alive".into(),
    };
    let webhook = Webhook {
        address: "127.0.0.1:444".parse().unwrap(),
        cert_dir: "/certs".into(),
        manage_certificate: false,
        service_name: "hook".into(),
        secret_name: "hook.cert".into(),
        tls13_only: true,
    };
    assert_eq!((config.health, config.webhook), (health, webhook));
    let unquoted = parse("health:\n  healthProbeBindAddress: :82").unwrap();
    assert_eq!(unquoted.health.address, "0.0.0.0:82".parse().ok());
}

#[test]
fn the_queueing_policies_are_read() {
    let config = parse(
        "
manageJobsWithoutQueueName: true
managedJobsNamespaceSelector: {matchLabels: {team: ''}}
integrations: {labelKeysToCopy: [example.com/team]}
waitForPodsReady:
  timeout: 1h30m
  recoveryTimeout: 10ms
  blockAdmission: true
  requeuingStrategy: {timestamp: Creation, backoffLimitCount: 0, backoffBaseSeconds: 2, backoffMaxSeconds: 9.0}
fairSharing: {preemptionStrategies: [LessThanInitialShare]}
objectRetentionPolicies: {workloads: {afterFinished: 0s, afterDeactivatedByKueue: 1m}}",
    )
    .unwrap();
    let wait = WaitForPodsReady {
        timeout: Duration::from_mins(90),
        recovery_timeout: Some(Duration::from_millis(10)),
        block_admission: true,
        requeue_by_creation: true,
        backoff_limit_count: Some(0),
        backoff_base: Duration::from_secs(2),
        backoff_max: Duration::from_secs(9),
    };
    assert_eq!(config.wait_for_pods_ready, Some(wait));
    assert!(config.manage_jobs_without_queue_name);
    assert_eq!(json!(config.managed_jobs_namespace_selector), json!({"matchLabels": {"team": ""}}));
    assert_eq!(config.label_keys_to_copy, ["example.com/team"]);
    assert_eq!(config.fair_sharing.unwrap().strategies, [PreemptionStrategy::LessThanInitialShare]);
    assert_eq!(config.retention.after_finished, Some(Duration::ZERO));
    assert_eq!(config.retention.after_deactivated, Some(Duration::from_mins(1)));
}

#[test]
fn resource_rules_are_read() {
    let config = parse(
        "
resources:
  quotaCheckStrategy: IgnoreUndeclared
  transformations: [{input: a.io/slice, strategy: Replace, multiplyBy: cpu, outputs: {memory: 1Ki, cpu: 0.5}}]
  deviceClassMappings: [{name: gpu, deviceClassNames: [a.io, b.io]}]",
    );
    let expected = Resources {
        exclude_prefixes: Vec::new(),
        ignore_undeclared: true,
        transformations: vec![Transformation {
            input: "a.io/slice".into(),
            replace: true,
            multiply_by: Some("cpu".into()),
            outputs: serde_json::from_value(json!({"memory": "1Ki", "cpu": "500m"})).unwrap(),
        }],
        device_class_mappings: vec![DeviceClassMapping {
            name: "gpu".into(),
            device_class_names: vec!["a.io".into(), "b.io".into()],
        }],
    };
    assert_eq!(config.unwrap().resources, expected);
}

#[test]
fn zero_means_off_or_default_as_in_kueue() {
    let config = parse(
        "
health: {healthProbeBindAddress: '0'}
multiKueue: {gcInterval: 0s, workerLostTimeout: 0s}
leaderElection: {leaseDuration: 0s}
waitForPodsReady: {timeout: 0s, recoveryTimeout: 0s}",
    )
    .unwrap();
    assert_eq!(config.health.address, None);
    assert_eq!(
        (config.multi_kueue.gc_interval, config.multi_kueue.worker_lost_timeout),
        (None, Duration::ZERO)
    );
    assert_eq!(config.leader_election.unwrap().lease_duration, Duration::from_secs(15));
    let wait = config.wait_for_pods_ready.unwrap();
    assert_eq!((wait.timeout, wait.recovery_timeout), (Duration::from_mins(30), None));

    let wait = parse("waitForPodsReady: {timeout: 5s}").unwrap().wait_for_pods_ready.unwrap();
    assert_eq!(wait.recovery_timeout, Some(Duration::from_secs(5)));
}

#[test]
fn the_namespace_decides_the_selector_and_the_pod_decides_the_lease() {
    let resolve = |namespace: Option<&str>, pod_namespace| {
        let document = json!({"apiVersion": API_VERSION, "kind": "Configuration", "namespace": namespace});
        let config = Config::resolve(&document, FRAMEWORKS, pod_namespace).unwrap();
        let excluded = &config.managed_jobs_namespace_selector.match_expressions[0].values;
        assert_eq!(excluded, &["kube-system", config.namespace.as_str()]);
        [config.namespace, config.leader_election.unwrap().lease_namespace]
    };
    assert_eq!(resolve(None, Some("pod")), ["pod", "pod"]);
    assert_eq!(resolve(Some("named"), Some("pod")), ["named", "pod"]);
    assert_eq!(resolve(Some("named"), None), ["named", "named"]);
    assert_eq!(parse("leaderElection: {leaderElect: false}").unwrap().leader_election, None);
}

#[test]
fn the_dispatcher_is_chosen_by_name() {
    let incremental = "kueue.x-k8s.io/multikueue-dispatcher-incremental";
    for (name, expected) in [
        ("kueue.x-k8s.io/multikueue-dispatcher-all-at-once", Dispatcher::AllAtOnce),
        (incremental, Dispatcher::Incremental { step: 3 }),
        (
            &format!("{incremental}, incrementalDispatcherConfig: {{stepSize: 1}}"),
            Dispatcher::Incremental { step: 1 },
        ),
        ("mkhub.dev/best-fit", Dispatcher::BestFit),
        ("example.com/mine", Dispatcher::External),
    ] {
        let config = parse(&format!("multiKueue: {{dispatcherName: {name}}}")).unwrap();
        assert_eq!(config.multi_kueue.dispatcher, expected);
    }
}

#[test]
fn what_is_not_implemented_gets_one_warning_by_name() {
    let config = parse(
        "
integrations: {frameworks: [pod, batch/job], externalFrameworks: [Foo.v1.example.com]}
admissionFairSharing: {usageHalfLifeTime: 168h, resourceWeights: {cpu: 0}}
visibilityServer: {bindPort: 8082}
metrics: {customLabels: [{name: team}]}
multiKueue:
  externalFrameworks: [{name: Bar.v1.example.com}]",
    )
    .unwrap();
    assert_eq!(config.frameworks, ["pod", "batch/job"]);
    assert_eq!(config.external_kinds[0].to_string(), "Foo.v1.example.com");
    assert_eq!(config.multi_kueue.external_kinds[0].api_version(), "example.com/v1");
    let names = ["admissionFair", "customLabels"];
    assert_eq!(config.warnings.len(), names.len());
    for (warning, name) in config.warnings.iter().zip(names) {
        assert!(warning.contains(name), "{warning}");
    }
}

#[test]
fn go_tuning_is_accepted_in_silence() {
    let config = parse(
        "
pprofBindAddress: :8083
clientConnection: {qps: 2.5, burst: 10}
controller: {groupKindConcurrency: {Job.batch: 5}, cacheSyncTimeout: 120000000000}",
    );
    assert_eq!(format!("{:?}", config.unwrap()), format!("{:?}", Config::default()));
}

#[test]
fn a_mistake_is_reported_with_its_path_and_cause() {
    for (body, expected) in [
        ("multikueue: {}", "multikueue: unknown key"),
        ("\"a\\e[2J\": 1", "a\\u{1b}[2J: unknown key"),
        ("multiKueue: {orign: }", "multiKueue.orign: unknown key; expected origin,"),
        ("multiKueue: []", "multiKueue: expected a mapping, found a list"),
        ("multiKueue: {origin: a b}", "multiKueue.origin: must be a label value"),
        ("multiKueue: {gcInterval: 60}", "multiKueue.gcInterval: expected a duration with a unit"),
        ("multiKueue: {workerLostTimeout: -1s}", "multiKueue.workerLostTimeout: must not be negative"),
        ("multiKueue: {dispatcherName: mkhub.dev/bestfit}", "is not a dispatcher"),
        ("multiKueue: {incrementalDispatcherConfig: {}}", "Config: needs dispatcherName"),
        ("multiKueue: {incrementalDispatcherConfig: {stepSize: 0}}", "stepSize: must be between 1 and"),
        ("multiKueue: {externalFrameworks: [{name: Foo}]}", "[0].name: must have the form"),
        ("namespace: Big", "namespace: must be a DNS label"),
        ("webhook: {port: 70000}", "webhook.port: must be between 1 and 65535"),
        ("webhook: {port: 1.5}", "webhook.port: expected a whole number"),
        ("health: {healthProbeBindAddress: '8081'}", "healthProbeBindAddress: must be :PORT"),
        ("tls: {minVersion: VersionTLS11}", "tls.minVersion: must be VersionTLS12 or VersionTLS13"),
        ("tls: {cipherSuites: [TLS_AES_128_GCM_SHA256]}", "tls.cipherSuites: refused"),
        ("tls: {curvePreferences: [29]}", "tls.curvePreferences: refused"),
        ("leaderElection: {leaseDuration: 10s}", "leaseDuration: must be longer than renewDeadline"),
        ("leaderElection: {retryPeriod: 9s}", "renewDeadline: must be longer than 1.2 times"),
        ("leaderElection: {resourceLock: configmaps}", "resourceLock: must be leases"),
        (
            "integrations: {frameworks: [batch/jobs]}",
            r#"integrations.frameworks[0]: unknown job kind "batch/jobs"; expected batch/job, pod"#,
        ),
        (
            "integrations: {frameworks: [sparkoperator.k8s.io/sparkapplication]}",
            "integrations.frameworks[0]: mkhub does not implement sparkoperator",
        ),
        (
            "multiKueue: {externalFrameworks: [{name: A.v1.b.io}, {name: A.v2.b.io}]}",
            "[1].name: A.b.io is listed twice",
        ),
        ("integrations: {frameworks: [pod, pod]}", "integrations.frameworks[1]: pod is listed twice"),
        ("managedJobsNamespaceSelector: {}", "must not match the namespace kube-system"),
        ("managedJobsNamespaceSelector: {matchLabel: {a: b}}", "matchLabel: unknown key"),
        ("managedJobsNamespaceSelector: {matchExpressions: [{key: a, operator: In}]}", "at least one value"),
        ("fairSharing: {}", "fairSharing.preemptionStrategies: must list"),
        ("featureGates: {Turbo: true}", "featureGates.Turbo: unknown feature gate"),
        ("featureGates: {MultiKueue: 'false'}", "expected true or false, found a string"),
        ("resources: {quotaCheckStrategy: IgnoreUndeclared, excludeResourcePrefixes: [a]}", "be combined"),
        ("resources: {transformations: [{input: a}, {input: a}]}", "[1].input: a is listed twice"),
        ("resources: {transformations: [{input: a, outputs: {b: 5GB}}]}", "outputs.b: must be a quantity"),
        ("resources: {deviceClassMappings: [{name: a}]}", "deviceClassNames: must have 1 to 8"),
        ("resources: {deviceClassMappings: [{sources: [{counter: {}}]}]}", "[0].sources: refused"),
        ("clientConnection: {qps: fast}", "clientConnection.qps: expected a number"),
    ] {
        let error = parse(body).unwrap_err();
        assert!(error.contains(expected), "{body}: {error}");
    }
}

#[test]
fn another_kind_or_version_is_refused() {
    let refusal = |text: &str| Config::parse(text.as_bytes(), FRAMEWORKS).unwrap_err().to_string();
    assert_eq!(refusal("kind: Config\nusers: []"), "kind: must be Configuration");
    assert_eq!(refusal("just text"), "the document: expected a mapping, found a string");
    assert_eq!(
        refusal("kind: Configuration\napiVersion: config.kueue.x-k8s.io/v1beta1"),
        "apiVersion: must be config.kueue.x-k8s.io/v1beta2"
    );
}
