//! A hub's requests on their way: slow, lost, or landing after it has given up on them.

use super::world::{Actor, World};
use crate::api::{Outcome, Request, Resource, Site, Target};

/// An API server gives up on a request after this long, so none lands later.
const LATEST_LANDING: u64 = 25_000;

/// A reply comes back only to the hub that asked, and only while it talks to the same API server.
#[derive(Clone, Copy)]
struct Path {
    life: u64,
    /// The server, and whether it has been restored.
    end: Option<(usize, bool)>,
}

impl World {
    pub fn poll(&mut self, node: usize) {
        let now = self.now();
        let Some(hub) = &mut self.nodes[node].hub else { return };
        for request in hub.poll(now).requests {
            self.send(node, request);
            match &mut self.nodes[node].requests_until_killed {
                Some(0) => return self.kill_hub(node),
                Some(left) => *left -= 1,
                None => {}
            }
        }
    }

    fn send(&mut self, node: usize, request: Request) {
        // Nobody reads a LocalQueue's status. Leaving its writes unanswered saves work.
        if request.target.resource == Resource::LOCAL_QUEUE {
            return;
        }
        let (path, target) = (self.path(node, &request.target.site), request.target.clone());
        let Some((server, is_reachable)) = self.nodes[node].route(&target.site) else {
            return self.answer(node, path, target, failure("not connected"), 0);
        };
        let fate = if self.nodes[node].is_unreliable && self.is_stormy() {
            self.random.u32(0..40)
        } else {
            u32::MAX
        };
        if fate == 0 || (!is_reachable && self.random.bool()) {
            let delay = self.random.u64(0..2_000);
            return self.answer(node, path, target, failure("503, 429 or a reset"), delay);
        }
        let latency = self.servers[server].latency;
        let is_late = fate == 1 || !is_reachable;
        if is_late {
            self.referee.count("late write");
            let delay = self.random.u64(0..5_000);
            self.answer(node, path, target.clone(), failure("timed out"), delay);
        }
        self.after(
            if is_late {
                0..LATEST_LANDING
            } else if fate == 2 {
                0..4_000
            } else {
                latency + 1..latency + 20
            },
            move |world| {
                let actor =
                    if world.nodes[node].life == path.life { Actor::Hub(node) } else { Actor::Ghost(node) };
                let outcome = match path.end == Some((server, world.servers[server].is_restored)) {
                    true => world.perform(actor, server, request)?,
                    false => failure("the API server was stopped"),
                };
                if !is_late {
                    let delay = world.random.u64(if fate == 3 { 0..4_000 } else { 0..10 });
                    world.answer(
                        node,
                        path,
                        target,
                        if fate == 4 { failure("the reply was lost") } else { outcome },
                        delay,
                    );
                }
                Ok(())
            },
        );
    }

    fn path(&self, node: usize, site: &Site) -> Path {
        let server = self.nodes[node].route(site).map(|(server, _)| server);
        Path {
            life: self.nodes[node].life,
            end: server.map(|server| (server, self.servers[server].is_restored)),
        }
    }

    fn answer(&mut self, node: usize, path: Path, target: Target, outcome: Outcome, delay: u64) {
        self.at(self.elapsed() + delay, move |world| {
            let is_intact = world.path(node, &target.site).end == path.end;
            let outcome = if is_intact { outcome } else { failure("the connection was closed") };
            if let Outcome::Failed(why) = &outcome {
                world.trace(|| format!("hub {node} hears of {target}: {why}"));
            }
            let (now, state) = (world.now(), &mut world.nodes[node]);
            if let Some(hub) = state.hub.as_mut().filter(|_| state.life == path.life) {
                hub.finish(&target, hub.reader(target.resource).read(outcome), now);
                world.poll(node);
            }
            Ok(())
        });
    }
}

fn failure(why: &str) -> Outcome {
    Outcome::Failed(why.into())
}
