//! A test is a list of stages, each of which needs the fleet to be in some phase.

use futures::future::LocalBoxFuture;

use super::Fleet;
use super::prelude::*;

/// Gets a [`Space`] of its own, which all of its stages share.
pub struct Test {
    pub name: String,
    pub kind: Kind,
    /// In order of phase. Once one has failed, the rest are left out.
    pub stages: Vec<Stage>,
    pub fleet: Fleet,
    /// The name of its LocalQueue.
    pub queue: String,
}

pub struct Stage {
    pub name: &'static str,
    pub phase: Phase,
    pub body: Box<Body>,
}

type Body = dyn for<'a> Fn(&'a Space<'a>) -> LocalBoxFuture<'a, Result<()>> + Send + Sync;

impl Test {
    pub fn new(kind: Kind, name: &str, stages: Vec<Stage>) -> Self {
        let name = format!("kinds::{}::{name}", kind.name());
        Self { name, kind, stages, fleet: Fleet::AllKinds, queue: QUEUE.to_owned() }
    }

    /// A test of one stage, under that stage's name.
    pub fn of(kind: Kind, stage: Stage) -> Self {
        Self::new(kind, stage.name, vec![stage])
    }

    pub fn stages_in(&self, phase: Phase) -> impl Iterator<Item = &Stage> {
        self.stages.iter().filter(move |stage| stage.phase == phase)
    }
}

impl Stage {
    pub fn new(
        name: &'static str,
        phase: Phase,
        body: impl for<'a> Fn(&'a Space<'a>) -> LocalBoxFuture<'a, Result<()>> + Send + Sync + 'static,
    ) -> Self {
        Self { name, phase, body: Box::new(body) }
    }
}

/// Makes a [`Stage`] from the name of a [`Phase`] and of an `async fn(&Space) -> Result<()>`.
macro_rules! stage {
    ($phase:ident, $body:ident) => {
        Stage::new(stringify!($body), Phase::$phase, |space| Box::pin($body(space)))
    };
}
pub(crate) use stage;
