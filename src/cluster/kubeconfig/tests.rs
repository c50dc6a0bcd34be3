use base64::prelude::{BASE64_STANDARD, Engine};
use kube::client::ConfigExt;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::{Value, json};

use super::vet;

const SECRET: &str = "hunter2";

/// Where a forbidden member goes, its name, and a value that sets it.
fn forbidden_members() -> Vec<(&'static str, &'static str, Value)> {
    vec![
        ("user", "exec", json!({"command": SECRET})),
        ("user", "exec", json!({})),
        ("user", "auth-provider", json!({"name": "oidc", "config": {"id-token": SECRET}})),
        ("user", "tokenFile", json!(SECRET)),
        ("user", "username", json!(SECRET)),
        ("user", "password", json!(SECRET)),
        ("user", "client-certificate", json!(SECRET)),
        ("user", "client-key", json!(SECRET)),
        ("cluster", "certificate-authority", json!(SECRET)),
        ("cluster", "insecure-skip-tls-verify", json!(true)),
        ("cluster", "server", json!("http://worker.example")),
        ("cluster", "server", json!(format!("https://me:{SECRET}@worker.example"))),
    ]
}

/// The first cluster and user are in use; the second are not.
fn kubeconfig() -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "main",
        "contexts": [{"name": "main", "context": {"cluster": "main", "user": SECRET}}],
        "clusters": [
            {"name": "main", "cluster": {"server": "https://worker.example:6443"}},
            {"name": "spare", "cluster": {"server": "https://spare.example"}},
        ],
        "users": [{"name": SECRET, "user": {"token": SECRET}}, {"name": "spare", "user": {}}],
    })
}

fn with(noun: &str, members: Value) -> Value {
    let mut document = kubeconfig();
    for (name, value) in members.as_object().unwrap() {
        document[format!("{noun}s")][0][noun][name] = value.clone();
    }
    document
}

fn vet_bytes(bytes: &[u8]) -> Result<kube::Config, String> {
    vet(bytes).map_err(|error| {
        let shown = format!("{error} {error:?}");
        assert!(!shown.contains(SECRET), "{shown}");
        error.to_string()
    })
}

fn vet_json(document: &Value) -> Result<kube::Config, String> {
    vet_bytes(document.to_string().as_bytes())
}

fn certificate_and_key() -> (String, String) {
    let made = rcgen::generate_simple_self_signed(["worker.example".to_owned()]).unwrap();
    (made.cert.pem(), made.signing_key.serialize_pem())
}

fn base64(text: &str) -> String {
    BASE64_STANDARD.encode(text)
}

#[test]
fn a_token_is_trimmed_and_never_printed() {
    let config = vet_json(&with("user", json!({"token": format!("{SECRET}\n")}))).unwrap();
    assert_eq!(config.cluster_url, "https://worker.example:6443/");
    assert_eq!(json!(config.auth_info), json!({"token": SECRET}));
    assert_eq!((&config.proxy_url, &config.root_cert), (&None, &None));
    assert!(!format!("{config:?}").contains(SECRET));
}

#[test]
fn certificates_reach_the_client_however_they_were_bundled() {
    let (certificate, key) = certificate_and_key();
    let members = json!({
        "client-certificate-data": base64(&format!("{key}{certificate}")),
        "client-key-data": base64(key.trim_end()),
    });
    let mut document = with("user", members);
    let mut wrapped = base64(&format!("Issuer: test\n{certificate}{certificate}").replace('\n', "\r\n"));
    wrapped.insert(76, '\n');
    document["clusters"][0]["cluster"]["certificate-authority-data"] = json!(wrapped);

    let config = vet_json(&document).unwrap();
    assert_eq!(config.root_cert.as_ref().unwrap().len(), 2);
    assert!(config.rustls_client_config().unwrap().client_auth_cert_resolver.has_certs());
    let printable = BASE64_STANDARD.decode(config.auth_info.client_certificate_data.unwrap()).unwrap();
    assert!(!String::from_utf8(printable).unwrap().contains("PRIVATE KEY"));
}

#[test]
fn the_optional_members_are_kept() {
    let members = json!({"tls-server-name": "kubernetes", "proxy-url": "socks5://proxy.example:1080"});
    let config = vet_json(&with("cluster", members)).unwrap();
    assert_eq!(config.tls_server_name.unwrap(), "kubernetes");
    assert_eq!(config.proxy_url.unwrap(), "socks5://proxy.example:1080/");

    let members = json!({"token": "t", "as": "system:admin", "as-uid": "7", "as-groups": ["a"], "as-user-extra": {"b": ["c"]}});
    assert_eq!(json!(vet_json(&with("user", members.clone())).unwrap().auth_info), members);
    assert_eq!(vet_json(&with("context", json!({"namespace": "team"}))).unwrap().default_namespace, "team");
}

#[test]
fn unset_and_unknown_members_are_harmless() {
    let members = json!({"exec": null, "username": "", "as-groups": null, "Exec": {"command": "x"}});
    let mut document = with("user", members);
    document["clusters"][0]["cluster"]["insecure-skip-tls-verify"] = json!(false);
    document["users"][1]["user"] = Value::Null;
    document["kind"] = Value::Null;
    document["preferences"] = json!({});
    assert_eq!(json!(vet_json(&document).unwrap().auth_info), json!({"token": SECRET}));
}

#[test]
fn servers_are_read_as_kubectl_reads_them() {
    for (server, expected) in [
        ("https://[2001:db8::1]:6443", "https://[2001:db8::1]:6443/"),
        ("https://192.0.2.1", "https://192.0.2.1/"),
        ("HTTPS://Worker.Example./k8s/c-1", "https://Worker.Example./k8s/c-1"),
        ("worker.example:6443", "https://worker.example:6443/"),
    ] {
        let config = vet_json(&with("cluster", json!({"server": server}))).unwrap();
        assert_eq!(config.cluster_url.to_string(), expected);
    }
}

#[test]
fn forbidden_members_are_refused_by_name_in_any_entry() {
    for (noun, member, value) in forbidden_members() {
        for index in 0..2 {
            let mut document = kubeconfig();
            document[format!("{noun}s")][index][noun][member] = value.clone();
            let error = vet_json(&document).unwrap_err();
            assert!(error.starts_with(&format!("{noun}s[{index}].{noun}.{member}: refused")), "{error}");
        }
    }
}

#[test]
fn an_alias_cannot_hide_a_forbidden_member() {
    let text = b"extra: &extra {exec: {command: x}}\nusers: [{name: a, user: {<<: *extra}}]";
    assert!(vet_bytes(text).unwrap_err().starts_with("users[0].user.exec: refused"));
}

#[test]
fn a_bad_value_is_reported_with_its_place_and_cause() {
    let ((certificate, _), (_, other_key)) = (certificate_and_key(), certificate_and_key());
    let (certificate, other_key) = (base64(&certificate), base64(&other_key));
    let not_x509 = base64("-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n");
    let pair = |key: &str| json!({"client-certificate-data": certificate, "client-key-data": key});
    for (noun, members, expected) in [
        ("cluster", json!({"server": ""}), "server: is required"),
        ("cluster", json!({"server": "https://a b"}), "server: must be a URL"),
        ("cluster", json!({"server": "ftp://a.example"}), "server: must start with https://"),
        ("cluster", json!({"server": "https://a..example"}), "server: the host must be"),
        ("cluster", json!({"server": "https://[worker]"}), "server: the host must be"),
        ("cluster", json!({"server": "https://a.example:70000"}), "server: the port must be"),
        ("cluster", json!({"server": "https://a.example?token=hunter2"}), "server: must not have a query"),
        ("cluster", json!({"server": "https://me:1/hunter2@a.example"}), "server: refused"),
        ("cluster", json!({"proxy-url": "http://me:hunter2@a.example"}), "proxy-url: refused"),
        ("cluster", json!({"proxy-url": "a.example:3128"}), "proxy-url: must start with"),
        ("cluster", json!({"tls-server-name": "a b"}), "tls-server-name: must be"),
        ("cluster", json!({"insecure-skip-tls-verify": "true"}), "expected true or false"),
        ("cluster", json!({"certificate-authority-data": "hunter2!"}), "is not valid base64"),
        ("cluster", json!({"certificate-authority-data": base64(SECRET)}), "base64 of PEM certificates"),
        ("cluster", json!({"certificate-authority-data": not_x509}), "not valid X.509"),
        ("user", json!({"token": "hunter2\nHost: a"}), "token: must be one word"),
        ("user", json!({"token": [SECRET]}), "token: expected a string, found a list"),
        ("user", json!({"as-groups": ["a"]}), "as: is required with"),
        ("user", json!({"as": "a", "as-user-extra": {SECRET: 1}}), "as-user-extra: must map"),
        ("user", pair(""), "client-key-data: is required"),
        ("user", pair(&certificate), "client-key-data: must be base64 of an unencrypted PEM"),
        ("user", pair(&other_key), "client-key-data: is not the key of"),
        ("user", json!({"client-key-data": other_key}), "client-certificate-data: is required"),
        ("context", json!({"cluster": SECRET}), "context.cluster: no entry of clusters has this name"),
        ("context", json!({"user": null}), "context.user: is required"),
    ] {
        let error = vet_json(&with(noun, members)).unwrap_err();
        assert!(error.contains(expected), "{expected}: {error}");
    }
}

#[test]
fn the_current_context_must_be_unambiguous() {
    for (pointer, value, expected) in [
        ("/current-context", "", "current-context: is required"),
        ("/current-context", SECRET, "current-context: no entry of contexts has this name"),
        ("/users/1/name", SECRET, "users[1].name: an earlier user has the same name"),
        ("/kind", "Secret", "kind: must be Config"),
    ] {
        let mut document = kubeconfig();
        *document.pointer_mut(pointer).unwrap() = json!(value);
        assert_eq!(vet_json(&document).unwrap_err(), expected);
    }
}

fn assert_harmless(outcome: Result<kube::Config, String>) {
    let Ok(config) = outcome else { return };
    assert_eq!(config.cluster_url.scheme_str(), Some("https"));
    assert!(!config.accept_invalid_certs && config.root_cert_file.is_none());
    let auth = json!(config.auth_info);
    assert!(forbidden_members().iter().all(|(_, member, _)| auth.get(member).is_none()));
}

fn any_value() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        "(https://)?.{0,3}hunter2.{0,3}".prop_map(Value::from),
    ];
    leaf.prop_recursive(2, 6, 3, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            inner.prop_map(|value| json!({SECRET: value})),
        ]
    })
}

/// A kubeconfig with arbitrary values, which hold the secret, in up to two arbitrary places.
fn damaged_kubeconfig() -> impl Strategy<Value = Value> {
    let members =
        |parent: &'static str, names: &'static str| names.split(' ').map(move |name| (parent, name));
    let places: Vec<_> = members("", "kind apiVersion current-context clusters users contexts preferences")
        .chain(members("/users/0", "name user"))
        .chain(members("/contexts/0/context", "cluster user namespace"))
        .chain(members("/clusters/0/cluster", "server proxy-url tls-server-name certificate-authority-data"))
        .chain(members("/users/0/user", "token as as-groups as-user-extra client-key-data extensions"))
        .collect();
    prop::collection::vec((select(places), any_value()), 0..3).prop_map(|changes| {
        let mut document = kubeconfig();
        for ((parent, name), value) in changes {
            if let Some(Value::Object(parent)) = document.pointer_mut(parent) {
                parent.insert(name.to_owned(), value);
            }
        }
        document
    })
}

// `vet_bytes` asserts, in each of these, that no error holds the secret.
proptest! {
    #[test]
    fn arbitrary_bytes_are_refused(bytes in prop::collection::vec(any::<u8>(), 0..200)) {
        prop_assert!(vet_bytes(&bytes).is_err());
    }

    #[test]
    fn arbitrary_yaml_is_refused(text in r#"(hunter2|users|!!int |<<|: |- |\n| |[\[\]{},&*!|>%@"'?#\\\t]){0,24}"#) {
        prop_assert!(vet_bytes(text.as_bytes()).is_err());
    }

    #[test]
    fn damaged_text_is_refused_or_harmless(
        (noun, member, value) in select(forbidden_members()),
        edits in prop::collection::vec((any::<Index>(), 0..4usize, "[ -~\n]{0,2}"), 1..4),
    ) {
        let mut text = serde_saphyr::to_string(&with(noun, json!({member: value}))).unwrap();
        for (at, length, replacement) in edits {
            let start = at.index(text.len());
            text.replace_range(start..text.len().min(start + length), &replacement);
        }
        assert_harmless(vet_bytes(text.as_bytes()));
    }

    #[test]
    fn damaged_structure_is_refused_or_harmless(document in damaged_kubeconfig()) {
        assert_harmless(vet_json(&document));
    }

    #[test]
    fn a_forbidden_member_is_never_accepted(
        mut document in damaged_kubeconfig(),
        (noun, member, value) in select(forbidden_members()),
        at in any::<Index>(),
    ) {
        let mut entry = json!({"name": "added", noun: {"server": "https://added.example"}});
        entry[noun][member] = value;
        let list = &mut document[format!("{noun}s")];
        let mut entries = list.as_array().cloned().unwrap_or_default();
        entries.insert(at.index(entries.len() + 1), entry);
        *list = entries.into();
        prop_assert!(vet_json(&document).is_err());
    }
}
