//! Sending what a decision asked for, and taking in how each request ended.

use super::Hub;
use super::in_flight::{PendingRequest, SetbackCause};
use super::reader::Reply;
use super::work_queue::Task;
use crate::api::{Event, Intent, Outcome, Plan, Resource, Site, Target, Time};
use crate::federation::{CopyOwner, DispatchState, dependencies, is_team_object};
use crate::jobs::Job;
use crate::store;

impl Hub {
    pub(super) fn carry_out(&mut self, task: &Task, plan: Plan, now: Time) {
        self.output.events.extend(plan.events);
        if let Some(time) = plan.deadline {
            self.work.at(task.clone(), time);
        }
        for mut request in plan.requests {
            let decided_on = self.held_version(&request.target);
            match self.in_flight.start(task, &mut request, decided_on, now) {
                Ok(()) => self.output.requests.push(request),
                Err(Some(time)) => self.work.at(task.clone(), time),
                Err(None) => {}
            }
        }
    }

    pub fn finish(&mut self, target: &Target, outcome: Outcome<Reply>, now: Time) {
        let Some(pending) = self.in_flight.end(target) else { return };
        if self.is_metering() {
            self.meter.count_reply(self.local.context(now), target, &pending, &outcome);
        }
        self.provisions.record(target, &pending, &outcome);
        if pending.intent == Intent::DryRun {
            let outcome = outcome.map(drop);
            self.state_of(&pending).into_iter().for_each(|state| state.saw_dry_run(target, outcome.clone()));
            return self.resume(target, pending.tasks);
        }
        if dependencies::RESOURCES.contains(&target.resource) {
            return self.finish_dependency(target, pending, &outcome.map(Reply::into_dependency), now);
        }
        if is_team_object(target) {
            return self.finish_team_object(target, pending, outcome.map(drop), now);
        }
        if target.resource == Resource::LISTED_PODS {
            return self.finish_pod_list(target, pending, &outcome, now);
        }
        if target.resource == Resource::POD_WARNINGS {
            return self.finish_warnings(target, pending, &outcome, now);
        }
        let is_copy_creation = target.site != Site::Local && pending.intent == Intent::Create;
        let cause = match outcome {
            Outcome::Stored(reply) => self.store_reply(target, &pending, reply, now),
            Outcome::Gone => {
                self.absorb_absence(target, &pending, now);
                None
            }
            Outcome::Conflict => {
                if is_copy_creation {
                    self.state_of(&pending).into_iter().for_each(|state| state.saw_name_clash(target));
                }
                Some(SetbackCause::Stale)
            }
            Outcome::Refused(why) if is_copy_creation => {
                self.state_of(&pending).into_iter().for_each(|state| state.saw_refusal(target, &why));
                Some(SetbackCause::Refusal)
            }
            // The worker stops a job without a Workload, so one that cannot be asked for holds nothing up.
            Outcome::Refused(_) if self.is_read_of_unwatched(target, &pending) => {
                self.absorb_absence(target, &pending, now);
                None
            }
            Outcome::Refused(why) => {
                if let Some((patch, state)) = pending.patch.as_ref().zip(self.state_of(&pending)) {
                    state.saw_futile_status(patch, true);
                }
                self.warn(target, &pending, "RequestRefused", &why);
                Some(SetbackCause::Refusal)
            }
            Outcome::Failed(why) => {
                let setback = self.in_flight.fail(target, pending.intent, SetbackCause::Doubt, now);
                let is_hopeless = setback.is_hopeless();
                if setback.shows_unwritable() && target.site == Site::Local {
                    self.warn(target, &pending, "RequestFailed", &why);
                } else if is_hopeless && self.is_read_of_unwatched(target, &pending) {
                    self.absorb_absence(target, &pending, now);
                } else if is_hopeless && is_copy_creation {
                    self.state_of(&pending).into_iter().for_each(|state| state.saw_refusal(target, &why));
                }
                return self.resume(target, pending.tasks);
            }
        };
        match cause {
            // The watch has brought the newer version already.
            Some(SetbackCause::Stale) if self.held_version(target) != pending.decided_on => {}
            Some(cause) => drop(self.in_flight.fail(target, pending.intent, cause, now)),
            None => {
                self.in_flight.succeed(target, pending.intent);
                if target.resource == Resource::WORKER {
                    self.workers.count_report(&target.key.name, !pending.events.is_empty(), now);
                }
                self.output.events.extend(pending.events);
            }
        }
        self.resume(target, pending.tasks);
    }

    /// These never enter a store. All that waited for the object learn how the request ended.
    fn finish_dependency(&mut self, target: &Target, pending: PendingRequest, outcome: &Outcome, now: Time) {
        match outcome {
            Outcome::Failed(_) => drop(self.in_flight.fail(target, pending.intent, SetbackCause::Doubt, now)),
            Outcome::Conflict => drop(self.in_flight.fail(target, pending.intent, SetbackCause::Stale, now)),
            _ => self.in_flight.succeed(target, pending.intent),
        }
        for task in pending.tasks {
            self.dispatches.state_of_sender(&task.key).saw_dependency(target, outcome);
            self.work.now(task);
        }
    }

    /// All that waited for the list learn of their own pods.
    fn finish_pod_list(
        &mut self,
        target: &Target,
        pending: PendingRequest,
        outcome: &Outcome<Reply>,
        now: Time,
    ) {
        let answer = self.answer_to_list(target, pending.intent, outcome, now, Reply::pods);
        for task in pending.tasks {
            if let Some(list) = answer {
                match &target.site {
                    Site::Worker(name) if task.resource == Resource::WORKLOAD => self
                        .dispatches
                        .state(&task.key)
                        .map(|it| it.saw_pods(name, pending.sent_at, list, now)),
                    _ => self.pod_searches.get_mut(&task).map(|it| it.observe(pending.sent_at, list, now)),
                };
            }
            self.work.now(task);
        }
    }

    /// All that waited for the Events are given them. After a failure they ask again.
    fn finish_warnings(
        &mut self,
        target: &Target,
        pending: PendingRequest,
        outcome: &Outcome<Reply>,
        now: Time,
    ) {
        let answer = self.answer_to_list(target, pending.intent, outcome, now, Reply::warnings);
        for task in pending.tasks {
            answer.iter().for_each(|warnings| self.troubles.saw_warnings(&task.key, warnings.clone(), now));
            self.work.soon(task);
        }
    }

    /// `Some(None)` is a refusal. Anything else but the list is a failure, which delays the next request.
    fn answer_to_list<'a, T>(
        &mut self,
        target: &Target,
        intent: Intent,
        outcome: &'a Outcome<Reply>,
        now: Time,
        read: fn(&'a Reply) -> Option<T>,
    ) -> Option<Option<T>> {
        let answer = match outcome {
            Outcome::Stored(reply) => read(reply).map(Some),
            Outcome::Refused(_) => Some(None),
            _ => None,
        };
        if answer.is_none() {
            self.in_flight.fail(target, intent, SetbackCause::Doubt, now);
        }
        answer
    }

    fn is_read_of_unwatched(&mut self, target: &Target, pending: &PendingRequest) -> bool {
        pending.intent == Intent::Read
            && target.site != Site::Local
            && self.store_at(&target.site).is_some_and(|store| !store.is_listed(target.resource))
    }

    /// A job's Workloads wait for writes to the job too, before they release quota.
    fn resume(&mut self, target: &Target, tasks: Vec<Task>) {
        if target.site == Site::Local {
            self.owners.queue_workloads_of(
                self.local.store(),
                &Task::new(target.resource, &target.key),
                &mut self.work,
            );
            if target.resource == Resource::WORKLOAD {
                self.work.outdate([target.key.clone()]);
            }
        }
        tasks.into_iter().for_each(|task| self.work.now(task));
    }

    /// Returns a cause if the request must not simply be repeated.
    fn store_reply(
        &mut self,
        target: &Target,
        pending: &PendingRequest,
        reply: Reply,
        now: Time,
    ) -> Option<SetbackCause> {
        // A worker's reply may be about anything.
        let object = match reply {
            Reply::Object(object) if object.meta().key() == target.key => object,
            _ => return Some(SetbackCause::Doubt),
        };
        let meta = object.meta();
        // A Pod stays for its grace period without any finalizer.
        let is_ending =
            store::typed::<Job>(&object).is_some_and(|job| job.pod.is_some() && job.may_have_pods());
        if meta.is_deleting() && meta.finalizers.is_empty() && !is_ending {
            self.absorb_absence(target, pending, now);
            return None;
        }
        if target.site != Site::Local {
            let context = self.local.context(now);
            let workload =
                pending.tasks.first().and_then(|task| context.store.find(Resource::WORKLOAD, &task.key));
            let owner = CopyOwner::of(meta, workload.map(|workload| workload.meta()), context);
            self.state_of(pending)
                .into_iter()
                .for_each(|state| state.saw_reply(target, owner, pending.intent, now));
            if owner != CopyOwner::ThisHub {
                self.refuse_if_manager(target, &meta.uid);
                return (pending.intent != Intent::Read).then_some(SetbackCause::Refusal);
            }
        }
        self.confirm_owner(target, pending);
        let changed_nothing =
            pending.decided_on.as_ref().is_some_and(|(_, version)| *version == meta.resource_version);
        if let Some(patch) = pending.patch.clone().filter(|_| changed_nothing) {
            self.state_of(pending).into_iter().for_each(|state| state.saw_futile_status(&patch, false));
            self.in_flight.give_up(target, patch);
            return None;
        }
        store::typed(&object).into_iter().for_each(|check| self.workers.observe_check(check));
        let delta = self.store_at(&target.site).and_then(|store| store.table(target.resource).reply(object));
        delta.iter().for_each(|delta| self.absorb(&target.site, target.resource, delta, now));
        // Something strips the change, or the reply was old news; repeating either at once would spin.
        (changed_nothing || (delta.is_none() && pending.intent == Intent::Read))
            .then_some(SetbackCause::Stale)
    }

    fn absorb_absence(&mut self, target: &Target, pending: &PendingRequest, now: Time) {
        if let Some((uid, _)) = &pending.decided_on
            && let Some(delta) = self
                .store_at(&target.site)
                .and_then(|store| store.table(target.resource).bury(&target.key, uid))
        {
            self.absorb(&target.site, target.resource, &delta, now);
        }
        self.confirm_owner(target, pending);
        if target.site != Site::Local && pending.intent == Intent::Read {
            self.state_of(pending).into_iter().for_each(|state| state.saw_absence(target));
        }
    }

    /// A worker that shows the manager's very own object is the manager, by another address.
    fn refuse_if_manager(&mut self, target: &Target, uid: &str) {
        if let Site::Worker(name) = &target.site
            && self.local.store().find(target.resource, &target.key).is_some_and(|own| own.meta().uid == uid)
            && self.workers.recognise_as_manager(name)
        {
            self.work.now(Task::worker(name));
            self.dispatches.sweep(Some(name), &mut self.work);
        }
    }

    /// After a read of a Workload's job, the store's word on that job is final.
    fn confirm_owner(&mut self, target: &Target, pending: &PendingRequest) {
        if let Some(task) =
            pending.tasks.first().filter(|_| target.site == Site::Local && pending.intent == Intent::Read)
        {
            self.workloads.confirm_owner(&task.key, &mut self.work);
        }
    }

    /// A Workload that cannot be written cannot say so itself, so its job is told too.
    fn warn(&mut self, target: &Target, pending: &PendingRequest, reason: &str, why: &str) {
        let (context, Some(task)) = (self.local.context(pending.sent_at), pending.tasks.first()) else {
            return;
        };
        let Some(object) = context.store.find(task.resource, &task.key) else { return };
        let message = format!("Cannot {} {target}: {why}", pending.verb);
        let unwritten = store::typed(object).filter(|_| *target == task.target());
        let job = unwritten.and_then(|workload| context.owner(workload, false).job());
        self.output.events.extend(job.map(|job| job.warning(reason, &message)));
        self.output.events.push(match store::typed::<Job>(object) {
            Some(job) => job.warning(reason, message),
            None => Event::warning(task.resource, object.meta(), reason, message),
        });
    }

    fn state_of(&mut self, pending: &PendingRequest) -> Option<&mut DispatchState> {
        let task = pending.tasks.first().filter(|task| task.resource == Resource::WORKLOAD)?;
        Some(self.dispatches.state_of_sender(&task.key))
    }

    fn held_version(&mut self, target: &Target) -> Option<(String, String)> {
        let meta = self.store_at(&target.site)?.find(target.resource, &target.key)?.meta();
        Some((meta.uid.clone(), meta.resource_version.clone()))
    }
}
