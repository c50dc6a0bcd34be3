//! Replies that no healthy API server gives, from a scripted one on loopback.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;
use tokio::sync::{mpsc, watch};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::*;
use crate::api::{Key, Operation, Outcome, Request, Workload};
use crate::store::{Watch, typed};

/// Answers each request with the next reply, and after the last, with silence.
async fn scripted(replies: impl IntoIterator<Item = (u16, String)>) -> kube::Config {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let config = kube::Config::new(format!("http://{}", listener.local_addr().unwrap()).parse().unwrap());
    let replies = Arc::new(Mutex::new(replies.into_iter().collect::<VecDeque<_>>()));
    tokio::spawn(async move {
        let mut kept_open = Vec::new();
        while let Ok((socket, _)) = listener.accept().await {
            let (mut socket, mut line) = (BufReader::new(socket), String::new());
            while socket.read_line(&mut line).await.unwrap() > "\r\n".len() {}
            let next = replies.lock().unwrap().pop_front();
            if let Some((code, body)) = next {
                let head = format!(
                    "HTTP/1.1 {code} X\r\nconnection: close\r\nretry-after: 1\r\ncontent-length: {}\r\n\r\n",
                    body.len()
                );
                socket.write_all((head + &body).as_bytes()).await.ok();
            }
            kept_open.push(socket);
        }
    });
    config
}

fn status(code: u16) -> (u16, String) {
    (code, json!({"kind": "Status", "code": code, "message": "no", "details": {"name": "x"}}).to_string())
}

fn list(items: &[String]) -> (u16, String) {
    (200, format!(r#"{{"metadata": {{"resourceVersion": "9"}}, "items": [{}]}}"#, items.join(",")))
}

fn workload(name: &str, spec: Value) -> String {
    json!({"metadata": {"name": name}, "spec": spec}).to_string()
}

async fn session(replies: impl IntoIterator<Item = (u16, String)>) -> mpsc::Receiver<(Source, News)> {
    let (channel, news) = mpsc::channel(8);
    let feed = Feed { source: Source::Worker { name: "a".into(), epoch: 0 }, channel };
    let watches = vec![Watch::required(Resource::WORKLOAD)];
    let credentials = Credentials::Stored(watch::channel(scripted(replies).await).1);
    tokio::spawn(run_session(credentials, watches, feed, watch::channel(None).0));
    news
}

/// The names in the next list, each with whether it could be read; or why the connection failed.
async fn next_list(news: &mut mpsc::Receiver<(Source, News)>) -> Result<Vec<(String, bool)>, String> {
    loop {
        match news.recv().await.unwrap().1 {
            News::Change(_, Change::Listed { objects, .. }) => {
                return Ok(objects
                    .iter()
                    .map(|object| (object.meta().name.clone(), typed::<Workload>(object).is_some()))
                    .collect());
            }
            News::Link(Link::Failed { message, .. }) => return Err(message),
            _ => {}
        }
    }
}

#[tokio::test]
async fn one_bad_object_does_not_stop_the_others() {
    let too_deep = format!(
        r#"{{"metadata": {{"name": "deep"}}, "spec": {}{}}}"#,
        "[".repeat(100_000),
        "]".repeat(100_000)
    );
    let items =
        [workload("typo", json!({"priority": "high"})), too_deep, "7".into(), workload("good", json!({}))];
    let listed =
        next_list(&mut session([status(404), list(&items), (200, String::new())]).await).await.unwrap();
    assert_eq!(listed, [("typo".into(), false), ("deep".into(), false), ("good".into(), true)]);
}

#[tokio::test]
async fn an_expired_watch_and_a_throttled_list_are_no_disconnection() {
    let expired = json!({"type": "ERROR", "object": {"code": 410}}).to_string() + "\n";
    let relisted = list(&[workload("new", json!({}))]);
    let replies = [status(404), list(&[]), (200, expired), status(429), relisted, (200, String::new())];
    let mut news = session(replies).await;
    assert_eq!(next_list(&mut news).await, Ok(vec![]));
    assert_eq!(next_list(&mut news).await, Ok(vec![("new".into(), true)]));
}

#[tokio::test]
async fn a_broken_watch_resumes_unless_the_cluster_has_gone_back() {
    let page = |version: u32, held: u32| {
        let item = json!({"metadata": {"name": "a", "resourceVersion": held.to_string()}});
        (200, json!({"metadata": {"resourceVersion": version.to_string()}, "items": [item]}).to_string())
    };
    let broken = (200, json!({"type": "ERROR", "object": {"code": 500}}).to_string() + "\n");
    for (answers, is_restored) in [
        (vec![page(12, 8)], false),
        (vec![page(12, 11), page(9, 8)], false),
        (vec![page(5, 3)], true),
        (vec![page(12, 11), page(9, 3)], true),
    ] {
        let before = [status(404), page(9, 8), broken.clone(), status(404)];
        let afresh = [status(404), list(&[])].into_iter().filter(|_| is_restored);
        let mut news =
            session(before.into_iter().chain(answers).chain(afresh).chain([(200, String::new())])).await;
        next_list(&mut news).await.unwrap();
        next_list(&mut news).await.unwrap_err();
        if is_restored {
            assert!(next_list(&mut news).await.unwrap_err().contains("restored"));
            assert_eq!(next_list(&mut news).await, Ok(vec![]));
        } else {
            assert!(matches!(news.recv().await.unwrap().1, News::Change(_, Change::Resumed)));
        }
    }
}

#[tokio::test]
async fn an_endless_event_ends_the_connection() {
    let mut news = session([status(404), list(&[]), (200, "x".repeat(client::OBJECT_LIMIT + 1))]).await;
    next_list(&mut news).await.unwrap();
    assert!(next_list(&mut news).await.unwrap_err().ends_with("an event is larger than 20 MiB"));
}

#[tokio::test]
async fn refused_credentials_and_missing_crds_are_named() {
    let mut news = session([status(401), (404, "404 page not found".into())]).await;
    assert_eq!(next_list(&mut news).await.unwrap_err(), "the API server answered 401: no");
    assert!(next_list(&mut news).await.unwrap_err().contains("install the CRDs"));
}

#[tokio::test]
async fn only_a_clear_answer_is_taken_as_final() {
    let oversized = (200, format!("{:?}", "x".repeat(client::OBJECT_LIMIT)));
    let replies = [
        status(404),
        status(409),
        status(403),
        (404, "<html>".into()),
        status(500),
        (200, "<html>".into()),
        oversized,
        status(429),
        status(404),
    ];
    let writer = Writer::new(Client::new(scripted(replies).await).unwrap(), CancellationToken::new());
    let read = Request::new(Resource::WORKLOAD, Key::global("x"), Operation::Read);
    let outcome = async || writer.clone().send(&read, || true).await;
    assert_eq!(
        [outcome().await, outcome().await, outcome().await],
        [Outcome::Gone, Outcome::Conflict, Outcome::Refused("no".into())]
    );
    let mut throttled_at = Instant::now();
    for _ in 0..5 {
        throttled_at = Instant::now();
        assert!(matches!(outcome().await, Outcome::Failed(_)));
    }
    assert_eq!(outcome().await, Outcome::Gone);
    assert!(throttled_at.elapsed() >= Duration::from_secs(1), "Retry-After was not honoured");
}

#[tokio::test]
async fn nothing_is_sent_without_leadership() {
    let writer = Writer::new(Client::new(scripted([status(404)]).await).unwrap(), CancellationToken::new());
    let read = Request::new(Resource::WORKLOAD, Key::global("x"), Operation::Read);
    assert!(matches!(writer.clone().send(&read, || false).await, Outcome::Failed(_)));
    assert_eq!(writer.send(&read, || true).await, Outcome::Gone, "the only reply is still there");
}
