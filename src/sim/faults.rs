//! What goes wrong, and what people do. Every fault ends by itself.

use serde_json::json;

use super::objects::{self, CHECK, JOB, QUEUE};
use super::rules::is_finished;
use super::server::Stored;
use super::world::{MANAGER, NAMES, STORM_END, Verdict, WORKERS, World};
use crate::api::patch::JsonPath;
use crate::api::{Key, Meta, Operation, Request, Resource, Site, keys};

type Fault = fn(&mut World, Occasion) -> Verdict;

/// What is drawn for one fault: a worker's server index and name, and a duration in milliseconds.
#[derive(Clone, Copy)]
struct Occasion {
    worker: usize,
    name: &'static str,
    lasting: u64,
}

/// Each seed draws a few of these. A fault that is listed twice is twice as likely. Add new ones at the end,
/// because the seeds of `the_guarantees_hold_in_rare_courses` depend on the order.
const FAULTS: &[Fault] = &[
    |world, it| world.cut_worker(it, 0),
    |world, it| world.cut_worker(it, 0),
    |world, it| world.cut_worker(it, 15_000),
    World::lose_the_only_worker,
    World::flap,
    World::isolate_manager,
    |world, _| world.kill_between_requests(MANAGER),
    |world, _| world.kill_between_requests(MANAGER),
    |world, it| world.kill_between_requests(it.worker),
    World::kill_manager,
    World::expire_a_watch,
    World::take_secret,
    World::unregister,
    World::unlist,
    World::point_check_elsewhere,
    World::refuse_copies,
    World::rewrite_copies,
    World::remove_local_queue,
    World::delete_a_copy,
    World::delete_namespace,
    World::plant_strangers,
    World::preempt_on_worker,
    World::deactivate,
    World::delete_manager_workload,
    World::reuse_name,
    |world, it| world.mark(it, keys::CORDON),
    |world, it| world.mark(it, keys::DRAIN),
    |world, it| world.mark(it, keys::DRAIN),
    |world, it| world.mark(it, keys::OUT_OF_SERVICE),
    World::cut_and_give_up,
    |world, it| world.back_up_and_restore(it.lasting / 2),
    |world, it| world.back_up_and_restore(it.lasting / 4),
    World::share_worker,
    World::repoint_secret,
    World::repoint_secret,
    World::slow_pods_down,
    |world, it| {
        world.slow_pods_down(it).and_then(|()| world.soon(it, |world, it| world.mark(it, keys::DRAIN)))
    },
    |world, it| world.slow_pods_down(it).and_then(|()| world.soon(it, World::delete_a_copy)),
    World::break_a_kind,
    World::break_a_kind,
    World::clean_up_while_the_hub_is_down,
    |world, it| world.cut_worker(it, 0).and_then(|()| world.soon(it, World::reuse_name)),
];
/// By now every fault has ended.
const CALM: u64 = 100_000;

impl World {
    pub fn plan_faults(&mut self) {
        for node in 0..self.nodes.len() {
            self.nodes[node].is_unreliable = self.one_in(if node == MANAGER { 2 } else { 4 });
        }
        let faults = &FAULTS[..self.first_faults.unwrap_or(FAULTS.len())];
        for _ in 0..self.random.u32(1..7) {
            let (fault, which) =
                (faults[self.random.usize(..faults.len())], self.random.usize(..WORKERS.len()));
            let lasting =
                if self.one_in(3) { self.random.u64(100..5_000) } else { self.random.u64(10_000..40_000) };
            let occasion = Occasion { worker: WORKERS[which], name: NAMES[which].0, lasting };
            let window = if self.random.bool() { 0..STORM_END / 3 } else { 0..STORM_END };
            self.after(window, move |world| fault(world, occasion));
        }
    }

    /// Schedules `step`, which ends the fault, for when its duration is over.
    fn undo(&mut self, it: Occasion, step: impl Fn(&mut Self) -> Verdict + Clone + 'static) -> Verdict {
        self.after(it.lasting..it.lasting + 1, step.clone());
        // A restore can bring the fault back.
        self.at(CALM, move |world| if world.servers[MANAGER].is_restored { step(world) } else { Ok(()) });
        Ok(())
    }

    /// Starts a second fault while the first lasts.
    fn soon(&mut self, it: Occasion, fault: Fault) -> Verdict {
        self.after(0..it.lasting, move |world| fault(world, Occasion { lasting: it.lasting / 2, ..it }));
        Ok(())
    }

    fn cut_worker(&mut self, it: Occasion, longest_notice: u64) -> Verdict {
        let notice = self.random.u64(0..=longest_notice);
        self.cut(MANAGER, it.worker, notice, it.lasting);
        Ok(())
    }

    /// The other worker refuses copies, so the job cannot move, and can be taken back when this one returns.
    fn lose_the_only_worker(&mut self, it: Occasion) -> Verdict {
        let other = WORKERS[usize::from(it.worker == WORKERS[0])];
        self.refuse(Occasion { worker: other, lasting: 30_000, ..it }, vec![Resource::WORKLOAD])?;
        let lasting = self.random.u64(10_000..20_000);
        self.cut_worker(Occasion { lasting, ..it }, 0)
    }

    fn flap(&mut self, it: Occasion) -> Verdict {
        for _ in 0..5 {
            self.after(0..it.lasting, move |world| {
                world.cut_worker(Occasion { lasting: it.lasting / 20, ..it }, 0)
            });
        }
        Ok(())
    }

    fn isolate_manager(&mut self, it: Occasion) -> Verdict {
        let servers = if self.random.bool() { 0..self.servers.len() } else { MANAGER..MANAGER + 1 };
        for server in servers {
            let notice = self.random.u64(0..15_000);
            self.cut(MANAGER, server, notice, it.lasting);
        }
        Ok(())
    }

    /// Kills the hub between two of its next requests.
    fn kill_between_requests(&mut self, node: usize) -> Verdict {
        self.nodes[node].requests_until_killed = Some(self.random.u32(0..12));
        self.at(STORM_END, move |world| {
            world.nodes[node].requests_until_killed = None;
            Ok(())
        });
        Ok(())
    }

    fn kill_manager(&mut self, _: Occasion) -> Verdict {
        self.kill_hub(MANAGER);
        Ok(())
    }

    fn expire_a_watch(&mut self, it: Occasion) -> Verdict {
        let site = if self.random.bool() { Site::Local } else { Site::Worker(it.name.into()) };
        let resource = self.job_or_workload();
        self.expire_watch(MANAGER, site, resource);
        Ok(())
    }

    fn take_secret(&mut self, it: Occasion) -> Verdict {
        self.remove_secret(it.name, it.lasting);
        Ok(())
    }

    fn unregister(&mut self, it: Occasion) -> Verdict {
        self.delete(MANAGER, Resource::WORKER, |held| held.meta().name == it.name, false)?;
        self.undo(it, move |world| world.by_hand(MANAGER, objects::worker(it.name)))
    }

    fn unlist(&mut self, it: Occasion) -> Verdict {
        let list = |world: &mut Self, names: &[&str]| {
            world.patch(
                MANAGER,
                Resource::WORKER_LIST,
                Key::global("all"),
                json!({"spec": {"clusters": names}}),
            )
        };
        list(self, &[it.name])?;
        self.undo(it, move |world| list(world, &["a", "b"]))
    }

    fn mark(&mut self, it: Occasion, annotation: &'static str) -> Verdict {
        self.annotate_worker(it.name, annotation, Some("upgrade"))?;
        self.undo(it, move |world| world.annotate_worker(it.name, annotation, None))
    }

    fn cut_and_give_up(&mut self, it: Occasion) -> Verdict {
        self.cut_worker(it, 0)?;
        self.soon(it, |world, it| world.mark(it, keys::OUT_OF_SERVICE))
    }

    /// The second manager has the same origin, the same name for the worker, and a job of its own.
    fn share_worker(&mut self, it: Occasion) -> Verdict {
        self.referee.count("second manager");
        let manager = self.add_cluster(true)?;
        self.nodes[manager].secrets = vec![(it.name.into(), it.worker)];
        self.register(manager, &[it.name])?;
        // With no other worker, a job of the same name must wait for the first manager's kept copy to go.
        let is_name_freed = self.referee.config.multi_kueue.keep_finished_copies.as_millis() < CALM.into();
        let name = if is_name_freed && self.random.bool() { "one".into() } else { format!("of-{manager}") };
        self.submit(manager, &name, 1)
    }

    fn repoint_secret(&mut self, it: Occasion) -> Verdict {
        self.referee.count("repointed Secret");
        let mut other = WORKERS[usize::from(it.worker == WORKERS[0])];
        if self.random.bool() {
            other = self.add_cluster(false)?;
            self.servers[other].is_abandoned = true;
        }
        self.point_secret(it.name, other);
        self.after(it.lasting..it.lasting + 1, move |world| {
            world.point_secret(it.name, it.worker);
            Ok(())
        });
        Ok(())
    }

    fn slow_pods_down(&mut self, it: Occasion) -> Verdict {
        self.servers[it.worker].has_slow_pods = true;
        self.servers[it.worker].has_loose_pods = self.random.bool();
        self.undo(it, move |world| {
            world.servers[it.worker].has_slow_pods = false;
            Ok(())
        })
    }

    fn break_a_kind(&mut self, it: Occasion) -> Verdict {
        if self.servers[it.worker].broken.is_some() {
            return Ok(());
        }
        let resource = [JOB, JOB, Resource::CLUSTER_QUEUE, Resource::POD_GROUP][self.random.usize(..4)];
        self.servers[it.worker].has_hidden_its_queues |= resource == Resource::CLUSTER_QUEUE;
        let set = move |world: &mut Self, broken| {
            world.trace(|| format!("[{}] cannot serve {broken:?}", it.worker));
            world.servers[it.worker].broken = broken;
            world.relist(it.worker, resource);
            Ok(())
        };
        self.after(it.lasting..it.lasting + 1, move |world| set(world, None));
        set(self, Some(resource))
    }

    fn clean_up_while_the_hub_is_down(&mut self, it: Occasion) -> Verdict {
        self.kill_hub_for(MANAGER, it.lasting..it.lasting + 1_000);
        self.after(it.lasting / 2..it.lasting, move |world| {
            let is_chosen = |job: &Stored| is_copy(job.meta()) && is_finished(&job.json);
            WORKERS.into_iter().try_for_each(|worker| world.delete(worker, JOB, is_chosen, false))
        });
        Ok(())
    }

    fn point_check_elsewhere(&mut self, it: Occasion) -> Verdict {
        let point = |world: &mut Self, name: &str| {
            world.patch(
                MANAGER,
                Resource::CHECK,
                Key::global(CHECK),
                json!({"spec": {"parameters": {"name": name}}}),
            )
        };
        let name = if self.random.bool() { "few" } else { "missing" };
        point(self, name)?;
        self.undo(it, move |world| point(world, "all"))
    }

    fn refuse_copies(&mut self, it: Occasion) -> Verdict {
        let resource = self.job_or_workload();
        self.refuse(it, vec![resource])
    }

    fn refuse(&mut self, it: Occasion, resources: Vec<Resource>) -> Verdict {
        self.servers[it.worker].refused = resources;
        self.undo(it, move |world| {
            world.servers[it.worker].refused.clear();
            Ok(())
        })
    }

    fn rewrite_copies(&mut self, it: Occasion) -> Verdict {
        self.servers[it.worker].rewrites_jobs = true;
        self.undo(it, move |world| {
            world.servers[it.worker].rewrites_jobs = false;
            Ok(())
        })
    }

    fn remove_local_queue(&mut self, it: Occasion) -> Verdict {
        self.delete(it.worker, Resource::LOCAL_QUEUE, |held| held.meta().name == QUEUE, false)?;
        self.undo(it, move |world| world.by_hand(it.worker, objects::local_queue()))
    }

    fn delete_a_copy(&mut self, it: Occasion) -> Verdict {
        let (resource, foreground) = (self.job_or_workload(), self.random.bool());
        self.delete(it.worker, resource, |held| is_copy(held.meta()), foreground && resource == JOB)
    }

    fn delete_namespace(&mut self, it: Occasion) -> Verdict {
        self.delete(it.worker, JOB, |held| is_copy(held.meta()), false)?;
        self.delete(it.worker, Resource::WORKLOAD, |held| is_copy(held.meta()), false)?;
        self.refuse(it, vec![JOB, Resource::WORKLOAD])
    }

    /// A job with the name of ours, another hub's copy, and an orphan of our own.
    fn plant_strangers(&mut self, it: Occasion) -> Verdict {
        let mut stranger = objects::job(1, false);
        stranger.put("/metadata/labels", self.random.bool().then(|| json!({keys::ORIGIN: "another-hub"})));
        self.by_hand(it.worker, Request::create(JOB, objects::key("one"), stranger))?;
        self.by_hand(it.worker, objects::stray_workload("theirs", "another-hub"))?;
        self.by_hand(it.worker, objects::stray_workload("orphan", "multikueue"))?;
        self.undo(it, move |world| {
            world.delete(it.worker, JOB, |held| held.meta().name == "one" && !is_copy(held.meta()), false)
        })
    }

    fn preempt_on_worker(&mut self, it: Occasion) -> Verdict {
        let job = objects::job(self.referee.quota[it.worker], true);
        self.by_hand(it.worker, Request::create(JOB, objects::key("local"), job))
    }

    fn deactivate(&mut self, it: Occasion) -> Verdict {
        let Some(key) =
            self.servers[MANAGER].all(Resource::WORKLOAD).next().map(|workload| workload.meta().key())
        else {
            return Ok(());
        };
        self.patch(MANAGER, Resource::WORKLOAD, key.clone(), json!({"spec": {"active": false}}))?;
        let it = Occasion { lasting: it.lasting / self.random.u64(1..100), ..it };
        self.undo(it, move |world| {
            world.patch(MANAGER, Resource::WORKLOAD, key.clone(), json!({"spec": {"active": true}}))
        })
    }

    fn delete_manager_workload(&mut self, _: Occasion) -> Verdict {
        self.delete(MANAGER, Resource::WORKLOAD, |held| held.meta().name.starts_with("job-one"), false)
    }

    fn reuse_name(&mut self, _: Occasion) -> Verdict {
        self.delete(MANAGER, JOB, |held| held.meta().name == "one", false)?;
        self.after(0..500, |world| world.submit(MANAGER, "one", 1));
        Ok(())
    }

    fn delete(
        &mut self,
        server: usize,
        resource: Resource,
        is_chosen: impl Fn(&Stored) -> bool,
        foreground: bool,
    ) -> Verdict {
        let deletion = |meta: &Meta| {
            Request::new(
                resource,
                meta.key(),
                Operation::Delete { uid: meta.uid.clone(), version: None, foreground },
            )
        };
        let chosen: Vec<_> = self.servers[server]
            .all(resource)
            .filter(|stored| is_chosen(stored))
            .map(|stored| deletion(stored.meta()))
            .collect();
        chosen.into_iter().try_for_each(|request| self.by_hand(server, request))
    }

    fn job_or_workload(&mut self) -> Resource {
        if self.random.bool() { JOB } else { Resource::WORKLOAD }
    }
}

pub fn is_copy(meta: &Meta) -> bool {
    meta.label(keys::ORIGIN) == Some("multikueue")
}
