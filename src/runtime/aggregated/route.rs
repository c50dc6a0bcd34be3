//! What a request's URL asks for, and which permissions that takes.

use std::collections::BTreeMap;
use std::ops::Range;

use http::{StatusCode, Uri};
use serde_json::{Value, json};

use super::refusal::Refusal;
use super::{SERVED_GROUPS, discovery};
use crate::api::names::{is_dns_label, is_dns_subdomain};
use crate::api::{Key, PENDING_WORKLOADS, Resource};
use crate::config::duration;

const DEFAULT_LIMIT: usize = 1000;
const LARGEST_LIMIT: usize = 100_000;
/// The worker checks their values.
const LOG_OPTIONS: [&str; 8] =
    ["container", "follow", "limitBytes", "previous", "sinceSeconds", "sinceTime", "tailLines", "timestamps"];
/// Clients add these to any request, and they change nothing here.
const HARMLESS_OPTIONS: [&str; 3] = ["pretty", "resourceVersion", "timeout"];

#[derive(Debug, PartialEq)]
pub enum Route {
    Document(Value),
    /// A LocalQueue if it has a namespace, and a page of its Workloads.
    Pending(Key, Range<usize>),
    Fleet(Key, FleetQuery),
}

#[derive(Debug, PartialEq)]
pub enum FleetQuery {
    /// Those whose name comes after this.
    Pods(String),
    Events,
    Log {
        pod: String,
        options: Vec<(&'static str, String)>,
    },
}

/// Each is taken out as it is read, so that the rest can be refused.
struct Options(BTreeMap<String, String>);

impl Route {
    pub fn of(url: &Uri, is_served: impl Fn(Resource) -> bool) -> Result<Self, Refusal> {
        let unknown =
            || Refusal::new(StatusCode::NOT_FOUND, "the server could not find the requested resource");
        let segments = Vec::from_iter(url.path().trim_matches('/').split('/'));
        let ["apis", group, version, rest @ ..] = &segments[..] else {
            return (segments == ["openapi", "v2"])
                .then(|| Self::Document(discovery::open_api()))
                .ok_or_else(unknown);
        };
        let is_meant = |it: &Resource| (it.group(), it.version()) == (group, version) && is_served(*it);
        let group = SERVED_GROUPS.into_iter().find(is_meant).ok_or_else(unknown)?;
        let mut options = Options(
            form_urlencoded::parse(url.query().unwrap_or_default().as_bytes()).into_owned().collect(),
        );
        let route = match (group, rest) {
            (_, []) => return Ok(Self::Document(discovery::resources(group))),
            (Resource::VISIBLE_LOCAL_QUEUE, ["clusterqueues", name, PENDING_WORKLOADS]) => {
                Self::Pending(key(None, name)?, options.page()?)
            }
            (
                Resource::VISIBLE_LOCAL_QUEUE,
                ["namespaces", namespace, "localqueues", name, PENDING_WORKLOADS],
            ) => Self::Pending(key(Some(namespace), name)?, options.page()?),
            (Resource::FLEET_WORKLOAD, ["namespaces", namespace, "workloads", name, subresource]) => {
                let query = match *subresource {
                    "pods" => FleetQuery::Pods(options.0.remove("continue").unwrap_or_default()),
                    "events" => FleetQuery::Events,
                    "log" => options.log()?,
                    _ => return Err(unknown()),
                };
                Self::Fleet(key(Some(namespace), name)?, query)
            }
            _ => return Err(unknown()),
        };
        match options.0.keys().find(|name| !HARMLESS_OPTIONS.contains(&name.as_str())) {
            Some(name) => Err(bad(format!("the parameter {name:?} is not supported"))),
            None => Ok(route),
        }
    }

    pub fn is_log(&self) -> bool {
        matches!(self, Self::Fleet(_, FleetQuery::Log { .. }))
    }

    pub fn is_for_users(&self) -> bool {
        !matches!(self, Self::Document(_))
    }

    /// As reviews have them. The hub reads on a worker only what the caller could read on the manager.
    pub fn permissions(&self) -> Vec<Value> {
        let on = |verb: &str, resource: Resource, subresource: &str, key: &Key| {
            json!({"resourceAttributes": {"verb": verb, "group": resource.group(), "version": resource.version(),
                "resource": resource.plural, "subresource": subresource, "namespace": key.namespace, "name": key.name}})
        };
        match self {
            // The API server asks for these under names that no role is bound to.
            Self::Document(_) => Vec::new(),
            Self::Pending(key, _) if key.namespace.is_empty() => {
                vec![on("get", Resource::VISIBLE_CLUSTER_QUEUE, PENDING_WORKLOADS, key)]
            }
            Self::Pending(key, _) => vec![on("get", Resource::VISIBLE_LOCAL_QUEUE, PENDING_WORKLOADS, key)],
            Self::Fleet(key, query) => {
                let all = Key::new(&key.namespace, "");
                let (subresource, on_manager) = match query {
                    FleetQuery::Pods(_) => ("pods", on("list", Resource::POD, "", &all)),
                    FleetQuery::Events => ("events", on("list", Resource::EVENT, "", &all)),
                    FleetQuery::Log { .. } => ("log", on("get", Resource::POD, "log", &all)),
                };
                vec![on("get", Resource::FLEET_WORKLOAD, subresource, key), on_manager]
            }
        }
    }
}

impl Options {
    fn page(&mut self) -> Result<Range<usize>, Refusal> {
        let mut number = |name: &str| {
            let given = self.0.remove(name).map(|text| text.parse::<i64>());
            given.unwrap_or(Ok(0)).map_err(|_| bad(format!("the parameter {name:?} must be a whole number")))
        };
        let (offset, limit) = (usize::try_from(number("offset")?).unwrap_or(0), number("limit")?);
        let limit =
            if limit == 0 { DEFAULT_LIMIT } else { usize::try_from(limit).unwrap_or(0).min(LARGEST_LIMIT) };
        Ok(offset..offset.saturating_add(limit))
    }

    fn log(&mut self) -> Result<FleetQuery, Refusal> {
        let pod = self.0.remove("pod").filter(|name| is_dns_subdomain(name));
        let pod =
            pod.ok_or_else(|| bad("the parameter \"pod\" must name one of the Workload's pods".into()))?;
        if let Some(text) = self.0.remove("since") {
            let since =
                duration::parse(&text).map_err(|error| bad(format!("the parameter \"since\": {error}")))?;
            if self.0.insert("sinceSeconds".into(), since.as_secs().max(1).to_string()).is_some() {
                return Err(bad("give only one of the parameters \"since\" and \"sinceSeconds\"".into()));
            }
        }
        let options = LOG_OPTIONS.into_iter().filter_map(|name| Some((name, self.0.remove(name)?))).collect();
        Ok(FleetQuery::Log { pod, options })
    }
}

fn key(namespace: Option<&str>, name: &str) -> Result<Key, Refusal> {
    let is_valid = namespace.is_none_or(is_dns_label) && is_dns_subdomain(name);
    is_valid
        .then(|| Key::new(namespace.unwrap_or_default(), name))
        .ok_or_else(|| bad("the path has an invalid name".into()))
}

fn bad(message: String) -> Refusal {
    Refusal::new(StatusCode::BAD_REQUEST, message)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn route(group: Resource, rest: &str) -> Result<Route, u16> {
        let url = format!("/apis/{}/{rest}", group.api_version).parse().unwrap();
        Route::of(&url, |_| true).map_err(|refusal| refusal.code.as_u16())
    }

    #[test]
    fn paging_is_as_in_kueue() {
        for (query, page) in [
            ("", Ok(0..1000)),
            ("offset=-4&limit=0&timeout=5s", Ok(0..1000)),
            ("offset=7&limit=9999999", Ok(7..100_007)),
            ("limit=-1", Ok(0..0)),
            ("limit=many", Err(400)),
            ("watch=true", Err(400)),
        ] {
            let found =
                route(Resource::VISIBLE_LOCAL_QUEUE, &format!("clusterqueues/q/pendingworkloads?{query}"));
            assert_eq!(found, page.map(|page| Route::Pending(Key::global("q"), page)), "{query}");
        }
    }

    #[test]
    fn only_known_names_and_options_reach_a_worker() {
        let fleet = |rest: &str| route(Resource::FLEET_WORKLOAD, &format!("namespaces/{rest}"));
        let options = vec![("follow", "true".to_owned()), ("sinceSeconds", "90".to_owned())];
        assert_eq!(
            fleet("a/workloads/w/log?pod=p&since=1m30s&follow=true"),
            Ok(Route::Fleet(Key::new("a", "w"), FleetQuery::Log { pod: "p".into(), options }))
        );
        for (rest, code) in [
            ("a/workloads/w/log", 400),
            ("a/workloads/w/log?pod=..%2Fsecrets", 400),
            ("a/workloads/w/log?pod=p&insecureSkipTLSVerifyBackend=true", 400),
            ("/workloads/w/pods", 400),
            ("a/workloads/w/exec", 404),
        ] {
            assert_eq!(fleet(rest), Err(code), "{rest}");
        }
    }
}
