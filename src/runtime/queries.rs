//! Asking the running event loop, which alone may look at the hub.

use tokio::sync::{mpsc, oneshot, watch};

use crate::hub::Hub;

/// Queries that may wait for the event loop at once.
const BACKLOG: usize = 4;

pub type Query = Box<dyn FnOnce(&mut Hub) + Send>;

#[derive(Default)]
pub struct Queries(watch::Sender<Option<mpsc::Sender<Query>>>);

impl Queries {
    pub fn take_over(&self) -> mpsc::Receiver<Query> {
        let (sender, receiver) = mpsc::channel(BACKLOG);
        self.0.send_replace(Some(sender));
        receiver
    }

    /// `None` between two event loops.
    pub async fn ask<T: Send + 'static>(
        &self,
        query: impl FnOnce(&mut Hub) -> T + Send + 'static,
    ) -> Option<T> {
        let (term, (sender, answer)) = (self.0.borrow().clone()?, oneshot::channel());
        term.send(Box::new(move |hub| drop(sender.send(query(hub))))).await.ok()?;
        answer.await.ok()
    }
}
