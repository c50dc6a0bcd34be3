//! `fleet.mkhub.dev`: a Workload's pods, Events and logs, read from its worker when they are asked for.

use std::collections::{BTreeMap, HashSet};

use futures::TryStreamExt;
use http::header;
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Frame;
use serde::Deserialize;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use super::limits::Slot;
use super::refusal::Refusal;
use super::remote_run::{Prover, RemoteRun};
use super::route::FleetQuery;
use super::{Api, trim};
use crate::api::patch::JsonPath;
use crate::api::{Key, Meta, OwnerReference, Resource, event_time, keys};
use crate::cluster::Error;
use crate::runtime::http::Reply;

const PODS_PER_PAGE: usize = 1000;
const MOST_EVENTS: usize = 1000;
/// Of the objects other than pods that have Events, the most whose owners are read.
const MOST_TRACED: usize = 100;

#[derive(serde::Serialize)]
#[serde(rename_all = "camelCase")]
struct RemoteObjects<'a> {
    api_version: &'a str,
    kind: &'a str,
    metadata: Value,
    cluster: Option<&'a str>,
    items: Vec<Box<RawValue>>,
}

pub async fn answer(
    api: &Api,
    workload: Key,
    query: FleetQuery,
    slot: Option<Slot>,
) -> Result<Reply, Refusal> {
    let run = RemoteRun::of(api, workload).await?;
    let missing = |pod: &str| Refusal::not_found("pod", pod);
    let Some(run) = run else {
        return if let FleetQuery::Log { pod, .. } = query {
            Err(missing(&pod))
        } else {
            Ok(list(None, Vec::new(), None))
        };
    };
    let refusal = |error: Error| {
        if error.code() == Some(401) {
            api.logins.discard(&run.worker);
        }
        Refusal::by_worker(&run.worker, error)
    };
    match query {
        FleetQuery::Pods(after) => pods(&run, after).await.map_err(refusal),
        FleetQuery::Events => events(&run).await.map_err(refusal),
        FleetQuery::Log { pod, options } => {
            log(&run, &pod, &options, slot).await.map_err(refusal)?.ok_or_else(|| missing(&pod))
        }
    }
}

/// A list comes in order of name, so a page is the first few after the last page's. The caller learns no other
/// pod's name, so a page without one of the run's own is skipped here.
async fn pods(run: &RemoteRun, mut after: String) -> Result<Reply, Error> {
    let (mut prover, mut items, mut last) = (run.prover(), Vec::new(), None);
    loop {
        let (mut found, mut has_more) = (Vec::new(), false);
        let take = |meta: Meta, pod: &Value| match found.len() {
            _ if meta.name <= after => {}
            PODS_PER_PAGE => has_more = true,
            _ => found.extend(to_raw_value(&trim::pod(pod)).ok().map(|pod| (meta, pod))),
        };
        visit_pods(run, take).await?;
        for (meta, pod) in found {
            if prover.owns_pod(&meta).await? {
                items.push(pod);
                last = Some(meta.name.clone());
            }
            after = meta.name;
        }
        if last.is_some() || !has_more {
            return Ok(list(Some(run), items, last.filter(|_| has_more)));
        }
    }
}

/// Of its pods, its job's copy and what stands between them. A deleted pod can prove nothing, so its Events are
/// left out.
async fn events(run: &RemoteRun) -> Result<Reply, Error> {
    let (mut prover, mut candidates) = (run.prover(), Vec::new());
    visit_pods(run, |meta, _| candidates.push(meta)).await?;
    let mut own = own_uids(&mut prover, candidates).await?;
    let (mut latest, mut others) = (BTreeMap::new(), BTreeMap::new());
    let take = |event: Value| {
        let Ok(about) = OwnerReference::deserialize(event.at("/involvedObject")) else { return };
        let may_be_own =
            || about.kind != Resource::POD.kind && run.provenance.may_be_made_for_it(&about.name);
        if !own.contains(&about.uid) {
            if !others.contains_key(&about.uid) && (others.len() >= MOST_TRACED || !may_be_own()) {
                return;
            }
            others.insert(about.uid.clone(), about.clone());
        }
        let order = (event_time(&event), event.text("/metadata/name").unwrap_or_default().to_owned());
        latest.insert(order, (about.uid, trim::event(&event)));
        if latest.len() > MOST_EVENTS {
            latest.pop_first();
        }
    };
    run.client.visit(Resource::EVENT, run.namespace(), ("", ""), take).await?;
    for (uid, about) in others {
        own.extend(prover.owns(Some(&about)).await?.then_some(uid));
    }
    let items = latest.into_values().filter(|(uid, _)| own.contains(uid));
    Ok(list(Some(run), items.filter_map(|(_, event)| to_raw_value(&event).ok()).collect(), None))
}

/// Of those of `pods` that are the run's, and of their owners.
async fn own_uids(prover: &mut Prover<'_>, pods: Vec<Meta>) -> Result<HashSet<String>, Error> {
    let mut uids = HashSet::new();
    for pod in pods {
        if prover.owns_pod(&pod).await? {
            // A Pod that is itself a copy has no owner.
            uids.extend(pod.main_owner().map(|owner| owner.uid.clone()).into_iter().chain([pod.uid]));
        }
    }
    Ok(uids)
}

/// `None` if the run has no such pod.
async fn log(
    run: &RemoteRun,
    pod: &str,
    options: &[(&str, String)],
    slot: Option<Slot>,
) -> Result<Option<Reply>, Error> {
    let key = Key::new(run.namespace(), pod);
    let read = async || {
        let pod = run.client.get(Resource::POD, &key).await?;
        Ok::<_, Error>(pod.and_then(|pod| Meta::deserialize(pod.at("/metadata")).ok()))
    };
    let Some(meta) = read().await? else { return Ok(None) };
    if !run.prover().owns_pod(&meta).await? {
        return Ok(None);
    }
    let bytes = run.client.pod_log((Resource::POD, &key), options).await;
    // A log is asked for by name, which another pod may have taken meanwhile.
    if read().await?.is_none_or(|now| now.uid != meta.uid) {
        return Ok(None);
    }
    let frames = bytes?.map_ok(move |bytes| {
        let _held_until_the_end = &slot;
        Frame::data(bytes)
    });
    let mut reply = Reply::new(StreamBody::new(frames.err_into()).boxed_unsync());
    reply.headers_mut().insert(header::CONTENT_TYPE, header::HeaderValue::from_static("text/plain"));
    Ok(Some(reply))
}

/// Those that name the Workload, which have yet to prove it.
async fn visit_pods(run: &RemoteRun, mut take: impl FnMut(Meta, &Value)) -> Result<(), Error> {
    let each = |pod: Value| {
        let meta =
            Meta::deserialize(pod.at("/metadata")).ok().filter(|meta| run.provenance.is_named_by(meta));
        meta.into_iter().for_each(|meta| take(meta, &pod));
    };
    run.client.visit(Resource::POD, run.namespace(), ("labelSelector", keys::POD_ON_WORKER), each).await
}

fn list(run: Option<&RemoteRun>, items: Vec<Box<RawValue>>, next: Option<String>) -> Reply {
    let (Resource { api_version, kind, .. }, mut metadata) = (Resource::FLEET_WORKLOAD, json!({}));
    metadata.put("/continue", next);
    super::json(&RemoteObjects { api_version, kind, metadata, cluster: run.map(|run| &*run.worker), items })
}
