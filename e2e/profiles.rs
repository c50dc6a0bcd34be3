//! ClusterProfiles as a source of credentials.

use objects::SYSTEM_NAMESPACE;

use crate::harness::prelude::*;
use crate::seeing::shell::Shell;

tests![a_profile_gets_credentials_only_from_a_configured_program];

const CLUSTER: &str = "MultiKueueCluster";
const CRD: &str = "clusterprofiles.multicluster.x-k8s.io";
const PROTOCOL: &str = "client.authentication.k8s.io/v1";

async fn a_profile_gets_credentials_only_from_a_configured_program(t: &Case<'_>) -> Result<()> {
    t.sandbox.require_local("shares its files with the hub")?;
    let (api, kubeconfig) = (&t.manager.api, serde_json::from_str::<Value>(&t.b.hub_kubeconfig()?)?);
    let inactive = async |reason| t.await_active(CLUSTER, "worker2", false, reason).await;
    api.apply(&profile_crd()).await?;
    api.await_true("CustomResourceDefinition", "", CRD, "Established").await?;
    let source = json!({"clusterSource": {"clusterProfileRef": {"name": t.namespace}}});
    api.apply(&objects::object(CLUSTER, "", "worker2", json!({"spec": source}))).await?;
    inactive("MultiKueueClusterProfileFeatureDisabled").await?;

    let grant = |seconds| {
        let expiry = jiff::Timestamp::now() + jiff::SignedDuration::from_secs(seconds);
        let status = json!({"token": kubeconfig["users"][0]["user"]["token"], "expirationTimestamp": expiry});
        let credential = json!({"apiVersion": PROTOCOL, "kind": "ExecCredential", "status": status});
        t.sandbox.write_file(&t.own("credential"), &credential.to_string())
    };
    let (credential, input) = (grant(3600)?, t.sandbox.write_file(&t.own("input"), "")?);
    let exec = json!({"apiVersion": PROTOCOL, "interactiveMode": "Never", "provideClusterInfo": true,
        "command": "/bin/sh", "args": ["-c", r#"echo "$KUBERNETES_EXEC_INFO" > "$INPUT"; /bin/cat "$0""#, credential],
        "env": [{"name": "INPUT", "value": input}]});
    t.reconfigure_manager(json!({
        "featureGates": {"MultiKueueClusterProfile": true},
        "multiKueue": {"clusterProfile": {"accessProviders": [{"name": "files", "execConfig": exec}]}},
    }))
    .await?;
    assert!(inactive("BadClusterProfile").await?.contains("not found"));

    let offer = async |provider: &str, changes: Value| {
        let cluster = merged(kubeconfig["clusters"][0]["cluster"].clone(), &changes);
        let status = json!({"status": {"accessProviders": [{"name": provider, "cluster": cluster}]}});
        api.apply(&objects::object("ClusterProfile", SYSTEM_NAMESPACE, &t.namespace, status)).await
    };
    offer("files", json!({"certificate-authority": credential})).await?;
    assert!(inactive("BadRestConfig").await?.contains("it reads a file"));
    offer("/bin/sh", json!({})).await?;
    assert!(inactive("BadClusterProfile").await?.contains("none of the configured"));

    let extensions = json!([
        {"name": "client.authentication.k8s.io/exec", "extension": {"clusterName": "b"}},
        {"name": "clusterprofiles.multicluster.x-k8s.io/exec/additional-envs", "extension": {"INPUT": "/dev/null"}},
    ]);
    offer("files", json!({"extensions": extensions})).await?;
    t.await_active(CLUSTER, "worker2", true, "Active").await?;
    let input: Value = serde_json::from_slice(&std::fs::read(&input)?)?;
    assert_eq!(input["spec"]["cluster"]["config"], json!({"clusterName": "b"}));
    t.queues(Queue::federated(4), 0, 4).await?;
    t.submit("train", 1).await?;
    t.await_running("train", t.b).await?;
    Shell::of_batch_user(t).await?.says("pods train", &["worker2", "Running"]).await?;

    // The worker would accept this token for ever, so it is the hub that honours the expiry.
    grant(4)?;
    offer("files", json!({})).await?;
    t.await_unreachable("worker2", "have expired").await?;
    grant(3600)?;
    t.await_active(CLUSTER, "worker2", true, "Active").await?;
    t.complete("train", t.b).await?;
    assert_eq!(t.runs("train"), ["worker2"]);
    t.await_no_copies().await
}

fn profile_crd() -> Value {
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let fields = json!({
        "spec": {
            "group": "multicluster.x-k8s.io",
            "scope": "Namespaced",
            "names": {"kind": "ClusterProfile", "plural": "clusterprofiles"},
            "versions": [{"name": "v1alpha1", "served": true, "storage": true, "schema": schema}],
        },
    });
    objects::object("CustomResourceDefinition", "", CRD, fields)
}
