//! Which trouble is a run's and still holds, told in a few lines however many pods there are.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::RunPods;
use crate::api::{Plan, PodStage, PodState, PodTrouble, PodWarning, Time, TroubleCourse, one_line};
use crate::jobs::Job;

const MOST_CAUSES: usize = 3;
/// A crash is shown for this long even if the pod is running again.
const RECENT: Duration = Duration::from_secs(30);
/// When one pod of a gang fails, the others follow within this time.
const AFTERMATH: Duration = Duration::from_secs(60);

pub struct Run<'a> {
    pub pods: &'a RunPods,
    /// The job's copy, or those of a group's Pods.
    pub copies: Vec<&'a Job>,
}

pub struct Summary {
    /// Of the first cause.
    pub reason: String,
    pub message: String,
}

/// One object's trouble.
struct Finding<'a> {
    kind: &'a str,
    name: &'a str,
    trouble: PodTrouble,
}

impl<'a> Run<'a> {
    pub fn trouble(
        &self,
        (is_ready, lacks_pods): (bool, bool),
        warnings: &[PodWarning],
        now: Time,
        plan: &mut Plan,
    ) -> Option<Summary> {
        let mut is_recent = |at: Time| at < now + RECENT && !plan.has_elapsed(at, RECENT, now);
        let mut findings = self.findings(|course| match course {
            TroubleCourse::Lasting => true,
            TroubleCourse::Restarted(at) => is_recent(at),
            TroubleCourse::Ended(at) => is_recent(at) || (!is_ready && self.pods.last_made_to_run < Some(at)),
        });
        let holds = |warning: &&PodWarning| match self.pod_of(warning) {
            Some(pod) => pod.stage == PodStage::SettingUp && pod.trouble.is_none(),
            None => !warning.is_about_pod() && lacks_pods && self.pods.last_made <= Some(warning.at),
        };
        findings.extend(warnings.iter().filter(holds).map(|warning| Finding {
            kind: if warning.is_about_pod() { "pod" } else { &warning.about.kind },
            name: &warning.about.name,
            trouble: PodTrouble::new(&warning.reason, Some(&warning.message)),
        }));
        findings.sort_by_key(|it| (it.trouble.course != TroubleCourse::Lasting, it.name));
        summarise(&findings)
    }

    /// Of the last pods to fail, the first is the likeliest cause.
    pub fn cause_of_failure(&self, now: Time) -> Option<Summary> {
        let mut findings = self.findings(|course| match course {
            TroubleCourse::Restarted(at) => now.since(at) < AFTERMATH,
            TroubleCourse::Lasting | TroubleCourse::Ended(_) => true,
        });
        let failed_at = |it: &Finding| match it.trouble.course {
            TroubleCourse::Ended(at) => Some(at),
            _ => it.trouble.exit.as_ref().map(|exit| exit.at),
        };
        let last = findings.iter().filter_map(failed_at).max().unwrap_or_default();
        findings.sort_by_key(|it| {
            (failed_at(it).is_none_or(|at| last.since(at) > AFTERMATH), failed_at(it), it.name)
        });
        summarise(&findings)
    }

    pub fn own_warnings(&self, all: &[PodWarning]) -> Vec<PodWarning> {
        let (uids, is_own) = (self.uids(), self.owns());
        let is_own = |warning: &&PodWarning| match self.pod_of(warning) {
            Some(pod) => is_own(pod),
            None => warning.owners.iter().chain([&warning.about.uid]).any(|uid| uids.contains(uid.as_str())),
        };
        all.iter().filter(is_own).cloned().collect()
    }

    fn findings(&self, mut holds: impl FnMut(TroubleCourse) -> bool) -> Vec<Finding<'a>> {
        let is_own = self.owns();
        let finding = |pod: &'a PodState| {
            let trouble = pod.trouble.as_deref().filter(|it| is_own(pod) && holds(it.course))?;
            Some(Finding { kind: "pod", name: &pod.metadata.name, trouble: trouble.clone() })
        };
        self.pods.troubled().filter_map(finding).collect()
    }

    /// The hub does not watch what stands between a job and its pods, such as a JobSet's Jobs. There it takes
    /// the word of the worker's Kueue, which has written the Workload's name on the pod.
    fn owns(&self) -> impl Fn(&PodState) -> bool + use<'a> {
        let (uids, first) = (self.uids(), self.copies.first().copied());
        move |pod| {
            let (meta, owner) = (&pod.metadata, pod.metadata.main_owner());
            let is_beneath = |copy: &Job| {
                copy.pod.is_none()
                    && owner.is_some_and(|owner| owner.kind != copy.resource().kind)
                    && meta.creation_timestamp >= copy.metadata.creation_timestamp
            };
            uids.contains(meta.uid.as_str())
                || owner.is_some_and(|owner| uids.contains(owner.uid.as_str()))
                || first.is_some_and(is_beneath)
        }
    }

    fn uids(&self) -> BTreeSet<&'a str> {
        self.copies.iter().map(|copy| copy.metadata.uid.as_str()).collect()
    }

    fn pod_of(&self, warning: &PodWarning) -> Option<&'a PodState> {
        self.pods.get(&warning.about.name).filter(|pod| pod.metadata.uid == warning.about.uid)
    }
}

/// The first of each sort of finding speaks for the rest.
fn summarise(findings: &[Finding]) -> Option<Summary> {
    let mut sorts = BTreeMap::new();
    for (index, finding) in findings.iter().enumerate() {
        let PodTrouble { reason, container, exit, .. } = &finding.trouble;
        let sort = (reason, container, exit.as_ref().map(|exit| exit.code));
        sorts.entry(sort).and_modify(|(_, _, others)| *others += 1).or_insert((index, finding, 0_usize));
    }
    let mut sorts = Vec::from_iter(sorts.into_values());
    sorts.sort_by_key(|(index, ..)| *index);
    let describe = |(_, finding, others): &(_, &Finding, usize)| {
        let others = if *others > 0 { format!(" and {others} more") } else { String::new() };
        finding.trouble.describe(&(one_line(&format!("{} {}", finding.kind, finding.name)) + &others))
    };
    let mut parts = Vec::from_iter(sorts.iter().take(MOST_CAUSES).map(describe));
    let unnamed: usize = sorts.iter().skip(MOST_CAUSES).map(|(_, _, others)| others + 1).sum();
    parts.extend((unnamed > 0).then(|| format!("other trouble in {unnamed} more")));
    Some(Summary { reason: findings.first()?.trouble.reason.clone(), message: parts.join("; ") })
}
