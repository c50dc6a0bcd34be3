//! Reading the user's Jobs, so that a mistake shows before any cluster starts.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use k8s_openapi::api::batch::v1::Job;
use serde_json::{Value, json};

use super::output::escaped_error;
use super::{DEFAULT_NAMESPACE, DEFAULT_QUEUE, quota};
use crate::api::names::{is_dns_label, is_dns_subdomain};
use crate::config::yaml;
use crate::sandbox::objects::{PRIORITY_LABEL, QUEUE_LABEL, SYSTEM_NAMESPACE, items, merged, text};

/// Every Job in the files, each with a namespace and a queue.
pub fn read_all(paths: &[PathBuf]) -> Result<Vec<Value>> {
    let (mut jobs, mut names) = (Vec::new(), HashSet::new());
    for path in paths {
        jobs.extend(read(path).with_context(|| path.display().to_string()).map_err(escaped_error)?);
    }
    for job in &jobs {
        let (namespace, name) = (text(job, "/metadata/namespace"), text(job, "/metadata/name"));
        ensure!(name.is_empty() || names.insert((namespace, name)), "Job {namespace}/{name} is given twice");
    }
    Ok(jobs)
}

fn read(path: &Path) -> Result<Vec<Value>> {
    parse(&yaml::read_file(path)?)
}

fn parse(bytes: &[u8]) -> Result<Vec<Value>> {
    let documents = yaml::parse_documents(bytes)?;
    let objects = documents.iter().flat_map(|document| match text(document, "/kind") {
        "List" => items(document, "/items"),
        _ => std::slice::from_ref(document),
    });
    let jobs = objects.zip(1..).map(|(object, position)| {
        prepare(object).with_context(|| match name_or_prefix(object) {
            "" => format!("object {position}"),
            name => format!("object {position} ({name})"),
        })
    });
    let jobs: Vec<_> = jobs.collect::<Result<_>>()?;
    ensure!(!jobs.is_empty(), "it holds no Job");
    Ok(jobs)
}

fn prepare(object: &Value) -> Result<Value> {
    match (text(object, "/apiVersion"), text(object, "/kind")) {
        ("batch/v1", "Job") => {}
        (_, "") => bail!("it has no kind; the demo runs batch/v1 Jobs"),
        (version, "Job") => bail!("its apiVersion is {version:?}; the demo runs batch/v1 Jobs"),
        (_, kind) => {
            bail!("its kind is {kind}; the demo runs only batch/v1 Jobs, and makes their queues itself")
        }
    }
    serde_path_to_error::deserialize::<_, Job>(object)?;
    let job = with_defaults(object);
    check_names(&job)?;
    let pod = &job["spec"]["template"]["spec"];
    ensure!(!items(pod, "/containers").is_empty(), "spec.template.spec.containers is empty");
    ensure!(
        matches!(text(pod, "/restartPolicy"), "Never" | "OnFailure"),
        "spec.template.spec.restartPolicy must be Never or OnFailure"
    );
    quota::demand(&job)?;
    Ok(job)
}

fn with_defaults(job: &Value) -> Value {
    let or =
        |given: &Value, default| given.as_str().filter(|name| !name.is_empty()).unwrap_or(default).to_owned();
    let metadata = json!({
        "namespace": or(&job["metadata"]["namespace"], DEFAULT_NAMESPACE),
        "labels": {QUEUE_LABEL: or(&job["metadata"]["labels"][QUEUE_LABEL], DEFAULT_QUEUE)},
    });
    merged(job.clone(), &json!({"metadata": metadata}))
}

fn check_names(job: &Value) -> Result<()> {
    ensure!(!name_or_prefix(job).is_empty(), "it needs metadata.name or metadata.generateName");
    let (metadata, pod) = (&job["metadata"], &job["spec"]["template"]["spec"]);
    let namespace = text(metadata, "/namespace");
    ensure!(
        !["kube-system", SYSTEM_NAMESPACE].contains(&namespace),
        "jobs in the namespace {namespace} are never queued; choose another"
    );
    ensure!(is_dns_label(namespace), "metadata.namespace is {namespace:?}, which is not a DNS label");
    for (field, name) in [
        ("metadata.name", &metadata["name"]),
        (QUEUE_LABEL, &metadata["labels"][QUEUE_LABEL]),
        (PRIORITY_LABEL, &metadata["labels"][PRIORITY_LABEL]),
        ("priorityClassName", &pod["priorityClassName"]),
        ("runtimeClassName", &pod["runtimeClassName"]),
    ] {
        let name = name.as_str().unwrap_or_default();
        ensure!(
            name.is_empty() || (is_dns_subdomain(name) && name.len() <= 63),
            "{field} is {name:?}, but must be up to 63 lower-case letters, digits and inner dashes or dots"
        );
    }
    Ok(())
}

pub fn name_or_prefix(job: &Value) -> &str {
    match text(job, "/metadata/name") {
        "" => text(job, "/metadata/generateName"),
        name => name,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sandbox::objects::job;

    fn changed(changes: Value) -> Value {
        merged(job("team", "train", "gpus", 1), &changes)
    }

    #[test]
    fn a_bare_job_goes_to_the_default_queue_and_others_keep_theirs() {
        let bare = changed(
            json!({"metadata": {"name": null, "generateName": "x-", "namespace": null, "labels": null}}),
        );
        let list = json!({"kind": "List", "items": [changed(json!({}))]});
        let jobs = parse(format!("{bare}\n---\n---\n{list}").as_bytes()).unwrap();
        let place = |job: &Value| {
            format!("{} {}", job["metadata"]["namespace"], job["metadata"]["labels"][QUEUE_LABEL])
        };
        assert_eq!(
            jobs.iter().map(place).collect::<Vec<_>>(),
            [r#""default" "default""#, r#""team" "gpus""#]
        );
    }

    #[test]
    fn mistakes_are_named() {
        let pod = |pod| changed(json!({"spec": {"template": {"spec": pod}}}));
        let cpus =
            |cpus| pod(json!({"containers": [{"name": "main", "resources": {"limits": {"cpu": cpus}}}]}));
        for (object, cause) in [
            (json!(null), "no Job"),
            (json!([1]), "object 1: it has no kind"),
            (changed(json!({"kind": "CronJob"})), "object 1 (train): its kind is CronJob"),
            (changed(json!({"apiVersion": "batch.volcano.sh/v1alpha1"})), "batch.volcano.sh"),
            (changed(json!({"metadata": {"name": null}})), "generateName"),
            (changed(json!({"metadata": {"labels": 3}})), "metadata.labels"),
            (changed(json!({"metadata": {"namespace": "a/b"}})), "metadata.namespace is \"a/b\""),
            (changed(json!({"metadata": {"namespace": "kube-system"}})), "never queued"),
            (changed(json!({"spec": {"parallelism": "two"}})), "spec.parallelism"),
            (changed(json!({"spec": null})), "containers is empty"),
            (pod(json!({"restartPolicy": null})), "Never or OnFailure"),
            (cpus("lots"), "the amount of cpu"),
            (cpus("-1"), "negative"),
        ] {
            let error = format!("{:#}", parse(object.to_string().as_bytes()).unwrap_err());
            assert!(error.contains(cause), "{error}");
        }
    }

    #[test]
    fn a_repeated_job_is_refused_and_errors_carry_no_control_character() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let error = |content: Value, times| {
            std::fs::write(&file, content.to_string()).unwrap();
            format!("{:#}", read_all(&vec![file.path().to_owned(); times]).unwrap_err())
        };
        assert_eq!(error(changed(json!({})), 2), "Job team/train is given twice");
        assert!(error(changed(json!({"kind": "\u{1b}[2J"})), 1).contains(r"its kind is \u{1b}[2J"));
    }
}
