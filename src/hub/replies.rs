//! Sending what a decision asked for, and taking in how each request ended.

use super::agenda::Task;
use super::flights::{Cause, Flight, Intent};
use super::{Hub, Reply};
use crate::api::{Event, Key, Outcome, Plan, Resource, Site, Target, Time, keys};
use crate::federation::{self, DispatchState, dependency};
use crate::jobs::Job;
use crate::store;

/// After this many failures in a row, a worker is taken not to want a copy.
const FAILURES_AS_REFUSAL: u32 = 6;

impl Hub {
    pub(super) fn carry_out(&mut self, task: &Task, plan: Plan, now: Time) {
        self.output.events.extend(plan.events);
        if let Some(time) = plan.deadline {
            self.agenda.at(task.clone(), time);
        }
        for mut request in plan.requests {
            let basis = self.held_version(&request.target);
            match self.flights.launch(task, &mut request, basis, now) {
                Ok(()) => self.output.requests.push(request),
                Err(Some(time)) => self.agenda.at(task.clone(), time),
                Err(None) => {}
            }
        }
    }

    pub fn finish(&mut self, target: &Target, outcome: Outcome<Reply>, now: Time) {
        let Some(flight) = self.flights.land(target) else { return };
        self.count_reply(target, &flight, &outcome, now);
        self.provisions.record(target, &flight, &outcome);
        if dependency::RESOURCES.contains(&target.resource) {
            return self.finish_dependency(target, flight, &outcome.map(Reply::into_dependency), now);
        }
        if let (Site::Worker(worker), Resource::WORKER_PODS) = (&target.site, target.resource) {
            return self.finish_pod_list(target, worker, flight, &outcome, now);
        }
        let is_copy_creation = target.site != Site::Local && flight.intent == Intent::Create;
        let cause = match outcome {
            Outcome::Stored(reply) => self.store_reply(target, &flight, reply, now),
            Outcome::Gone => {
                self.bury(target, &flight, now);
                None
            }
            Outcome::Conflict => {
                if is_copy_creation {
                    self.memory_of(&flight)
                        .into_iter()
                        .for_each(|memory| memory.saw_name_clash(target.clone()));
                }
                Some(Cause::Stale)
            }
            Outcome::Refused(why) if is_copy_creation => {
                self.memory_of(&flight)
                    .into_iter()
                    .for_each(|memory| memory.saw_refusal(target.clone(), &why));
                Some(Cause::Refusal)
            }
            // The worker stops a job without a Workload, so one that cannot be asked for holds nothing up.
            Outcome::Refused(_) if self.is_read_of_unwatched(target, &flight) => {
                self.bury(target, &flight, now);
                None
            }
            Outcome::Refused(why) => {
                if let Some((patch, memory)) = flight.patch.as_ref().zip(self.memory_of(&flight)) {
                    memory.rejected_status.learn(patch, true);
                }
                self.warn(target, &flight, "RequestRefused", &why);
                Some(Cause::Refusal)
            }
            Outcome::Failed(why) => {
                let setback = self.flights.fail(target, flight.intent, Cause::Doubt, now);
                let is_hopeless = setback.count >= FAILURES_AS_REFUSAL;
                if setback.is_last_straw() && target.site == Site::Local {
                    self.warn(target, &flight, "RequestFailed", &why);
                } else if is_hopeless && self.is_read_of_unwatched(target, &flight) {
                    self.bury(target, &flight, now);
                } else if is_hopeless && is_copy_creation {
                    self.memory_of(&flight)
                        .into_iter()
                        .for_each(|memory| memory.saw_refusal(target.clone(), &why));
                }
                return self.resume(target, flight.tasks);
            }
        };
        match cause {
            // The watch has brought the newer version already.
            Some(Cause::Stale) if self.held_version(target) != flight.basis => {}
            Some(cause) => drop(self.flights.fail(target, flight.intent, cause, now)),
            None => {
                self.flights.succeed(target, flight.intent);
                if let Some(remote) =
                    self.fleet.get_mut(&target.key.name).filter(|_| target.resource == Resource::WORKER)
                {
                    remote.health.count_report(!flight.events.is_empty(), now);
                }
                self.output.events.extend(flight.events);
            }
        }
        self.resume(target, flight.tasks);
    }

    /// These never enter a store. All that waited for the object learn how the request ended.
    fn finish_dependency(&mut self, target: &Target, flight: Flight, outcome: &Outcome, now: Time) {
        match outcome {
            Outcome::Failed(_) => drop(self.flights.fail(target, flight.intent, Cause::Doubt, now)),
            Outcome::Conflict => drop(self.flights.fail(target, flight.intent, Cause::Stale, now)),
            _ => self.flights.succeed(target, flight.intent),
        }
        for task in flight.tasks {
            self.memories
                .entry(task.key.clone())
                .or_insert_with(|| DispatchState::of_seen_workload().into())
                .dependencies
                .observe(target, outcome);
            self.agenda.now(task);
        }
    }

    /// All that waited for the list learn of their own pods.
    fn finish_pod_list(
        &mut self,
        target: &Target,
        worker: &str,
        flight: Flight,
        outcome: &Outcome<Reply>,
        now: Time,
    ) {
        let answer = match outcome {
            Outcome::Stored(Reply::Pods(list)) => Some(Some(list)),
            Outcome::Refused(_) => Some(None),
            _ => None,
        };
        if answer.is_none() {
            self.flights.fail(target, flight.intent, Cause::Doubt, now);
        }
        for task in flight.tasks {
            if let Some((memory, list)) = self.memories.get_mut(&task.key).zip(answer) {
                memory.saw_pods(worker, flight.sent_at, list, now);
            }
            self.agenda.now(task);
        }
    }

    fn is_read_of_unwatched(&mut self, target: &Target, flight: &Flight) -> bool {
        flight.intent == Intent::Read
            && target.site != Site::Local
            && self.store_at(&target.site).is_some_and(|store| !store.is_listed(target.resource))
    }

    /// A job's Workloads wait for writes to the job too, before they release quota.
    fn resume(&mut self, target: &Target, tasks: Vec<Task>) {
        if target.site == Site::Local {
            let group = self.basis.store.job(target.resource, &target.key).and_then(Job::group_key);
            let owners = self.owned.get(&Task::new(target.resource, &target.key));
            owners.chain(&group).for_each(|key| self.agenda.now(Task::workload(key)));
            if target.resource == Resource::WORKLOAD {
                self.unaccounted.insert(target.key.clone());
            }
        }
        tasks.into_iter().for_each(|task| self.agenda.now(task));
    }

    /// Returns a cause if the request must not simply be repeated.
    fn store_reply(&mut self, target: &Target, flight: &Flight, reply: Reply, now: Time) -> Option<Cause> {
        // A worker's reply may be about anything.
        let object = match reply {
            Reply::Object(object) if object.meta().key() == target.key => object,
            _ => return Some(Cause::Doubt),
        };
        let meta = object.meta();
        // A Pod stays for its grace period without any finalizer.
        let is_ending =
            store::typed::<Job>(&object).is_some_and(|job| job.pod.is_some() && job.may_have_pods());
        if meta.is_deleting() && meta.finalizers.is_empty() && !is_ending {
            self.bury(target, flight, now);
            return None;
        }
        if target.site != Site::Local {
            let manager = &self.basis.store;
            let is_ours = meta.label(keys::ORIGIN) == Some(&self.basis.config.multi_kueue.origin)
                && !federation::is_another_managers(meta, manager);
            let workload = flight.tasks.first().and_then(|task| manager.find(Resource::WORKLOAD, &task.key));
            let is_unlabelled =
                workload.is_some_and(|it| meta.annotation(keys::STAMP_UID) == Some(&it.meta().uid));
            match (self.memory_of(flight), flight.intent) {
                (Some(memory), Intent::Read) if is_ours => {
                    memory.saw_copy(target);
                    memory.read_copy(target.clone());
                }
                (Some(memory), _) if is_ours => memory.saw_copy(target),
                (Some(memory), Intent::Create) => {
                    memory.saw_refusal(target.clone(), "the origin label was removed")
                }
                (Some(memory), _) if is_unlabelled => memory.saw_unlabelled(target.clone(), now),
                (Some(memory), _) => memory.saw_absence(target.clone(), true),
                (None, _) => {}
            }
            if !is_ours {
                self.refuse_if_manager(target, &meta.uid);
                return (flight.intent != Intent::Read).then_some(Cause::Refusal);
            }
        }
        self.confirm_owner(target, flight);
        let changed_nothing =
            flight.basis.as_ref().is_some_and(|(_, version)| *version == meta.resource_version);
        if let Some(patch) = flight.patch.clone().filter(|_| changed_nothing) {
            self.memory_of(flight).into_iter().for_each(|memory| memory.rejected_status.learn(&patch, false));
            self.flights.give_up(target, patch);
            return None;
        }
        store::typed(&object).into_iter().for_each(|check| self.rival.observe(check));
        let delta = self.store_at(&target.site).and_then(|store| store.table(target.resource).reply(object));
        delta.iter().for_each(|delta| self.absorb(&target.site, target.resource, delta, now));
        // Something strips the change, or the reply was old news; repeating either at once would spin.
        (changed_nothing || (delta.is_none() && flight.intent == Intent::Read)).then_some(Cause::Stale)
    }

    fn bury(&mut self, target: &Target, flight: &Flight, now: Time) {
        if let Some((uid, _)) = &flight.basis
            && let Some(delta) = self
                .store_at(&target.site)
                .and_then(|store| store.table(target.resource).bury(&target.key, uid))
        {
            self.absorb(&target.site, target.resource, &delta, now);
        }
        self.confirm_owner(target, flight);
        if target.site != Site::Local && flight.intent == Intent::Read {
            self.memory_of(flight).into_iter().for_each(|memory| memory.saw_absence(target.clone(), false));
        }
    }

    /// A worker that shows the manager's very own object is the manager, by another address.
    fn refuse_if_manager(&mut self, target: &Target, uid: &str) {
        if let Site::Worker(name) = &target.site
            && self.basis.store.find(target.resource, &target.key).is_some_and(|own| own.meta().uid == uid)
            && let Some(remote) = self.fleet.get_mut(name)
        {
            remote.health.recognise_manager();
            self.agenda.now(Task::new(Resource::WORKER, &Key::global(name)));
            self.reconcile_dispatched_to(name);
        }
    }

    /// After a read of a Workload's job, the store's word on that job is final.
    fn confirm_owner(&mut self, target: &Target, flight: &Flight) {
        if let Some(task) =
            flight.tasks.first().filter(|_| target.site == Site::Local && flight.intent == Intent::Read)
            && let Some(account) = self.accounts.get_mut(&task.key)
        {
            account.is_owner_certain = true;
            self.unaccounted.insert(task.key.clone());
        }
    }

    /// A Workload that cannot be written cannot say so itself, so its job is told too.
    fn warn(&mut self, target: &Target, flight: &Flight, reason: &str, why: &str) {
        let (context, Some(task)) = (self.basis.context(flight.sent_at), flight.tasks.first()) else {
            return;
        };
        let Some(object) = context.store.find(task.resource, &task.key) else { return };
        let message = format!("Cannot {} {target}: {why}", flight.verb);
        let unwritten = store::typed(object).filter(|_| *target == task.target());
        let job = unwritten.and_then(|workload| context.owner(workload, false).job());
        self.output.events.extend(job.map(|job| job.warning(reason, &message)));
        self.output.events.push(match store::typed::<Job>(object) {
            Some(job) => job.warning(reason, message),
            None => Event::warning(task.resource, object.meta(), reason, message),
        });
    }

    fn memory_of(&mut self, flight: &Flight) -> Option<&mut DispatchState> {
        let task = flight.tasks.first().filter(|task| task.resource == Resource::WORKLOAD)?;
        Some(
            self.memories.entry(task.key.clone()).or_insert_with(|| DispatchState::of_seen_workload().into()),
        )
    }

    fn held_version(&mut self, target: &Target) -> Option<(String, String)> {
        let meta = self.store_at(&target.site)?.find(target.resource, &target.key)?.meta();
        Some((meta.uid.clone(), meta.resource_version.clone()))
    }
}
