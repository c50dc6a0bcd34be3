//! Where a connection to a worker gets its credentials, at first and whenever they are replaced.

use tokio::sync::watch;

use super::Error;
use super::login::Login;

pub enum Credentials {
    /// A kubeconfig's. The sender passes on each renewed token.
    Stored(watch::Receiver<kube::Config>),
    Program(Box<Login>),
}

impl Credentials {
    /// The settings for a new connection.
    pub(super) async fn current(&mut self) -> Result<kube::Config, Error> {
        match self {
            Self::Stored(config) => Ok(config.borrow_and_update().clone()),
            Self::Program(login) => login.current().await,
        }
    }

    /// Waits for the settings that succeed the current ones. Fails if those expire without any.
    pub(super) async fn next(&mut self) -> Result<kube::Config, Error> {
        match self {
            Self::Stored(config) => match config.changed().await {
                Ok(()) => Ok(config.borrow_and_update().clone()),
                Err(_) => std::future::pending().await,
            },
            Self::Program(login) => login.next().await,
        }
    }

    /// The worker no longer accepts the current ones.
    pub(super) fn discard(&mut self) {
        if let Self::Program(login) = self {
            login.discard();
        }
    }
}
