//! AppWrappers. What admission adds goes beside the wrapped objects, which cannot be edited.

mod wrapped;

use serde_json::{Value, json};

use crate::api::patch::{JsonPath, items_mut, label_path};
use crate::api::{PodSet, Resource, Time, keys};
use crate::jobs::status::{holding, revoke_condition};
use crate::jobs::template::{self, INJECTED};
use crate::jobs::{Injection, JobKind, JobResult, PodSetSource, Progress};

const COMPONENTS: &str = "/spec/components";
const INFOS: &str = "/podSetInfos";

pub struct AppWrapper;

impl JobKind for AppWrapper {
    fn framework(&self) -> &'static str {
        "workload.codeflare.dev/appwrapper"
    }

    fn resource(&self) -> Resource {
        Resource::new("workload.codeflare.dev/v1beta2", "AppWrapper", "appwrappers")
    }

    fn native_controller(&self) -> &'static str {
        "workload.codeflare.dev/appwrapper-controller"
    }

    fn pod_set_sources(&self, job: &Value, _runtime: &Value) -> Vec<PodSetSource> {
        let of_component = |(index, component): (usize, &Value)| {
            let placed = move |(place, source)| PodSetSource {
                path: format!("{COMPONENTS}/{index}{INFOS}/{place}"),
                ..source
            };
            wrapped::pod_set_sources(component).into_iter().enumerate().map(placed)
        };
        let name = job.text("/metadata/name").unwrap_or_default();
        let sources = job.items(COMPONENTS).iter().enumerate().flat_map(of_component);
        sources
            .enumerate()
            .map(|(index, source)| PodSetSource { name: format!("{name}-{index}"), ..source })
            .collect()
    }

    /// Its operator refuses any later change to a component.
    fn hold(&self, job: &mut Value) {
        self.set_suspended(job, true);
        // A copy that differed from its Workload would be out of sync, which says less than its refusal does.
        let is_copy = !job.at(&label_path(keys::ORIGIN)).is_null();
        for component in items_mut(job, COMPONENTS) {
            if !is_copy {
                wrapped::correct_replicas(component);
            }
            wrapped::default_rollout(component);
        }
    }

    fn makes(&self, _kind: &str) -> bool {
        true
    }

    fn validate(&self, job: &Value) -> Result<(), String> {
        job.items(COMPONENTS).iter().enumerate().try_for_each(|(index, component)| {
            wrapped::validate(component).map_err(|why| format!("spec.components[{index}]: {why}"))
        })
    }

    fn progress(&self, job: &Value) -> Progress {
        let status = job.at("/status");
        let result = match status.text("/phase") {
            Some("Succeeded") => Some((true, "AppWrapper finished successfully")),
            Some("Failed") if holding(status, "ResourcesDeployed").is_none() => {
                Some((false, "AppWrapper failed"))
            }
            _ => None,
        };
        Progress {
            result: result.map(|(succeeded, message)| JobResult { succeeded, message: message.into() }),
            decided_outcome: (status.at("/phase") == "Failed").then_some(false),
            has_active_pods: holding(status, "QuotaReserved").is_some(),
            has_all_pods_ready: holding(status, "PodsReady").is_some(),
            ..Progress::default()
        }
    }

    /// This is called for the pod sets in order, so each call either replaces an entry of a component's
    /// `podSetInfos` or adds the next.
    fn inject(&self, job: &mut Value, source: &PodSetSource, injections: &[Injection]) -> Result<(), String> {
        template::apply_all(injections, &mut source.template.clone())?;
        let (mut added, mut info) = (json!({}), json!({}));
        template::apply_all(injections, &mut added)?;
        for part in INJECTED {
            info.put(
                part.trim_start_matches("/metadata").trim_start_matches("/spec"),
                added.at(part).clone(),
            );
        }
        match (job.pointer_mut(&source.path), source.path.rsplit_once('/')) {
            (Some(held), _) => *held = info,
            (None, list) => job.push(list.unwrap_or_default().0, info),
        }
        Ok(())
    }

    fn injected_paths(&self, job: &Value) -> Vec<String> {
        (0..job.items(COMPONENTS).len()).map(|index| format!("{COMPONENTS}/{index}{INFOS}")).collect()
    }

    fn restore(&self, job: &mut Value, _pod_sets: &[PodSet]) {
        items_mut(job, COMPONENTS).iter_mut().for_each(|component| component.put(INFOS, Value::Null));
    }

    /// Each cluster's operator records who created the object there.
    fn clean_copy(&self, copy: &mut Value) {
        for label in ["workload.codeflare.dev/user", "workload.codeflare.dev/userid"] {
            copy.put(&label_path(label), Value::Null);
        }
    }

    fn stopped_status(&self, _job: &Value, _now: Time) -> Value {
        json!({"phase": "Suspended"})
    }

    fn finished_status(&self, job: &Value, result: &JobResult, now: Time) -> Value {
        let (mut status, phase) =
            (job.at("/status").clone(), if result.succeeded { "Succeeded" } else { "Failed" });
        status.put("/phase", phase);
        for type_ in ["QuotaReserved", "ResourcesDeployed", "PodsReady"] {
            revoke_condition(&mut status, type_, phase, now);
        }
        status
    }
}
