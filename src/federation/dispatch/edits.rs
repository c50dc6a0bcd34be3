//! Bringing what is edited on the manager's job to its running copy.

use std::sync::Arc;

use super::state::SeenCopy;
use super::step::Dispatch;
use crate::api::patch::JsonPath;
use crate::api::{Placement, Workload};
use crate::federation::copies::build::{bind, job_copy};
use crate::federation::copies::edit::{dropped_field, edited, is_current};
use crate::jobs::Job;

impl Dispatch<'_> {
    /// Brings `job`, which is a copy, in line with its original and binds it to the Workload `copy`.
    pub(super) fn forward_edits(
        &mut self,
        placement: &Placement,
        host: &Arc<str>,
        copy: &Workload,
        job: &Job,
    ) {
        let (view, config) = (self.view, self.view.context.config);
        let Some(part) = view.original_of(job) else { return };
        let is_bound = !part.is_elastic() || job.prebuilt_workload() == Some(&copy.metadata.name);
        let edition = Some(part.metadata.edition());
        if is_bound && self.seen_copy(part, placement).matched_edition == edition {
            return;
        }
        let wanted = job_copy(
            part,
            view.workload,
            copy,
            view.stamp(&placement.cluster, placement.attempt),
            view.context,
        );
        let is_current = is_current(job, &wanted);
        // Kubernetes' own kinds gain defaults from one version to the next, which would all show as dropped.
        let may_lose_fields = part.resource().group().contains('.');
        if is_current && is_bound && !may_lose_fields {
            self.seen_copy(part, placement).matched_edition = edition;
            return;
        }
        let held = job.to_value();
        let mut new = if is_current { held.clone() } else { edited(job, &held, &wanted) };
        if new != held && !self.is_covered(part) {
            new = held.clone();
        } else if new == held && is_bound {
            self.seen_copy(part, placement).matched_edition = edition;
            let dropped = dropped_field(held.at("/spec"), wanted.at("/spec")).filter(|_| may_lose_fields);
            let warning = |field| {
                part.warning(
                    "FieldDropped",
                    format!(
                        "Worker cluster {host:?} dropped spec{field} from the copy; its CRD may be older"
                    ),
                )
            };
            self.plan.events.extend(dropped.map(warning));
        }
        if !is_bound {
            bind(&mut new, copy, config);
        }
        if new != held {
            self.plan.send(job.edit(&held, &new).on_worker(host));
        }
    }

    /// Whether the Workload still covers the job. If not, the edit gets a new Workload or slice.
    pub(super) fn is_covered(&self, part: &Job) -> bool {
        let (context, workload) = (self.view.context, self.view.workload);
        let Ok(sources) = context.pod_set_sources(part, &part.to_value()) else { return true };
        let may_shrink = context.config.gates.partial_admission;
        self.view.job().is_none_or(|job| job.shape().is_covered(part, &sources, workload, may_shrink))
    }

    /// Records that `part` has a copy in this attempt.
    pub(super) fn seen_copy(&mut self, part: &Job, placement: &Placement) -> &mut SeenCopy {
        let new =
            || SeenCopy { attempt: placement.attempt, since: self.view.context.now, matched_edition: None };
        let seen = self.state.job.seen_copies.entry(part.metadata.uid.clone()).or_insert_with(new);
        if seen.attempt != placement.attempt {
            *seen = new();
        }
        seen
    }
}
