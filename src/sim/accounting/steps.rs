//! What happens to the job.

use std::rc::Rc;

use serde_json::json;

use super::controllers::is_running;
use super::fleet::WORKERS;
use super::samples::{NAME, template};
use super::{Course, cpus};
use crate::api::patch::JsonPath;
use crate::api::{Key, Operation, Outcome, Request, Resource, keys};
use crate::sim::objects::{JOB, QUEUE, key};
use crate::sim::server::Stored;

pub const URGENT: &str = "urgent";
/// What the user writes in the parts of a template that admission adds to.
pub const OWN_FIELDS: [&str; 3] = ["/metadata/labels/team", "/spec/nodeSelector/zone", "/spec/tolerations"];

type Step = (&'static str, fn(&mut Course));

const ALL: &[Step] = &[
    ("applies the file again", |it| it.apply(|_, _| {})),
    ("resumes it by hand", |it| it.apply(|it, file| it.sample.kind.set_suspended(file, false))),
    ("edits a count", Course::edit_count),
    ("edits a count", Course::edit_count),
    ("edits a template", Course::edit_template),
    ("edits a template", Course::edit_template),
    ("suspends it by hand", Course::suspend),
    ("a pod is resized", Course::resize_pod),
    ("a pod succeeds", |it| it.end_pod("Succeeded")),
    ("a pod succeeds", |it| it.end_pod("Succeeded")),
    ("a pod fails", |it| it.end_pod("Failed")),
    ("a pod is deleted", Course::delete_pod),
    ("its operator restarts it", Course::restart_job),
    ("an urgent job comes or goes", Course::toggle_urgent_job),
    ("its Workloads are deactivated for a moment", Course::deactivate),
    ("a worker is drained, and the other is not", Course::drain),
    ("a hub restarts", |it| it.fleet.restart(it.random.usize(..it.fleet.servers.len()))),
];

impl Course {
    pub(super) fn take_step(&mut self) {
        let (name, step) = ALL[self.random.usize(..ALL.len())];
        if self.fleet.is_traced {
            println!("{}: {name}", self.sample.kind.resource().kind);
        }
        step(self);
    }

    pub(super) fn delete(&mut self) {
        self.is_deleted = true;
        for job in self.fleet.all(0, self.sample.kind.resource()) {
            self.fleet.store(0, Request::delete(self.sample.kind.resource(), job.meta()));
        }
        self.delete_urgent_job();
    }

    /// As `kubectl apply`, which replaces each list whole.
    fn apply(&mut self, edit: impl FnOnce(&mut Self, &mut serde_json::Value)) {
        let (kind, mut file) = (self.sample.kind, self.sample.file.clone());
        if !kind.shape().is_pod() {
            edit(self, &mut file);
            let patch = Operation::Patch(json!({"spec": file["spec"]}));
            if matches!(
                self.fleet.submit(0, Request::new(kind.resource(), key(NAME), patch)),
                Outcome::Stored(_)
            ) {
                file.put(kind.suspend_path(), serde_json::Value::Null);
                self.sample.file = file;
            }
        }
    }

    fn suspend(&mut self) {
        if self.sample.kind.shape().is_suspended_by_mkhub() {
            self.apply(|it, file| it.sample.kind.set_suspended(file, true));
        }
    }

    fn edit_count(&mut self) {
        let (path, count) = (self.sample.count, [0, 1, 2, 2, 3, 4, 9][self.random.usize(..7)]);
        // Leaves room for a rollout's extra group.
        let count = if self.sample.kind.resource().kind == "LeaderWorkerSet" { count.min(2) } else { count };
        self.apply(|_, file| {
            if !path.is_empty() {
                file.put(path, count)
            }
        });
    }

    fn edit_template(&mut self) {
        let (field, value) = match self.random.u8(..5) {
            0 => ("/spec/containers/0/image", format!("v{}", self.random.u8(..)).into()),
            1 => ("/spec/containers/0/resources/requests/cpu", json!(self.random.i64(1..4))),
            2 => (OWN_FIELDS[0], format!("team-{}", self.random.u8(..)).into()),
            3 => (OWN_FIELDS[1], format!("zone-{}", self.random.u8(..2)).into()),
            _ => (
                OWN_FIELDS[2],
                json!([{"key": format!("taint-{}", self.random.u8(..)), "operator": "Exists"}]),
            ),
        };
        self.apply(|it, file| {
            if !it.sample.template.is_empty() {
                file.put(&format!("{}{field}", it.sample.template), value)
            }
        });
    }

    fn resize_pod(&mut self) {
        if let Some((server, pod)) = self.draw_pod() {
            let new = self.random.i64(0..5);
            self.has_shrunk_a_pod |= new < cpus(&pod.json);
            self.fleet.resize(server, &pod, new);
        }
    }

    fn end_pod(&mut self, phase: &str) {
        let kind = self.sample.kind;
        let serves =
            matches!(kind.resource().kind, "RayCluster" | "RayService") || kind.shape().marks_pod_templates();
        // In these the first success ends the course, so it is made rare.
        let is_last = !matches!(kind.resource().kind, "Job" | "JobSet" | "TrainJob" | "Pod");
        if let Some((server, pod)) = self.draw_pod() {
            let phase = if serves || (is_last && self.random.u8(..4) > 0) { "Failed" } else { phase };
            self.fleet.store(
                server,
                Request::patch_status(Resource::POD, pod.meta(), json!({"phase": phase, "conditions": []})),
            );
        }
    }

    fn delete_pod(&mut self) {
        if let Some((server, pod)) = self.draw_pod() {
            self.fleet.store(server, Request::delete(Resource::POD, pod.meta()));
        }
    }

    /// All its pods are made anew, those that had succeeded too.
    fn restart_job(&mut self) {
        for server in 0..self.fleet.servers.len() {
            let may_restart = self.sample.file.at("/spec/failurePolicy").is_object();
            let job = self.job(server).filter(|job| may_restart && !job.is_finished());
            for pod in job.iter().flat_map(|job| self.fleet.pods_of(server, job)).collect::<Vec<_>>() {
                self.fleet.store(server, Request::delete(Resource::POD, pod.meta()));
            }
        }
    }

    fn toggle_urgent_job(&mut self) {
        let labels = json!({keys::QUEUE_NAME: QUEUE, keys::PRIORITY_CLASS: "high"});
        let job =
            json!({"metadata": {"labels": labels}, "spec": {"completions": 1, "template": template(6)}});
        if !self.delete_urgent_job() {
            self.fleet.submit(
                self.random.usize(..self.fleet.servers.len()),
                Request::create(JOB, key(URGENT), job),
            );
        }
    }

    /// Returns whether there was one, or is still a copy of one.
    fn delete_urgent_job(&mut self) -> bool {
        let on = |server: usize| Some((server, self.fleet.servers[server].get(JOB, &key(URGENT))?.clone()));
        let found = (0..self.fleet.servers.len()).find_map(on);
        for (server, job) in found.iter().filter(|(_, job)| job.meta().label(keys::ORIGIN).is_none()) {
            self.fleet.store(*server, Request::delete(JOB, job.meta()));
        }
        found.is_some()
    }

    fn deactivate(&mut self) {
        for is_active in [false, true] {
            for workload in self.fleet.all(0, Resource::WORKLOAD) {
                let patch = Operation::Patch(json!({"spec": {"active": is_active}}));
                self.fleet.store(0, Request::new(Resource::WORKLOAD, workload.meta().key(), patch));
            }
            self.settle();
        }
    }

    fn drain(&mut self) {
        let drained = self.random.usize(..WORKERS.len());
        for (index, name) in WORKERS.into_iter().enumerate() {
            let patch =
                json!({"metadata": {"annotations": {keys::DRAIN: (index == drained).then_some("upgrade")}}});
            self.fleet.store(0, Request::new(Resource::WORKER, Key::global(name), Operation::Patch(patch)));
        }
    }

    fn draw_pod(&mut self) -> Option<(usize, Rc<Stored>)> {
        let pods =
            self.pods().into_iter().filter(|(_, pod)| is_running(pod) && pod.meta().name.starts_with(NAME));
        self.random.choice(Vec::from_iter(pods))
    }
}
