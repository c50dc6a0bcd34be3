//! Finding out whether a worker would take a job, before the manager evicts others for it to run there.
//!
//! Dry runs of the copies show what the worker's API server would refuse. Then a probe shows what its queue
//! would: the estimate knows of quota alone. Without the probe's answer, the hub applies the queue's rules itself.

use std::sync::Arc;

use super::step::Dispatch;
use crate::api::{Outcome, PendingReason, Request, WorkerAnswer, WorkerReason, Workload, keys, quoted};
use crate::federation::copies::build::{as_probe, job_copy};
use crate::federation::copies::dependencies::{Delivery, Undeliverable};
use crate::federation::copies::remote_copy::{CopyRole, why_deactivated};
use crate::federation::placement::trials::Trial;
use crate::federation::workers::namespaces::why_ruled_out;

/// Whether the worker has passed so far, which is false while an answer is awaited.
type Passed = Result<bool, WorkerReason>;

impl Dispatch<'_> {
    pub(super) fn run_trials(&mut self) {
        let (view, now) = (self.view, self.view.context.now);
        let Some(line) = view.in_line.filter(|_| view.job().is_some() && !view.may_run_elsewhere()) else {
            return self.state.job.trials.end();
        };
        for worker in self.state.job.trials.due(view.workload, line.trial, now) {
            let mut trial = self.state.job.trials.take(view.workload, &worker, now);
            if !view.is_up(&worker) || view.selectors(&view.workload.status).why_barred(&worker).is_some() {
                self.state.job.trials.forget_failure(&worker);
                continue;
            }
            // The pauses of a worker that has failed both ways must not add up.
            if self.heed_backoff(&worker).is_err() && self.state.job.trials.why_failed(&worker).is_some() {
                continue;
            }
            match self.advance(&worker, &mut trial) {
                Ok(false) => self.state.job.trials.go_on(worker, trial),
                Ok(true) => {
                    if !self.state.job.trials.has_ever_passed(&worker) {
                        self.state.job.backoffs.forget_refusal(&worker);
                    }
                    self.state.job.trials.pass(worker, &trial, now);
                    self.plan.wake_at(now);
                }
                Err(why) => self.state.job.trials.fail(&worker, why, now),
            }
        }
    }

    fn advance(&mut self, worker: &Arc<str>, trial: &mut Trial) -> Passed {
        let (now, patience) = (self.view.context.now, self.view.context.config.multi_kueue.best_fit.patience);
        trial.is_creatable = trial.is_creatable || self.is_creatable(worker, trial)?;
        if trial.is_creatable && self.is_admissible(worker, trial)? {
            return Ok(true);
        }
        let is_first = self.state.job.trials.why_failed(worker).is_none();
        match trial.asked_at {
            // A queue that is busy, or is StrictFIFO, may say nothing of a Workload that it would admit.
            Some(since) if self.plan.has_elapsed(since, patience, now) => self.judge_without_answer(worker),
            Some(_) => Ok(false),
            // The job holds up its queue during the first trial, so only that one has a time limit.
            None if is_first && self.plan.has_elapsed(trial.since, patience, now) => {
                Err(WorkerReason::OfferUntaken)
            }
            None => Ok(false),
        }
    }

    fn is_creatable(&mut self, worker: &Arc<str>, trial: &mut Trial) -> Passed {
        let view = self.view;
        self.heed_backoff(worker)?;
        let has_team = self.prepare_team(worker);
        self.heed_backoff(worker)?;
        if !has_team {
            return Ok(false);
        }
        if view.is_blocked(worker) {
            return Err(WorkerReason::HoldsEarlierJob);
        }
        let mut delivery = Delivery { view, dependencies: &mut trial.dependencies, plan: self.plan };
        let mut is_creatable = delivery.is_possible(worker).map_err(|why| match why {
            Undeliverable::Manager(why) => WorkerReason::NoDependencies { why: why.to_string() },
            Undeliverable::Worker(why) => why,
        })?;
        let has_offer = view.holds(&view.workload_target(worker));
        let offer = self.next_creation(worker, &view.requested(&view.workload.status)).filter(|_| !has_offer);
        if let Some(offer) = offer {
            is_creatable &= self.dry_run(trial, offer)?;
        }
        let stamp = view.stamp(worker, view.workload.status.attempt());
        for (part, target, copy) in view.pairs(worker, CopyRole::Candidate) {
            if copy.is_none()
                && !part.is_finished()
                && trial.dry_runs.get(&target) != Some(&Outcome::Stored(()))
            {
                let body = job_copy(part, view.workload, view.workload, stamp, view.context);
                let creation = Request::create(target.resource, target.key, body).on_worker(worker);
                is_creatable &= self.dry_run(trial, creation)?;
            }
        }
        Ok(is_creatable)
    }

    fn dry_run(&mut self, trial: &Trial, creation: Request) -> Passed {
        let (kind, key) = (creation.target.resource.kind, &creation.target.key);
        match trial.dry_runs.get(&creation.target) {
            Some(Outcome::Stored(())) => return Ok(true),
            Some(Outcome::Conflict) => return Err(WorkerReason::NameTaken { kind, key: key.clone() }),
            Some(Outcome::Refused(why) | Outcome::Failed(why)) => {
                return Err(WorkerReason::Refused { what: kind.into(), why: quoted(why).into() });
            }
            Some(Outcome::Gone) => return Err(WorkerReason::OfferUntaken),
            // The copy of an earlier attempt has the name until it is removed.
            None if self.view.holds(&creation.target) => {}
            None => self.plan.send(creation.dry_run()),
        }
        Ok(false)
    }

    fn is_admissible(&mut self, worker: &Arc<str>, trial: &mut Trial) -> Passed {
        let view = self.view;
        let requested = view.requested(&view.workload.status);
        let offer = view.copy(worker, CopyRole::Candidate).filter(|_| !view.is_stale(&requested, worker));
        match offer.or(view.copy::<Workload>(worker, CopyRole::Probe)) {
            Some(copy) if !copy.metadata.is_deleting() => {
                trial.asked_at.get_or_insert(view.context.now);
                return judge(copy);
            }
            _ if !view.may_probe(&requested, worker) => return self.judge_without_answer(worker),
            _ if view.holds(&view.workload_target(worker)) => {}
            _ => {
                self.heed_backoff(worker)?;
                let probe = self.next_creation(worker, &requested).map(as_probe);
                probe.into_iter().for_each(|probe| self.create_or_back_off(worker, probe));
            }
        }
        self.heed_backoff(worker).map(|()| false)
    }

    fn judge_without_answer(&self, worker: &str) -> Passed {
        let why = self.view.fleet.get(worker).and_then(|it| why_ruled_out(&it.store, self.view.workload));
        why.map_or(Ok(true), |why| Err(WorkerReason::Inadmissible { why: why.to_string() }))
    }

    fn heed_backoff(&self, worker: &str) -> Result<(), WorkerReason> {
        let backoff = self.state.job.backoffs.current(worker, self.view.context.now);
        backoff.map_or(Ok(()), |it| Err(it.why.clone()))
    }
}

/// Whether the worker's answer leaves only room wanting.
fn judge(copy: &Workload) -> Passed {
    if let Some(why) = why_deactivated(copy) {
        return Err(WorkerReason::Deactivated { why: why.into() });
    }
    let is_ruled_out = PendingReason::of(&copy.status).is_some_and(|why| why.holds_with_room());
    match copy.status.conditions.get(keys::QUOTA_RESERVED).filter(|_| is_ruled_out) {
        Some(answer) => Err(WorkerReason::Inadmissible { why: answer.message.clone() }),
        None => Ok(!WorkerAnswer::of(copy).is_awaited()),
    }
}
