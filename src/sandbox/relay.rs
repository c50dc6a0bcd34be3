//! A loopback TCP relay that can be made slow, or to fail.

use std::io;
use std::net::Ipv4Addr;
use std::time::Duration;

use anyhow::Result;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

const CHUNK: usize = 1 << 14;
/// Far more than a hub sends within any useful delay, so that the delay limits no bandwidth.
const CHUNKS_UNDER_WAY: usize = 1 << 14;

#[derive(Clone, Copy, Default, PartialEq)]
enum Flow {
    #[default]
    Open,
    Stalled,
    Cut,
}

#[derive(Default)]
struct State {
    flow: Flow,
    /// Counted, so that a cut ends its connections even if it is healed before they notice.
    cuts: u64,
    targets: Vec<u16>,
    delay: Duration,
}

pub struct Relay {
    port: u16,
    state: watch::Sender<State>,
    _listener: JoinSet<()>,
}

impl Relay {
    /// Passes each connection to the first of the loopback ports `targets` that accepts it.
    pub(super) fn start(targets: Vec<u16>) -> Result<Self> {
        let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        listener.set_nonblocking(true)?;
        let port = listener.local_addr()?.port();
        let (state, observer) = watch::channel(State { targets, ..State::default() });
        let mut task = JoinSet::new();
        task.spawn(accept(TcpListener::from_std(listener)?, observer));
        Ok(Self { port, state, _listener: task })
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// Closes the open connections, and every new one.
    pub fn cut(&self) {
        self.state.send_modify(|state| (state.flow, state.cuts) = (Flow::Cut, state.cuts + 1));
    }

    /// Keeps connections open and holds their bytes back.
    pub fn stall(&self) {
        self.state.send_modify(|state| state.flow = Flow::Stalled);
    }

    pub fn heal(&self) {
        self.state.send_modify(|state| state.flow = Flow::Open);
    }

    /// On new connections, each byte reaches the target this much later. Replies are not held back.
    pub(super) fn delay(&self, delay: Duration) {
        self.state.send_modify(|state| state.delay = delay);
    }

    pub(super) fn delays(&self) -> bool {
        !self.state.borrow().delay.is_zero()
    }

    pub(super) fn set_targets(&self, targets: Vec<u16>) {
        self.state.send_modify(|state| state.targets = targets);
    }
}

async fn accept(listener: TcpListener, state: watch::Receiver<State>) {
    let mut connections = JoinSet::new();
    loop {
        match listener.accept().await {
            Ok((near, _)) => drop(connections.spawn(serve(near, state.clone()))),
            // Out of descriptors, most likely: let some connections end.
            Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
        }
        while connections.try_join_next().is_some() {}
    }
}

async fn serve(near: TcpStream, state: watch::Receiver<State>) {
    let (mut observer, cuts) = (state.clone(), state.borrow().cuts);
    let cut = async { drop(observer.wait_for(|state| state.flow == Flow::Cut || state.cuts != cuts).await) };
    tokio::select! {
        biased;
        () = cut => {}
        _ = join(near, state) => {}
    }
}

async fn join(mut near: TcpStream, state: watch::Receiver<State>) -> io::Result<()> {
    let targets: Vec<_> =
        state.borrow().targets.iter().map(|&port| (Ipv4Addr::LOCALHOST, port).into()).collect();
    let mut far = TcpStream::connect(targets.as_slice()).await?;
    near.set_nodelay(true)?;
    far.set_nodelay(true)?;
    let ((from_near, to_near), (from_far, to_far)) = (near.split(), far.split());
    let delay = state.borrow().delay;
    let requests = async {
        match delay {
            Duration::ZERO => pump(from_near, to_far, state.clone()).await,
            _ => pump_late(from_near, to_far, state.clone(), delay).await,
        }
    };
    tokio::try_join!(requests, pump(from_far, to_near, state.clone()))?;
    Ok(())
}

/// Goes on reading while earlier bytes wait, so that the delays overlap.
async fn pump_late(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    mut state: watch::Receiver<State>,
    delay: Duration,
) -> io::Result<()> {
    let (line, mut arrivals) = mpsc::channel(CHUNKS_UNDER_WAY);
    let read = async move {
        let mut chunk = Vec::with_capacity(CHUNK);
        while from.read_buf(&mut chunk).await? > 0 {
            line.send((Instant::now() + delay, chunk.clone())).await.map_err(io::Error::other)?;
            chunk.clear();
        }
        Ok(())
    };
    let write = async {
        while let Some((due, chunk)) = arrivals.recv().await {
            sleep_until(due).await;
            until_open(&mut state).await?;
            to.write_all(&chunk).await?;
        }
        until_open(&mut state).await?;
        to.shutdown().await
    };
    tokio::try_join!(read, write).map(drop)
}

async fn pump(
    mut from: ReadHalf<'_>,
    mut to: WriteHalf<'_>,
    mut state: watch::Receiver<State>,
) -> io::Result<()> {
    let mut chunk = Vec::with_capacity(CHUNK);
    while from.read_buf(&mut chunk).await? > 0 {
        until_open(&mut state).await?;
        to.write_all(&chunk).await?;
        chunk.clear();
    }
    until_open(&mut state).await?;
    to.shutdown().await
}

async fn until_open(state: &mut watch::Receiver<State>) -> io::Result<()> {
    state.wait_for(|state| state.flow == Flow::Open).await.map(drop).map_err(io::Error::other)
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn echo_server() -> u16 {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let (mut from, mut to) = stream.into_split();
                tokio::spawn(async move { tokio::io::copy(&mut from, &mut to).await });
            }
        });
        port
    }

    async fn connect(relay: &Relay) -> TcpStream {
        TcpStream::connect(("127.0.0.1", relay.port())).await.unwrap()
    }

    async fn echoes(stream: &mut TcpStream) -> bool {
        stream.write_u8(7).await.is_ok() && stream.read_u8().await.is_ok_and(|byte| byte == 7)
    }

    #[tokio::test]
    async fn a_cut_ends_old_and_new_connections_until_healed() {
        let relay = Relay::start(vec![echo_server().await]).unwrap();
        let mut old = connect(&relay).await;
        assert!(echoes(&mut old).await);
        relay.cut();
        assert!(!echoes(&mut connect(&relay).await).await);
        relay.heal();
        assert!(!echoes(&mut old).await);
        assert!(echoes(&mut connect(&relay).await).await);
    }

    #[tokio::test]
    async fn a_stall_delays_bytes_and_loses_none() {
        let relay = Relay::start(vec![echo_server().await]).unwrap();
        let mut stream = connect(&relay).await;
        relay.stall();
        stream.write_u8(1).await.unwrap();
        assert!(tokio::time::timeout(Duration::from_millis(100), stream.read_u8()).await.is_err());
        relay.heal();
        assert_eq!(stream.read_u8().await.unwrap(), 1);
    }

    #[tokio::test]
    async fn a_dead_target_is_passed_over() {
        let dead = crate::sandbox::ports::free_port().unwrap();
        let relay = Relay::start(vec![dead, echo_server().await]).unwrap();
        assert!(echoes(&mut connect(&relay).await).await);
    }
}
