//! Every run of every job: which may start, which may be stopped, and whose result is owed.

use super::workers::Worker;
use super::{Referee, Write};
use crate::api::patch::JsonPath;
use crate::api::{CheckState, Key, Meta, Resource, Time, Workload, keys};
use crate::sim::controllers::{Pod, PodState};
use crate::sim::faults::is_copy;
use crate::sim::objects::{JOB, QUEUE};
use crate::sim::rules::{decision, is_finished};
use crate::sim::server::Server;
use crate::sim::world::{Actor, MANAGER, Verdict};

/// The Workload UID, attempt and worker that identify a run. Parsed here, not by the hub's code, so that a
/// bug in that shows.
#[derive(Clone, Default, PartialEq)]
pub struct Stamp {
    workload: String,
    attempt: String,
    cluster: String,
}

#[derive(Default)]
pub struct History {
    manager: usize,
    /// The job's own `mkhub.dev/failover`.
    failover: Option<String>,
    is_deleted: bool,
    /// One for each time that the manager stored a worker as the winner, oldest first.
    runs: Vec<Run>,
}

#[derive(Default)]
struct Run {
    stamp: Stamp,
    /// The UID of the one job copy that may run, once it has.
    copy: Option<String>,
    /// Whether it succeeded, and when that was decided.
    result: Option<(bool, Time)>,
    /// It failed after a newer winner was stored.
    is_late_failure: bool,
    /// The manager's job has shown it as running.
    was_shown: bool,
    /// Someone chose failover, so it may overlap with the next.
    is_given_up: bool,
    /// The manager has held a reason to stop it.
    may_stop: bool,
    /// On the worker it has been evicted, ended or deleted.
    is_disturbed: bool,
    /// The manager's job has been decided or deleted, so no result is owed.
    is_settled: bool,
    /// The manager shows its result, so its pods' logs must stay.
    is_reported: bool,
    /// Its result was lost in a way that no hub could prevent.
    is_destroyed: bool,
    is_backed_up: bool,
    /// A restore has undone the manager's record of its end.
    is_end_forgotten: bool,
    /// The manager was restored from a backup that lacks it.
    is_forgotten: bool,
}

impl Stamp {
    fn of_copy(copy: &Meta) -> Option<Self> {
        let read = |key| copy.annotation(key).map(str::to_owned);
        let (workload, attempt) = (read(keys::STAMP_UID)?, read(keys::STAMP_ATTEMPT)?);
        Some(Self { workload, attempt, cluster: read(keys::STAMP_CLUSTER)? })
    }

    /// Reads the Workload's `Placed` condition, the manager's record of a run. Also returns its reason.
    fn of_record(workload: &Workload) -> Option<(Self, &str)> {
        let record = workload.status.conditions.get(keys::PLACED)?;
        let words: Vec<_> = record.message.split(' ').collect();
        let (attempt, cluster) = (words[1].to_owned(), words[3].trim_matches('"').to_owned());
        Some((Self { workload: workload.metadata.uid.clone(), attempt, cluster }, &record.reason))
    }
}

impl Run {
    fn pods<'a>(&'a self, pods: &'a [Pod]) -> impl Iterator<Item = &'a Pod> {
        pods.iter().filter(|pod| Some(&pod.job.uid) == self.copy.as_ref())
    }

    fn is_running(&self, pods: &[Pod]) -> bool {
        self.pods(pods).any(|pod| pod.state == PodState::Running)
    }

    fn has_lost_its_copy(&self, write: &Write) -> bool {
        self.pods(write.pods).any(|pod| {
            write.servers[pod.server].get(JOB, &pod.job.key()).is_none_or(|job| job.meta().uid != pod.job.uid)
        })
    }
}

impl History {
    fn is_newest(&self, index: usize) -> bool {
        self.runs[index + 1..].iter().all(|later| later.is_forgotten)
    }
}

impl Referee {
    pub fn judge_start(&mut self, server: usize, job: &Meta, pods: &[Pod]) -> Verdict {
        if !is_copy(job) {
            return Ok(());
        }
        self.count("start");
        let is_offered = Stamp::of_copy(job).is_some_and(|stamp| self.offers.contains(&(stamp, server)));
        let Some((history, index)) = self.run_of(job).filter(|_| is_offered) else {
            return Err("G1: a job started before its winner was stored".into());
        };
        let run = &mut history.runs[index];
        let is_gone =
            run.copy.as_ref() != Some(&job.uid) && run.pods(pods).all(|it| it.state == PodState::Gone);
        if run.is_end_forgotten && run.copy.is_some() && is_gone {
            *run = Run { stamp: run.stamp.clone(), is_forgotten: run.is_forgotten, ..Run::default() };
        }
        if *run.copy.get_or_insert_with(|| job.uid.clone()) != job.uid {
            return Err("G1: a second copy started without an eviction".into());
        }
        if run.is_given_up || run.is_forgotten {
            return Ok(());
        }
        let mut others = history.runs[..index].iter().filter(|other| !other.is_given_up);
        if !history.is_newest(index) {
            Err("G2: a superseded copy started".into())
        } else if others.clone().flat_map(|other| other.pods(pods)).any(|pod| pod.state != PodState::Gone) {
            Err("G1: a job has pods of two runs, and nobody chose that".into())
        } else if others.any(|other| other.result.is_some() && !other.is_destroyed && !other.is_forgotten) {
            Err("G3: a decided job runs again".into())
        } else {
            Ok(())
        }
    }

    pub fn record_result(&mut self, job: &Meta, succeeded: bool, now: Time) {
        if let Some((history, index)) = self.run_of(job) {
            history.runs[index].is_late_failure = !succeeded && !history.is_newest(index);
            history.runs[index].result = Some((succeeded, now));
        }
    }

    pub fn record_backup(&mut self) {
        self.jobs.values_mut().flat_map(|history| &mut history.runs).for_each(|run| run.is_backed_up = true);
    }

    pub fn record_restore(&mut self, restored: &Server, now: Time) {
        self.count("restore");
        self.may_exceed_quota.push(MANAGER);
        restored.all(Resource::WORKER).for_each(|it| self.follow_registration(MANAGER, it, false, now));
        for (uid, history) in self.jobs.iter_mut().filter(|(_, history)| history.manager == MANAGER) {
            history.is_deleted &= restored.all(JOB).all(|job| job.meta().uid != *uid);
            let has_failed_over = history.runs.iter().any(|run| run.is_backed_up && run.is_given_up);
            for run in &mut history.runs {
                run.is_forgotten = !run.is_backed_up;
                // The copy may have gone for a reason that the backup lacks, and then nothing has its result.
                run.is_destroyed |= run.may_stop;
                run.is_end_forgotten = run.may_stop;
                run.is_reported = false;
                // Both runs of a failover are back in the race, and one must lose.
                run.is_given_up |= has_failed_over && run.is_forgotten;
                run.may_stop |= run.is_given_up;
            }
            // The backup lacks the winner that superseded these.
            for index in 0..history.runs.len() {
                history.runs[index].is_late_failure &= !history.is_newest(index);
            }
        }
    }

    /// Whether the Workload was placed on another cluster than `server`.
    pub fn is_placed_beyond(&self, workload: &Workload, server: usize) -> bool {
        let record = Stamp::of_record(workload).map(|(stamp, _)| stamp);
        self.offers.iter().any(|(stamp, place)| Some(stamp) == record.as_ref() && *place != server)
    }

    pub(super) fn follow_job(&mut self, write: &Write) -> Verdict {
        let (old, job) = (write.commit.old.as_ref(), &write.commit.new);
        let history = self.jobs.entry(job.meta().uid.clone()).or_default();
        history.manager = write.server;
        history.failover = job.meta().annotation(keys::FAILOVER).map(str::to_owned);
        if job.json.count("/status/active").is_some_and(|active| active > 0) {
            let newest = history.runs.iter_mut().rfind(|run| !run.is_forgotten);
            newest.into_iter().for_each(|run| run.was_shown |= run.copy.is_some());
        }
        let (shown, is_deleted) = (decision(&job.json), job.meta().is_deleting());
        history.is_deleted = is_deleted;
        for run in history.runs.iter_mut().filter(|_| shown.is_some() || is_deleted) {
            (run.is_settled, run.may_stop) = (true, true);
            run.is_reported &= !is_deleted;
        }
        let Some(succeeded) = shown.filter(|_| old.is_some_and(|old| decision(&old.json).is_none())) else {
            return Ok(());
        };
        // The message of each ending names the copy that reached it.
        let conditions = job.json.items("/status/conditions");
        let is_named = |run: &Run| conditions.iter().any(|it| it.text("/message") == run.copy.as_deref());
        let is_true = |run: &Run| run.result.is_some_and(|(result, _)| result == succeeded);
        match history.runs.iter_mut().find(|run| is_named(run) && is_true(run) && !run.is_late_failure) {
            Some(run) => run.is_reported = true,
            None => return Err("G2: the manager shows a result that no run reached in its turn".into()),
        }
        self.count("result");
        Ok(())
    }

    pub(super) fn follow_workload(&mut self, write: &Write) -> Verdict {
        let new = write.commit.new.typed::<Workload>();
        let (Some(old), Some(owner)) =
            (write.commit.old.as_ref().map(|old| old.typed::<Workload>()), new.metadata.controller())
        else {
            return Ok(());
        };
        self.owners.insert(new.metadata.uid.clone(), owner.uid.clone());
        if new.status.attempt() > old.status.attempt() {
            self.count("eviction");
        }
        if new.metadata.is_deleting() || !new.spec.active {
            let runs = &mut self.jobs.entry(owner.uid.clone()).or_default().runs;
            runs.iter_mut().for_each(|run| run.may_stop = true);
        }
        let Some((stamp, reason)) = Stamp::of_record(new) else { return Ok(()) };
        let was = Stamp::of_record(old).filter(|(earlier, _)| *earlier == stamp).map(|(_, reason)| reason);
        let index = self.place(write, &owner.uid, &stamp, (was, reason));
        let is_given_up =
            reason == "Lost" && was != Some("Lost") && self.judge_loss(write, &owner.uid, index)?;
        if reason == "Found" && was != Some("Found") {
            self.count("adoption");
        }
        let is_assigned = old.status.cluster_name.is_none() && new.status.cluster_name.is_some();
        if is_assigned && was == Some("Lost") {
            self.count("take-back");
        }

        let is_sent_away = reason == "Lost"
            || self.hosts(write.server, &stamp).any(|it| it.was_drained || it.was_out_of_service);
        let history = self.jobs.entry(owner.uid.clone()).or_default();
        if is_assigned && !history.is_newest(index) {
            return Err("G2: a superseded copy won".into());
        }
        let run = &mut history.runs[index];
        // A hub whose watch is behind may place a job that has just been deleted.
        run.is_settled |= history.is_deleted;
        run.may_stop |= history.is_deleted || (was == Some("Found") && run.is_disturbed);
        run.is_given_up = is_given_up || (run.is_given_up && reason == "Lost");
        let has_failed_check = [CheckState::Retry, CheckState::Rejected]
            .into_iter()
            .any(|state| new.status.checks_in(state).next().is_some());
        let is_healthy = run.was_shown && !run.may_stop && !run.is_disturbed && run.is_running(write.pods);
        if has_failed_check && is_healthy && !is_sent_away {
            return Err("G5: a healthy run is evicted for no cause".into());
        }
        run.may_stop |= has_failed_check || new.status.is_evicted() || new.status.is_finished();
        Ok(())
    }

    /// Finds the run that a stored record names, or adds it as the newest.
    fn place(
        &mut self,
        write: &Write,
        job: &str,
        stamp: &Stamp,
        (was, reason): (Option<&str>, &str),
    ) -> usize {
        let (runs, workers) = (&mut self.jobs.entry(job.to_owned()).or_default().runs, &self.workers);
        let known = runs.iter().rposition(|run| run.stamp == *stamp);
        // After a restore, an attempt's number comes round again.
        let is_reused =
            write.servers[write.server].is_restored && was == Some("Stopped") && reason == "Assigned";
        if let Some(index) = known.filter(|index| !runs[*index].is_forgotten && !is_reused) {
            return index;
        }
        let route = workers.get(&(write.server, stamp.cluster.clone())).and_then(|it| it.servers.last());
        let is_found = |run: &Run| {
            !is_reused
                && !run.has_lost_its_copy(write)
                && (reason == "Found" || run.pods(write.pods).all(|pod| Some(&pod.server) == route))
        };
        let found = known.filter(|index| is_found(&runs[*index])).map(|index| runs.remove(index));
        for run in runs.iter_mut() {
            // With no record of a run, a hub knows of it only while it can see a copy at work. To wait
            // for every worker instead would let one bad worker stop all jobs.
            let host = workers.get(&(write.server, run.stamp.cluster.clone()));
            let was_unseen = host.is_some_and(|it| it.was_unseen || it.was_out_of_service);
            run.is_given_up |=
                run.is_forgotten && (was_unseen || !run.was_shown || run.may_stop || run.is_disturbed);
            run.may_stop |= run.is_given_up || !run.is_forgotten;
        }
        runs.push(Run { stamp: stamp.clone(), is_forgotten: false, ..found.unwrap_or_default() });
        runs.len() - 1
    }

    /// Returns whether someone chose to give the run up. Without that, it must never have begun.
    fn judge_loss(&mut self, write: &Write, job: &str, index: usize) -> Result<bool, String> {
        let (history, settings) = (&self.jobs[job], &self.config.multi_kueue);
        let (stamp, has_begun) = (history.runs[index].stamp.clone(), history.runs[index].copy.is_some());
        let queue = write.servers[write.server].get(Resource::CLUSTER_QUEUE, &Key::global(QUEUE));
        let choice =
            history.failover.as_deref().or(queue.and_then(|it| it.meta().annotation(keys::FAILOVER)));
        let choice = choice.map(|value| value == "always").or(settings.fails_over.then_some(true));
        let timeout = settings.worker_lost_timeout;
        if self.hosts(write.server, &stamp).any(|it| it.was_out_of_service) {
            self.count("loss by a person's word");
            return Ok(true);
        }
        if !self.hosts(write.server, &stamp).any(|it| it.has_been_overdue(timeout, write.now)) {
            return Err(format!("G1: {} was given up before workerLostTimeout", stamp.cluster));
        }
        match choice {
            Some(true) => self.count("loss"),
            Some(false) => return Err("G1: a job that must never fail over was given up".into()),
            None if has_begun => return Err("G1: a run was given up, and nobody chose failover".into()),
            None => self.count("loss before the start"),
        }
        Ok(choice.is_some())
    }

    pub(super) fn follow_copy(&mut self, write: &Write) -> Verdict {
        let (old, copy, is_job) =
            (write.commit.old.as_ref(), &write.commit.new, write.commit.resource == JOB);
        let workload = (!is_job).then(|| copy.typed::<Workload>());
        if old.is_none() && !is_job {
            self.offers.extend(Stamp::of_copy(copy.meta()).map(|stamp| (stamp, write.server)));
        }
        if copy.meta().is_deleting() && old.is_some_and(|old| !old.meta().is_deleting()) {
            self.judge_kill(write)?;
            if is_job {
                self.judge_removal(write)?;
            }
        }
        if let Some((history, index)) = self.run_of(copy.meta()) {
            history.runs[index].is_disturbed |= copy.meta().is_deleting()
                || workload.is_some_and(|it| it.status.is_evicted() || it.status.is_finished());
        }
        Ok(())
    }

    fn judge_kill(&mut self, write: &Write) -> Verdict {
        let Some((manager, (history, index))) = write.manager.zip(self.run_of(write.commit.new.meta()))
        else {
            return Ok(());
        };
        let run = &history.runs[index];
        // A copy that nobody owns is collected if it waits, and it may start just then.
        let seemed_to_wait = run.is_forgotten && (run.is_disturbed || !run.was_shown);
        let is_here = run.pods(write.pods).any(|pod| pod.server == write.server);
        let victim = run
            .copy
            .clone()
            .filter(|_| is_here && run.is_running(write.pods) && !run.may_stop && !seemed_to_wait);
        let stamp = run.stamp.clone();
        let Some(victim) = victim else { return Ok(()) };
        // Where only the Workload copy can be seen, that is what a person discards.
        let copy = write.commit.new.meta();
        let is_condemned = |it: &mut Worker| {
            it.was_out_of_service || it.discarded.contains(&victim) || it.discarded.contains(&copy.uid)
        };
        if !self.hosts(manager, &stamp).any(is_condemned) {
            return Err("G5: a running copy is removed without a reason that the manager holds".into());
        }
        self.run_of(copy).into_iter().for_each(|(history, index)| history.runs[index].may_stop = true);
        Ok(())
    }

    fn judge_removal(&mut self, write: &Write) -> Verdict {
        let (copy, worker) = (&write.commit.new, &write.servers[write.server]);
        let period = self.config.multi_kueue.keep_finished_copies;
        let is_out_of_service = write
            .manager
            .zip(Stamp::of_copy(copy.meta()))
            .is_some_and(|(manager, stamp)| self.hosts(manager, &stamp).any(|it| it.was_out_of_service));
        let Some((history, index)) = self.run_of(copy.meta()) else { return Ok(()) };
        let (is_newest, manager) = (history.is_newest(index), &write.servers[history.manager]);
        let run = &mut history.runs[index];
        if write.actor == Actor::Person {
            // Once the Workload copy has the result, the job copy is not needed. Until then nothing else has it.
            let has_result = |it: &Workload| {
                Stamp::of_copy(&it.metadata).as_ref() == Some(&run.stamp)
                    && it
                        .status
                        .holding(keys::FINISHED)
                        .is_some_and(|end| ["Succeeded", "Failed"].contains(&&*end.reason))
            };
            run.is_destroyed |= !worker.all(Resource::WORKLOAD).any(|it| has_result(it.typed()));
            return Ok(());
        }
        let Some((succeeded, end)) = run.result.filter(|_| run.copy.as_ref() == Some(&copy.meta().uid))
        else {
            return Ok(());
        };
        // Deleting a Workload supersedes its run, even one that no newer winner has replaced.
        let has_record = manager.all(Resource::WORKLOAD).any(|it| it.meta().uid == run.stamp.workload);
        let counts = succeeded || (is_newest && (has_record || !run.is_given_up));
        // Stored times are cut to whole seconds.
        let is_early = write.now.since(end).as_secs() + 1 < period.as_secs();
        if counts && !run.is_settled && !run.is_destroyed && !run.is_forgotten {
            Err("G3: a result was deleted before the manager held it".into())
        } else if run.is_reported && is_early && (is_finished(&copy.json) || !is_out_of_service) {
            Err("G3: a finished job's logs were deleted early".into())
        } else {
            Ok(())
        }
    }

    fn run_of(&mut self, copy: &Meta) -> Option<(&mut History, usize)> {
        let stamp = Stamp::of_copy(copy)?;
        let history = self.jobs.get_mut(self.owners.get(&stamp.workload)?)?;
        let own = history.runs.iter().position(|run| run.copy.as_ref() == Some(&copy.uid));
        let index = own.or_else(|| history.runs.iter().rposition(|run| run.stamp == stamp))?;
        Some((history, index))
    }
}
