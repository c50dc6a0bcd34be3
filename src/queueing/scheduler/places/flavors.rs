//! Finding flavors whose nodes have room as well as their quota, or can be made to have.

use super::footprint;
use crate::api::{FlavorFungibilityPolicy, FlavorMismatch, Obstacle, ObstacleCause};
use crate::queueing::scheduler::assignment::Assigner;
use crate::queueing::scheduler::nomination::{Nomination, by_quota};
use crate::queueing::scheduler::preemption::find_victims_by_place;
use crate::quota::PodSetDemand;
use crate::topology::Site;

/// Flavors are chosen by quota. Where a pod set then finds no place, they are chosen again without that one.
/// Nobody is evicted while another flavor has free nodes, unless the queue's `flavorFungibility` says so.
pub fn on_nodes(assigner: &Assigner, count_of: &dyn Fn(&PodSetDemand) -> i32) -> Nomination {
    let (places, key) = (&assigner.scheduler.places, assigner.head.key());
    let is_eager =
        assigner.head.policy.fungibility.when_can_preempt == FlavorFungibilityPolicy::MayStopSearch;
    let (mut passed_over, mut unplaced) = (Vec::new(), Vec::new());
    let mut last = loop {
        let mut nomination = by_quota(&Assigner { passed_over: &passed_over, ..*assigner }, count_of);
        let assignment = &mut nomination.assignment;
        if !assignment.complete || assignment.needs.is_empty() {
            break nomination;
        }
        match places.site(key, &assignment.needs, &[]).place() {
            Ok(parts) => {
                assignment.footprint = Some(footprint(key, parts));
                break nomination;
            }
            Err(failure) => {
                let when_idle = Site::idle(&places.nodes, &assignment.needs).place().ok();
                let cause = ObstacleCause::NoPlace(failure.explain(&key.namespace, when_idle.is_some()));
                let (pod_set, flavor) = (failure.need.pod_set.clone(), failure.need.flavor.clone());
                assignment.obstacles.push(Obstacle { pod_set: pod_set.clone(), cause });
                (assignment.lacks_nodes, assignment.complete) = (true, when_idle.is_some());
                assignment.footprint = when_idle.map(|parts| footprint(key, parts));
                let tried = (pod_set, flavor);
                // A pod set that is bound to its flavor, by its group or its last slice, gets it again.
                if passed_over.contains(&tried) {
                    assignment.complete = false;
                    break nomination;
                }
                passed_over.push(tried);
            }
        }
        nomination.victims.clear();
        if is_eager && make_room(assigner, &mut nomination) {
            return nomination;
        }
        unplaced.push(nomination);
    };
    if unplaced.is_empty() || last.fits() {
        return last;
    }
    if let Some(cleared) = unplaced.iter_mut().position(|it| !is_eager && make_room(assigner, it)) {
        return unplaced.swap_remove(cleared);
    }
    if last.is_viable() {
        return last;
    }
    let obstacles = all_obstacles(unplaced.iter().chain([&last]));
    if let Some(possible) = unplaced.into_iter().find(|it| it.assignment.complete) {
        last = possible;
    }
    last.assignment.obstacles = obstacles;
    last
}

/// Returns whether it has found victims.
fn make_room(assigner: &Assigner, nomination: &mut Nomination) -> bool {
    let Assigner { scheduler, head, view, may_preempt, .. } = *assigner;
    let assignment = &mut nomination.assignment;
    let mut lacking = assignment.charge.iter().filter(|&(it, amount)| amount > view.free(head.queue, it));
    if !may_preempt
        || !assignment.complete
        || !lacking.all(|(it, amount)| assigner.may_preempt_for(it, amount))
    {
        return false;
    }
    let contested = Vec::from_iter(assignment.charge.iter().filter(|it| it.1 > 0).map(|it| it.0));
    let site = scheduler.places.site(head.key(), &assignment.needs, &[]);
    let Some((victims, parts)) =
        find_victims_by_place(scheduler, head, (&assignment.charge, &contested), &site)
    else {
        return false;
    };
    (nomination.victims, assignment.footprint) = (victims, Some(footprint(head.key(), parts)));
    true
}

/// Each once, and by pod set.
fn all_obstacles<'a>(nominations: impl Iterator<Item = &'a Nomination>) -> Vec<Obstacle> {
    let mut all = Vec::new();
    for obstacle in nominations.flat_map(|it| &it.assignment.obstacles) {
        let is_echo =
            matches!(obstacle.cause, ObstacleCause::Unsuitable { mismatch: FlavorMismatch::NoPlace, .. });
        if !is_echo && !all.contains(obstacle) {
            all.push(obstacle.clone());
        }
    }
    all.sort_by(|one, other| one.pod_set.cmp(&other.pod_set));
    all
}
