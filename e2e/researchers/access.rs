//! The hub lends its credentials to nobody.

use base64::prelude::{BASE64_STANDARD, Engine};
use futures::{StreamExt, TryStreamExt, stream};
use multikueue_hub::sandbox::{self, LogRequest};

use super::trouble::warn;
use super::{FLEET, await_refusal, fleet_path, get, run};
use crate::harness::prelude::*;
use crate::seeing::kubelet::Kubelet;
use crate::seeing::shell::Shell;

tests![
    the_caller_needs_the_same_right_in_that_namespace_of_the_manager,
    only_pods_that_the_copy_owns_are_served,
    a_whole_page_of_other_pods_hides_none_of_the_copys,
    identity_headers_are_believed_only_from_the_api_server,
    streams_are_limited_and_a_slow_reader_holds_up_nobody,
    without_the_further_rights_dispatch_works_and_the_commands_say_what_is_missing,
];

async fn the_caller_needs_the_same_right_in_that_namespace_of_the_manager(t: &Case<'_>) -> Result<()> {
    t.queues(Queue::federated(4), 4, 0).await?;
    let _kubelet = Kubelet::start(t, t.a, "private").await?;
    let pod = run(t, "train", json!({})).await?;
    let (path, log) = (fleet_path(t, "train").await?, format!("log?pod={}", text(&pod, "/metadata/name")));
    Shell::of_batch_user(t).await?.says("logs train", &["main: private"]).await?;

    let workloads = json!({"apiGroups": ["kueue.x-k8s.io"], "resources": ["workloads"], "verbs": ["list"]});
    let fleet = json!({"apiGroups": ["fleet.mkhub.dev"], "resources": ["*"], "verbs": ["get"]});
    let core = |resources| json!({"apiGroups": [""], "resources": resources, "verbs": ["get", "list"]});
    let lister = Shell::with_rules(t, "lister", json!([workloads, fleet, core(["pods"])])).await?;
    let printed =
        lister.says("logs train", &["User \"lister\" cannot get resource \"pods/log\"", "exit 1"]).await?;
    assert!(!printed.contains("private"), "{printed}");
    Shell::with_rules(t, "bare", json!([fleet])).await?;
    for (subresource, right) in
        [("pods", "list resource \"pods\""), ("events", "list resource \"events\""), (&log, "pods/log")]
    {
        await_refusal(&t.manager.api.impersonating("bare"), &format!("{path}/{subresource}"), right).await?;
    }

    // Everything in another namespace, and here the fleet API alone.
    let other = t.own("other");
    t.manager.open_namespace(&other).await?;
    let binding = json!({"roleRef": {"kind": "ClusterRole", "name": "cluster-admin"},
        "subjects": [{"kind": "User", "name": "bare"}, {"kind": "User", "name": "neighbour"}]});
    t.manager.api.create(&objects::object("RoleBinding", &other, "all", binding)).await?;
    for user in ["neighbour", "bare"] {
        let api = t.manager.api.impersonating(user);
        await_refusal(&api, &format!("{}/{log}", path.replace(&t.namespace, &other)), "not found").await?;
        await_refusal(&api, &format!("{path}/{log}"), &format!("in the namespace \"{}\"", t.namespace))
            .await?;
    }
    Ok(())
}

async fn only_pods_that_the_copy_owns_are_served(t: &Case<'_>) -> Result<()> {
    t.queues(Queue::federated(4), 4, 0).await?;
    let _kubelet = Kubelet::start(t, t.a, "hello").await?;
    let secret = json!([{"name": "main", "image": objects::JOB_IMAGE, "env": [{"name": "KEY", "value": "in the spec"}]}]);
    let own = run(t, "train", json!({"template": {"spec": {"containers": secret}}})).await?;
    let (path, copy) = (fleet_path(t, "train").await?, t.job(t.a, "train").await?);

    // The worker's own objects, with all the labels and annotations that the copy's pod has.
    let owned_by = |kind: &str, owner: &Value, uid: &Value| {
        let api_version = if kind == "Job" { "batch/v1" } else { "v1" };
        json!([{"apiVersion": api_version, "kind": kind, "name": owner["metadata"]["name"], "uid": uid}])
    };
    let mut labels = own["metadata"]["labels"].clone();
    labels.as_object_mut().context("it has no labels")?.retain(|name, _| !name.ends_with("controller-uid"));
    let create = async |name: &str, owners: Value| {
        let metadata = json!({"labels": labels, "annotations": own["metadata"]["annotations"], "ownerReferences": owners,
            "finalizers": ["example.com/outlast-the-garbage-collector"]});
        let spec =
            json!({"nodeName": t.namespace, "containers": [{"name": "main", "image": objects::JOB_IMAGE}]});
        let pod = objects::object("Pod", &t.namespace, name, json!({"metadata": metadata, "spec": spec}));
        let pod = t.a.api.create(&pod).await?;
        warn(t, "Pod", &pod, "Seen", name).await.map(|()| pod)
    };
    let ownerless = create("train-ownerless", Value::Null).await?;
    let strangers = [
        create("train-stale", owned_by("Job", &copy, &json!("11111111-1111-1111-1111-111111111111"))).await?,
        create("train-adopted", owned_by("Pod", &ownerless, &ownerless["metadata"]["uid"])).await?,
        ownerless,
    ];
    let grandchild = create("train-grandchild", owned_by("Pod", &own, &own["metadata"]["uid"])).await?;

    let pods = get(&t.manager.api, &format!("{path}/pods")).await?;
    let mut expected = [&own, &grandchild].map(|pod| text(pod, "/metadata/name"));
    expected.sort();
    assert_eq!(
        Vec::from_iter(items(&pods, "/items").iter().map(|pod| text(pod, "/metadata/name"))),
        expected
    );
    assert!(pods["cluster"] == "worker1" && !pods.to_string().contains("in the spec"), "{pods}");
    let after_first = get(&t.manager.api, &format!("{path}/pods?continue={}", expected[0])).await?;
    assert_eq!(items(&after_first, "/items").len(), 1);
    let events = get(&t.manager.api, &format!("{path}/events")).await?;
    let seen = items(&events, "/items").iter().filter(|event| event["reason"] == "Seen");
    assert_eq!(Vec::from_iter(seen.map(|event| text(event, "/message"))), ["train-grandchild"]);
    for pod in &strangers {
        let name = text(pod, "/metadata/name");
        await_refusal(&t.manager.api, &format!("{path}/log?pod={name}"), &format!("pod {name:?} not found"))
            .await?;
    }
    for pod in strangers.iter().chain([&grandchild]) {
        t.a.api.patch("Pod", pod, &json!({"metadata": {"finalizers": null}})).await?;
    }
    t.a.api.delete_all("Pod", &t.namespace).await
}

async fn a_whole_page_of_other_pods_hides_none_of_the_copys(t: &Case<'_>) -> Result<()> {
    t.sandbox.require_local("has room for a thousand pods")?;
    t.queues(Queue::federated(1), 1, 0).await?;
    let own = run(t, "train", json!({})).await?;
    let mut labels = own["metadata"]["labels"].clone();
    labels.as_object_mut().context("it has no labels")?.retain(|name, _| !name.ends_with("controller-uid"));
    let containers = json!([{"name": "main", "image": objects::JOB_IMAGE}]);
    let fields = json!({"metadata": {"labels": labels, "annotations": own["metadata"]["annotations"]},
        "spec": {"schedulingGates": [{"name": "example.com/never"}], "containers": containers}});
    let create = async |number| {
        t.a.api
            .create(&objects::object("Pod", &t.namespace, &format!("other-{number}"), fields.clone()))
            .await
    };
    stream::iter(0..1000).map(&create).buffered(8).map_ok(drop).try_collect::<()>().await?;
    let pods = get(&t.manager.api, &format!("{}/pods", fleet_path(t, "train").await?)).await?;
    let names = Vec::from_iter(items(&pods, "/items").iter().map(|pod| text(pod, "/metadata/name")));
    assert!(names == [text(&own, "/metadata/name")] && !pods.to_string().contains("other-"), "{pods}");
    t.a.api.delete_all("Pod", &t.namespace).await
}

async fn identity_headers_are_believed_only_from_the_api_server(t: &Case<'_>) -> Result<()> {
    t.queues(Queue::federated(4), 4, 0).await?;
    let (port, visibility_port) = (t.manager.hubs.webhook_port()?, sandbox::free_port()?);
    t.reconfigure_manager(
        json!({"visibilityServer": {"bindAddress": "127.0.0.1", "bindPort": visibility_port}}),
    )
    .await?;
    run(t, "train", json!({})).await?;
    let pods = fleet_path(t, "train").await? + "/pods";
    let (token, other) = (
        t.manager.add_batch_user(&t.namespace, "reader").await?,
        t.manager.add_batch_user("default", &t.own("other")).await?,
    );

    // It has the name of the API server's own certificate.
    let (mut parameters, key) = (rcgen::CertificateParams::default(), rcgen::KeyPair::generate()?);
    parameters.distinguished_name.push(rcgen::DnType::CommonName, "mkhub sandbox");
    let lookalike =
        [parameters.self_signed(&key)?.pem(), key.serialize_pem()].map(|pem| BASE64_STANDARD.encode(pem));
    let code = async |port, identity: Option<&[String; 2]>, token: Option<&str>| {
        let mut config = kube::Config::new(format!("https://127.0.0.1:{port}").parse()?);
        (config.accept_invalid_certs, config.auth_info.token) = (true, token.map(Into::into));
        config.auth_info.client_certificate_data = identity.map(|[certificate, _]| certificate.clone());
        config.auth_info.client_key_data = identity.map(|[_, key]| key.as_str().into());
        let request = http::Request::get(&pods)
            .header("x-remote-user", "admin")
            .header("x-remote-group", "system:masters");
        let reply = kube::Client::try_from(config)?.send(request.body(kube::client::Body::empty())?).await?;
        anyhow::Ok(reply.status().as_u16())
    };
    for port in [port, visibility_port] {
        assert_eq!(code(port, None, None).await?, 401);
        assert_eq!(code(port, Some(&lookalike), None).await?, 401);
        assert_eq!(code(port, None, Some("made-up")).await?, 401);
        assert_eq!(code(port, Some(&lookalike), Some(&other)).await?, 403);
        assert_eq!(code(port, None, Some(&token)).await?, 200);
    }
    Ok(())
}

async fn streams_are_limited_and_a_slow_reader_holds_up_nobody(t: &Case<'_>) -> Result<()> {
    t.manager.hubs.kill_all();
    t.manager
        .hubs
        .start_with(
            &json!({}),
            &["--keep-finished-copies=0s", "--max-log-streams=3", "--max-log-streams-per-user=2"],
        )
        .await?;
    let (admin, user) = (Shell::of_admin(t)?, Shell::of_batch_user(t).await?);
    t.queues(Queue::federated(4), 4, 0).await?;
    // A log that is followed has no end, and comes as fast as it is taken.
    let logs = |request: LogRequest| match request.follows() {
        true => stream::repeat(format!("{}\n", "chatter ".repeat(1000))).boxed(),
        false => stream::iter([format!("{:?}\n", request.options)]).boxed(),
    };
    let _kubelet = sandbox::Kubelet::start(t.a, &t.namespace, logs).await?;
    run(t, "train", json!({})).await?;
    let options = [r#""previous": "true""#, r#""sinceSeconds": "90""#, r#""tailLines": "5""#];
    user.says("logs train -c main --previous --since 90s --tail 5", &options).await?;

    // Nobody reads on after the first line.
    let stall = async |shell: &Shell| {
        let mut reader = shell.start("logs train -f")?;
        reader.await_line("chatter").await.map(|()| reader)
    };
    let (first, _second) = (stall(&user).await?, stall(&user).await?);
    user.says("logs train", &["429: too many log streams: a user may have 2 at once", "exit 1"]).await?;
    let _third = stall(&admin).await?;
    admin.says("logs train", &["429: too many log streams: the hub serves 3 at once", "exit 1"]).await?;
    user.says("pods train", &["Running"]).await?;
    t.let_hubs_act().await?;
    t.submit("beside", 1).await?;
    t.complete("beside", t.a).await?;

    drop(first);
    user.says("logs train --tail 1", &["tailLines"]).await.map(drop)
}

async fn without_the_further_rights_dispatch_works_and_the_commands_say_what_is_missing(
    t: &Case<'_>,
) -> Result<()> {
    let (admin, user) = (Shell::of_admin(t)?, Shell::of_batch_user(t).await?);
    let role = t.a.api.get("ClusterRole", "", "mkhub-hub-dispatch").await?;
    let is_for_showing =
        |rule: &&Value| items(rule, "/resources").iter().any(|name| name == "pods/log" || name == "events");
    let fewer = Value::from_iter(items(&role, "/rules").iter().filter(|rule| !is_for_showing(rule)).cloned());
    t.a.api.patch("ClusterRole", &role, &json!({"rules": fewer})).await?;
    let test = async {
        t.queues(Queue::federated(4), 4, 0).await?;
        run(t, "train", json!({})).await?;
        eventually("the fleet API answers", async || get(&t.manager.api, FLEET).await).await?;
        let lack =
            "the hub lacks a permission on worker1, which an administrator grants by repeating `mkhub join`";
        user.says("logs train", &[lack, "pods/log", "exit 1"]).await?;
        user.says("pods train --events", &[lack, "events", "exit 1"]).await?;
        user.says("pods train", &["Running"]).await?;
        admin.says("doctor", &["as the hub may not get pods/log, list events in namespace"]).await?;
        t.complete("train", t.a).await
    };
    let outcome = test.await;
    t.a.api.patch("ClusterRole", &role, &json!({"rules": role["rules"]})).await?;
    outcome
}
