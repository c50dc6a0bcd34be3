//! What goes wrong, and what people do. Every fault ends by itself.

use serde_json::json;

use super::objects::{self, CHECK, JOB, QUEUE};
use super::world::{MANAGER, NAMES, STORM_END, Verdict, WORKERS, World};
use crate::api::patch::JsonPath;
use crate::api::{Key, Meta, Operation, Request, Resource, Site, keys};

type Fault = fn(&mut World, Occasion) -> Verdict;

#[derive(Clone, Copy)]
struct Occasion {
    worker: usize,
    name: &'static str,
    lasting: u64,
}

const FAULTS: [Fault; 28] = [
    |world, it| world.cut_worker(it, 0),
    |world, it| world.cut_worker(it, 0),
    |world, it| world.cut_worker(it, 15_000),
    World::lose_the_only_worker,
    World::flap,
    World::isolate_manager,
    |world, _| world.light_fuse(MANAGER),
    |world, _| world.light_fuse(MANAGER),
    |world, it| world.light_fuse(it.worker),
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
];

impl World {
    pub fn plan_faults(&mut self) {
        for node in 0..self.nodes.len() {
            self.nodes[node].is_unreliable = self.one_in(if node == MANAGER { 2 } else { 4 });
        }
        for _ in 0..self.random.u32(1..7) {
            let (fault, which) =
                (FAULTS[self.random.usize(..FAULTS.len())], self.random.usize(..WORKERS.len()));
            let lasting =
                if self.one_in(3) { self.random.u64(100..5_000) } else { self.random.u64(10_000..40_000) };
            let occasion = Occasion { worker: WORKERS[which], name: NAMES[which].0, lasting };
            let window = if self.random.bool() { 0..STORM_END / 3 } else { 0..STORM_END };
            self.after(window, move |world| fault(world, occasion));
        }
    }

    fn undo(&mut self, it: Occasion, step: impl FnOnce(&mut Self) -> Verdict + 'static) -> Verdict {
        self.after(it.lasting..it.lasting + 1, step);
        Ok(())
    }

    fn cut_worker(&mut self, it: Occasion, longest_notice: u64) -> Verdict {
        let notice = self.random.u64(0..=longest_notice);
        self.cut(MANAGER, it.worker, notice, it.lasting);
        Ok(())
    }

    /// With nowhere else to go, a job is still there to be taken back.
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

    /// Kills the hub between two of its next writes.
    fn light_fuse(&mut self, node: usize) -> Verdict {
        self.nodes[node].fuse = Some(self.random.u32(0..12));
        self.at(STORM_END, move |world| {
            world.nodes[node].fuse = None;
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
        self.delete(MANAGER, Resource::WORKER, |meta| meta.name == it.name, false)?;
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
        let mark = move |world: &mut Self, reason: Option<&str>| {
            let patch = json!({"metadata": {"annotations": {annotation: reason}}});
            world.patch(MANAGER, Resource::WORKER, Key::global(it.name), patch)
        };
        mark(self, Some("upgrade"))?;
        self.undo(it, move |world| mark(world, None))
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
        self.delete(it.worker, Resource::LOCAL_QUEUE, |meta| meta.name == QUEUE, false)?;
        self.undo(it, move |world| world.by_hand(it.worker, objects::local_queue()))
    }

    fn delete_a_copy(&mut self, it: Occasion) -> Verdict {
        let (resource, foreground) = (self.job_or_workload(), self.random.bool());
        self.delete(it.worker, resource, is_copy, foreground && resource == JOB)
    }

    fn delete_namespace(&mut self, it: Occasion) -> Verdict {
        self.delete(it.worker, JOB, is_copy, false)?;
        self.delete(it.worker, Resource::WORKLOAD, is_copy, false)?;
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
            world.delete(it.worker, JOB, |meta| meta.name == "one" && !is_copy(meta), false)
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
            world.patch(MANAGER, Resource::WORKLOAD, key, json!({"spec": {"active": true}}))
        })
    }

    fn delete_manager_workload(&mut self, _: Occasion) -> Verdict {
        self.delete(MANAGER, Resource::WORKLOAD, |meta| meta.name.starts_with("job-one"), false)
    }

    fn reuse_name(&mut self, _: Occasion) -> Verdict {
        self.delete(MANAGER, JOB, |meta| meta.name == "one", false)?;
        self.after(0..500, |world| world.submit("one", 1));
        Ok(())
    }

    fn delete(
        &mut self,
        server: usize,
        resource: Resource,
        is_chosen: impl Fn(&Meta) -> bool,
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
            .map(|stored| stored.meta())
            .filter(|meta| is_chosen(meta))
            .map(deletion)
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
