//! Kueue's second pass: placing the pods of a Workload that was given its quota before its nodes existed.

use std::cmp::Reverse;
use std::sync::Arc;

use super::footprint;
use crate::api::{Key, Obstacle, ObstacleCause, Shortage, Time};
use crate::queueing::scheduler::pending_queue::{PendingId, Rank};
use crate::queueing::scheduler::preemption::{Victim, find_victims_by_place};
use crate::queueing::scheduler::reservation::Reservation;
use crate::queueing::scheduler::round::Head;
use crate::queueing::scheduler::workloads::WorkloadLocation;
use crate::queueing::scheduler::{FleetView, Scheduler, Verdict};
use crate::quota::{Charge, Demand};
use crate::topology::{Need, PlacedPods, Site};

pub struct SecondPass {
    pub needs: Vec<Need>,
    pub told: Option<Obstacle>,
}

struct Failure {
    obstacle: Obstacle,
    /// Victims, and where the pods go once those have left.
    way: Option<(Vec<Victim>, Vec<PlacedPods>)>,
}

impl Scheduler {
    pub(super) fn run_second_passes(
        &mut self,
        now: Time,
        fleet: &dyn FleetView,
        verdicts: &mut Vec<Verdict>,
    ) {
        let mut due =
            Vec::from_iter(self.places.second_passes.keys().filter_map(|key| self.reservation(key)));
        due.sort_by_key(|held| rank(held));
        for key in Vec::from_iter(due.iter().map(|held| &held.order.workload.key)) {
            // An earlier one may have made it a victim.
            let Some(held) = self.reservation(key).filter(|held| held.order.is_unevicted) else { continue };
            match self.second_pass(&held, now, fleet) {
                Ok(parts) => {
                    let earlier = self.places.nodes.footprint(key).into_iter().flat_map(|it| &it.parts);
                    let all = footprint(key, earlier.chain(&parts).cloned().collect());
                    self.places.set(key, Some(all), Vec::new());
                    self.places.promise(key, None);
                    verdicts.push(Verdict::Place { key: key.clone(), places: Ok(parts) });
                }
                Err(failure) => {
                    let Failure { obstacle, way } = *failure;
                    let (victims, parts) = way.unzip();
                    self.evict(&held.order.workload, &victims.unwrap_or_default(), verdicts);
                    self.places.promise(key, parts.map(|parts| footprint(key, parts)));
                    if let Some(pass) = self.places.second_passes.get_mut(key)
                        && pass.told.replace(obstacle.clone()).as_ref() != Some(&obstacle)
                    {
                        verdicts.push(Verdict::Place {
                            key: key.clone(),
                            places: Err(Shortage::new(&[obstacle])),
                        });
                    }
                }
            }
        }
    }

    fn second_pass(
        &self,
        held: &Reservation,
        now: Time,
        fleet: &dyn FleetView,
    ) -> Result<Vec<PlacedPods>, Box<Failure>> {
        let key = &held.order.workload.key;
        let needs = self.places.second_passes.get(key).map_or(&[][..], |pass| &pass.needs);
        let site = self.places.site(key, needs, &[]);
        site.place().map_err(|failure| {
            let fits_when_idle = Site::idle(&self.places.nodes, needs).place().is_ok();
            let cause = ObstacleCause::NoPlace(failure.explain(&key.namespace, fits_when_idle));
            let policy = self.queues.get(&held.queue).and_then(|queue| queue.active_policy());
            let way = policy.filter(|_| fits_when_idle).and_then(|policy| {
                let head = Head {
                    root: self.tree.root(held.queue),
                    queue: held.queue,
                    policy,
                    pending_id: &PendingId::outside(rank(held)),
                    demand: &Demand::default(),
                    awaited: None,
                    preempted_at: None,
                    fleet,
                    now,
                };
                // Its quota is charged already. The zeros keep it from reclaiming while it borrows.
                let contested = Vec::from_iter(held.charge.iter().filter(|it| it.1 > 0).map(|it| it.0));
                let charge = Charge::from_iter(contested.iter().map(|it| (*it, 0)));
                find_victims_by_place(self, &head, (&charge, &contested), &site)
            });
            Box::new(Failure { obstacle: Obstacle { pod_set: failure.need.pod_set.clone(), cause }, way })
        })
    }

    fn reservation(&self, key: &Key) -> Option<Arc<Reservation>> {
        let WorkloadLocation::Holding(held) = self.locations.get(key)? else { return None };
        Some(held.clone())
    }
}

fn rank(held: &Reservation) -> Rank {
    Rank {
        priority: Reverse(held.order.priority),
        timestamp: held.timestamp,
        workload: held.order.workload.clone(),
    }
}
