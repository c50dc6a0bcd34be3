//! A model of the I/O around each hub: its connections and their lagging watches.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::objects::JOB;
use super::server::{Commit, Stored};
use super::world::{MANAGER, Verdict, World};
use crate::api::{MultiKueueCluster, Resource, Site, Time, keys};
use crate::config::Dispatcher;
use crate::federation::{NAMESPACE_KINDS, is_quota_kind};
use crate::hub::{Hub, Routes};
use crate::store::{Change, Link, Watch};

/// The mkhub process of one cluster, with the same index as its server. `hub` is `None` while it is dead.
#[derive(Default)]
pub struct Node {
    pub hub: Option<Hub>,
    /// Grows with each start, so that a dead hub's replies go nowhere.
    pub life: u64,
    /// The server that each worker's name leads to.
    pub secrets: Vec<(String, usize)>,
    connections: BTreeMap<Site, Connection>,
    /// The servers that cannot be reached, and how many faults currently cut off each.
    outages: BTreeMap<usize, u32>,
    /// The hub dies once it has sent this many more requests.
    pub requests_until_killed: Option<u32>,
    /// While faults last, some of its requests and watch events are slow or lost.
    pub is_unreliable: bool,
    epochs: u64,
}

struct Connection {
    server: usize,
    uid: String,
    epoch: u64,
    /// For each kind that has been listed, when its last event arrives.
    watches: BTreeMap<Resource, u64>,
    is_open: bool,
    /// Every kind has been listed, or found to be unserved.
    is_up: bool,
}

impl Node {
    pub fn deadline(&self) -> Option<Time> {
        self.hub.as_ref()?.deadline()
    }

    pub fn server_of(&self, name: &str) -> usize {
        self.secrets.iter().find(|(known, _)| known == name).unwrap().1
    }

    /// The server that requests for `site` go to, and whether they get through.
    pub fn route(&self, site: &Site) -> Option<(usize, bool)> {
        let connection = self.connections.get(site)?;
        Some((connection.server, connection.is_open && self.reaches(connection.server)))
    }

    fn sites_of(&self, server: usize) -> Vec<Site> {
        let connections = self.connections.iter().filter(|(_, open)| open.server == server);
        connections.map(|(site, _)| site.clone()).collect()
    }

    fn reaches(&self, server: usize) -> bool {
        self.outages.get(&server).is_none_or(|faults| *faults == 0)
    }
}

impl World {
    pub fn start_hub(&mut self, node: usize) {
        if self.nodes[node].hub.is_some() {
            return;
        }
        self.trace(|| format!("hub {node} starts"));
        let mut config = self.referee.config.clone();
        config.gates.multi_kueue = self.servers[node].is_manager;
        if self.draws_dispatchers {
            config.gates.orchestrated_preemption = self.random.bool();
            config.multi_kueue.dispatcher = match self.random.u32(..8) {
                0 => Dispatcher::Incremental { step: 1 },
                1..4 => Dispatcher::AllAtOnce,
                _ => Dispatcher::BestFit,
            };
        }
        let mut hub = Hub::new(Arc::new(config), Routes::default());
        hub.lead(&[]);
        self.nodes[node].hub = Some(hub);
        self.open(node, Site::Local, node, String::new());
    }

    pub fn kill_hub(&mut self, node: usize) {
        let downtime = if self.one_in(3) { 10_000..30_000 } else { 0..2_000 };
        self.kill_hub_for(node, downtime);
    }

    pub fn kill_hub_for(&mut self, node: usize, downtime: Range<u64>) {
        self.trace(|| format!("hub {node} is killed"));
        self.referee.count("kill");
        let state = &mut self.nodes[node];
        (state.hub, state.requests_until_killed, state.life) = (None, None, state.life + 1);
        state.connections.clear();
        self.after(downtime, move |world| {
            world.start_hub(node);
            Ok(())
        });
    }

    /// Cuts `node` off from `server`, which it learns after `notice` milliseconds.
    pub fn cut(&mut self, node: usize, server: usize, notice: u64, lasting: u64) {
        self.trace(|| format!("hub {node} is cut off from [{server}] for {lasting} ms"));
        *self.nodes[node].outages.entry(server).or_default() += 1;
        self.after(lasting..lasting + 1, move |world| {
            *world.nodes[node].outages.entry(server).or_default() -= 1;
            Ok(())
        });
        for site in self.nodes[node].sites_of(server) {
            let epoch = self.renew(node, &site);
            let tried_at = self.now();
            self.after(notice..notice + 1, move |world| world.fail(node, site, epoch, tried_at));
        }
    }

    /// Takes a worker's credentials away for a while.
    pub fn remove_secret(&mut self, name: &'static str, lasting: u64) {
        let site = Site::Worker(name.into());
        if self.nodes[MANAGER].connections.contains_key(&site) {
            self.trace(|| format!("the Secret of {name} is deleted for {lasting} ms"));
            let epoch = self.renew(MANAGER, &site);
            self.tell(
                MANAGER,
                &site,
                Link::Unusable { reason: "BadKubeConfig", message: "no Secret".into() },
            );
            self.after(lasting..lasting + 1, move |world| {
                if world.is_current(MANAGER, &site, epoch) {
                    world.tell(MANAGER, &site, Link::Connecting);
                }
                world.connect(MANAGER, site, epoch)
            });
        }
    }

    pub fn point_secret(&mut self, name: &str, server: usize) {
        self.trace(|| format!("the Secret of {name} now leads to [{server}]"));
        let (site, state) = (Site::Worker(name.into()), &mut self.nodes[MANAGER]);
        state.secrets.iter_mut().filter(|(known, _)| known == name).for_each(|secret| secret.1 = server);
        self.referee.record_route(MANAGER, name, server);
        if let Some(uid) = state.connections.get(&site).map(|connection| connection.uid.clone()) {
            self.open(MANAGER, site.clone(), server, uid);
            self.tell(MANAGER, &site, Link::Connecting);
        }
    }

    /// Has every manager try again to list a kind that has broken or been mended.
    pub fn relist(&mut self, server: usize, resource: Resource) {
        for node in (0..self.nodes.len()).filter(|node| *node != server) {
            for site in self.nodes[node].sites_of(server) {
                let connection = self.nodes[node].connections.get_mut(&site);
                if let Some(connection) = connection.filter(|connection| connection.is_open) {
                    connection.watches.entry(resource).or_default();
                    self.expire_watch(node, site, resource);
                }
            }
        }
    }

    pub fn interrupt_watches(&mut self, node: usize, site: Site) {
        let Some(connection) = self.nodes[node].connections.get(&site) else { return };
        let epoch = connection.epoch;
        for resource in Vec::from_iter(connection.watches.keys().copied()) {
            self.deliver(node, &site, epoch, resource, Change::Interrupted);
            self.expire_watch(node, site.clone(), resource);
        }
    }

    /// As after a 410: events are dropped, and the kind is listed again.
    pub fn expire_watch(&mut self, node: usize, site: Site, resource: Resource) {
        if let Some(connection) =
            self.nodes[node].connections.get_mut(&site).filter(|connection| connection.is_open)
            && let Some(last_event) = connection.watches.remove(&resource)
        {
            let (epoch, time) =
                (connection.epoch, last_event.max(self.elapsed()) + self.random.u64(1..3_000));
            self.at(time, move |world| {
                world.trace(|| format!("hub {node} lists {resource:?} at {site:?} again"));
                world.list(node, &site, epoch, resource);
                world.poll(node);
                Ok(())
            });
        }
    }

    pub fn announce(&mut self, server: usize, commit: &Commit) {
        let managers = (0..self.nodes.len()).filter(|node| *node != server && self.servers[*node].is_manager);
        for node in Vec::from_iter([server].into_iter().chain(managers)) {
            let lag = if self.nodes[node].is_unreliable && self.is_stormy() && self.one_in(12) {
                0..4_000
            } else {
                0..20
            };
            let arrival = self.elapsed() + self.random.u64(lag);
            let mut deliveries = Vec::new();
            for (site, connection) in &mut self.nodes[node].connections {
                if let Some(last) =
                    connection.watches.get_mut(&commit.resource).filter(|_| connection.server == server)
                    && is_selected(site, commit.resource, &commit.new)
                {
                    *last = arrival.max(*last);
                    deliveries.push((site.clone(), connection.epoch, *last));
                }
            }
            for (site, epoch, time) in deliveries {
                let (resource, object) = (commit.resource, commit.new.object.clone());
                let change =
                    if commit.is_deletion { Change::Deleted(object) } else { Change::Updated(object) };
                self.at(time, move |world| {
                    world.deliver(node, &site, epoch, resource, change);
                    world.poll(node);
                    Ok(())
                });
            }
        }
    }

    fn open(&mut self, node: usize, site: Site, server: usize, uid: String) {
        self.nodes[node].connections.insert(
            site.clone(),
            Connection { server, uid, epoch: 0, watches: BTreeMap::new(), is_open: false, is_up: false },
        );
        let epoch = self.renew(node, &site);
        self.after(0..50, move |world| world.connect(node, site, epoch));
    }

    /// Drops all that is on its way over the connection.
    fn renew(&mut self, node: usize, site: &Site) -> u64 {
        let state = &mut self.nodes[node];
        state.epochs += 1;
        if let Some(connection) = state.connections.get_mut(site) {
            (connection.epoch, connection.is_open, connection.is_up) = (state.epochs, false, false);
            connection.watches.clear();
        }
        state.epochs
    }

    fn connect(&mut self, node: usize, site: Site, epoch: u64) -> Verdict {
        let state = &self.nodes[node];
        let (Some(hub), Some(connection)) =
            (&state.hub, state.connections.get(&site).filter(|open| open.epoch == epoch))
        else {
            return Ok(());
        };
        if !state.reaches(connection.server) {
            return self.fail(node, site, epoch, self.now());
        }
        let watches: Vec<Watch> =
            if site == Site::Local { hub.local_watches().to_vec() } else { hub.worker_watches() };
        // Jobs and Workloads are listed at different moments, in either order.
        let later = if self.random.bool() { Resource::WORKLOAD } else { JOB };
        self.nodes[node].connections.entry(site.clone()).and_modify(|connection| connection.is_open = true);
        watches
            .iter()
            .filter(|watch| watch.resource != later)
            .for_each(|watch| self.list(node, &site, epoch, watch.resource));
        self.after(0..200, move |world| {
            if world.is_current(node, &site, epoch) {
                world.list(node, &site, epoch, later);
                world.tell(node, &site, Link::Up);
            }
            Ok(())
        });
        Ok(())
    }

    fn fail(&mut self, node: usize, site: Site, epoch: u64, tried_at: Time) -> Verdict {
        if self.is_current(node, &site, epoch) {
            self.tell(node, &site, Link::Failed { message: "cannot reach it".into(), tried_at });
            self.after(100..5_000, move |world| world.connect(node, site, epoch));
        }
        Ok(())
    }

    fn list(&mut self, node: usize, site: &Site, epoch: u64, resource: Resource) {
        let (elapsed, now) = (self.elapsed(), self.now());
        let Some(connection) = self.nodes[node].connections.get_mut(site).filter(|open| open.epoch == epoch)
        else {
            return;
        };
        let server = &self.servers[connection.server];
        let is_listable = server.broken != Some(resource) && !server.hidden.contains(&resource);
        if let (Site::Worker(name), JOB) = (site, resource)
            && (connection.is_up || !is_listable)
        {
            self.referee.record_sight(node, name, is_listable, now);
        }
        if *site != Site::Local && !is_listable {
            connection.watches.remove(&resource);
            return self.deliver(node, site, epoch, resource, Change::Unserved("forbidden".into()));
        }
        connection.watches.insert(resource, elapsed);
        let objects = server
            .all(resource)
            .filter(|stored| is_selected(site, resource, stored))
            .map(|stored| stored.object.clone())
            .collect();
        let version = server.version.to_string();
        for change in [Change::Listing, Change::Listed { objects, version }] {
            self.deliver(node, site, epoch, resource, change);
        }
    }

    fn deliver(&mut self, node: usize, site: &Site, epoch: u64, resource: Resource, change: Change) {
        let (now, is_current) = (self.now(), self.is_current(node, site, epoch));
        if let Some(hub) = self.nodes[node].hub.as_mut().filter(|_| is_current) {
            hub.observe(site, resource, change, now);
            if resource == Resource::WORKER {
                self.follow_registrations(node);
            }
        }
    }

    fn follow_registrations(&mut self, node: usize) {
        for (name, server) in self.nodes[node].secrets.clone() {
            let (site, state) = (Site::Worker(name.as_str().into()), &mut self.nodes[node]);
            let uid = state
                .hub
                .as_ref()
                .and_then(|hub| hub.store().named::<MultiKueueCluster>(&name))
                .map(|cluster| cluster.metadata.uid.clone());
            if state.connections.get(&site).map(|connection| &connection.uid) != uid.as_ref() {
                state.connections.remove(&site);
                self.referee.record_route(node, &name, server);
                let (Some(uid), now) = (uid, self.now()) else { continue };
                self.open(node, site, server, uid);
                self.nodes[node]
                    .hub
                    .iter_mut()
                    .for_each(|hub| hub.observe_link(&name, Link::Connecting, now));
            }
        }
    }

    fn tell(&mut self, node: usize, site: &Site, link: Link) {
        self.trace(|| format!("hub {node} finds {site:?} {link:?}"));
        let now = self.now();
        let sees_jobs = self.nodes[node].connections.get_mut(site).is_some_and(|connection| {
            connection.is_up = link == Link::Up;
            connection.is_up && connection.watches.contains_key(&JOB)
        });
        match (&mut self.nodes[node].hub, site) {
            (Some(hub), Site::Local) => hub.observe_local_link(link == Link::Up),
            (Some(hub), Site::Worker(name)) => {
                self.referee.record_sight(node, name, sees_jobs, now);
                hub.observe_link(name, link, now);
            }
            (None, _) => {}
        }
        self.poll(node);
    }

    fn is_current(&self, node: usize, site: &Site, epoch: u64) -> bool {
        self.nodes[node].connections.get(site).is_some_and(|connection| connection.epoch == epoch)
    }
}

fn is_selected(site: &Site, resource: Resource, stored: &Stored) -> bool {
    let is_whole = is_quota_kind(resource) || NAMESPACE_KINDS.contains(&resource);
    *site == Site::Local || is_whole || stored.meta().label(keys::ORIGIN) == Some("multikueue")
}
