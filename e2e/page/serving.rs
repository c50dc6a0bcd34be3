//! What the server answers, and to whom.

use bytes::Bytes;
use http::Method;
use http_body_util::{BodyExt, Empty};
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use tokio::net::{TcpListener, TcpStream};

use super::{Ui, about, send};
use crate::harness::prelude::*;
use crate::seeing::shell::Shell;

tests![
    nothing_is_served_or_changed_for_a_stranger,
    a_start_that_cannot_work_says_why,
    the_table_has_the_jobs_that_the_command_has_a_page_at_a_time,
    a_button_does_only_what_the_user_may_and_only_to_the_job_that_was_shown,
    a_job_needs_attention_only_if_room_would_not_start_it,
    logs_leave_a_browser_connections_for_the_pages,
];

async fn nothing_is_served_or_changed_for_a_stranger(t: &Case<'_>) -> Result<()> {
    t.queues(Queue::federated(1), 1, 0).await?;
    let uid = text(&t.submit("private", 1).await?, "/metadata/uid").to_owned();
    let ui = Ui::of_case(t, &Shell::of_admin(t)?).await?;
    assert!(regex::Regex::new(r"^http://127\.0\.0\.1:\d+/[\w-]{32}/$")?.is_match(&ui.root), "{}", ui.root);
    ui.shows("jobs", &["private"]).await?;
    let port: u16 = ui.origin().rsplit(':').next().unwrap_or_default().parse()?;
    assert!(TcpStream::connect(("127.0.0.2", port)).await.is_err(), "it listens on more than 127.0.0.1");

    let parts = ["job", "timeline", "pods", "log"].map(|path| about(path, &t.namespace, "private"));
    let foreign = format!("example.com:{port}");
    for path in ["", "queues", "jobs", "page.js"].into_iter().chain(parts.iter().map(String::as_str)) {
        for (url, headers) in [
            (format!("{}/{path}", ui.origin()), vec![]),
            (format!("{}/{}/{path}", ui.origin(), "a".repeat(32)), vec![]),
            (format!("{}{path}", ui.root), vec![("Host", &*foreign)]),
        ] {
            let reply = send(Method::GET, &url, &headers, "").await?;
            assert!(
                reply.status() == 403 && !reply.body().contains("private"),
                "{url} {headers:?}: {reply:?}"
            );
        }
    }
    for path in ["", "page.js", "missing"] {
        let reply = ui.get(path).await?;
        let policy = reply.headers()["Content-Security-Policy"].to_str()?;
        assert!(policy.starts_with("default-src 'none'; script-src 'self';") && !policy.contains("unsafe"));
    }
    let bare = send(Method::GET, ui.root.trim_end_matches('/'), &[], "").await?;
    assert_eq!(format!("{}{}", ui.origin(), bare.headers()["Location"].to_str()?), ui.root);

    let (cancel, form) = (about("change-job", &t.namespace, "private"), format!("action=Cancel&uid={uid}"));
    for origin in ["http://example.com", "null", "http://127.0.0.1:1"] {
        assert_eq!(ui.post(&cancel, origin, &form).await?.0, 403);
        assert_eq!(ui.post("change-worker?name=worker1", origin, "action=Cordon").await?.0, 403);
    }
    assert_eq!(ui.get(&format!("{cancel}&{form}")).await?.status(), 405);
    t.await_running("private", t.a).await?;
    assert_eq!(ui.post(&cancel, ui.origin(), &form).await?, (200, "job/private cancelled".into()));
    t.await_no_copies().await
}

async fn a_start_that_cannot_work_says_why(t: &Case<'_>) -> Result<()> {
    let (user, taken) = (Shell::of_batch_user(t).await?, TcpListener::bind("127.0.0.1:0").await?);
    let port = taken.local_addr()?.port();
    user.says(&format!("ui --port {port}"), &[&format!("cannot listen on 127.0.0.1:{port}"), "exit 1"])
        .await?;
    user.says("ui -n default", &["you may not list Workloads in namespace default", "exit 1"]).await?;
    drop(taken);
    let port = multikueue_hub::sandbox::free_port()?;
    let ui =
        eventually("it starts", async || Ui::start(user.command(&format!("ui --port {port}"))).await).await?;
    assert_eq!(ui.origin(), format!("http://127.0.0.1:{port}"));
    Ok(())
}

async fn the_table_has_the_jobs_that_the_command_has_a_page_at_a_time(t: &Case<'_>) -> Result<()> {
    let shell = Shell::of_admin(t)?;
    t.queues(Queue::federated(1), 1, 0).await?;
    t.submit("first", 1).await?;
    t.await_running("first", t.a).await?;
    for number in 0..60 {
        let class = if number % 7 == 0 { "high" } else { "low" };
        let labels = json!({"metadata": {"labels": {objects::PRIORITY_LABEL: class}}});
        t.submit_with(&format!("sweep-{number}"), 1, labels).await?;
    }
    let ui = Ui::of_case(t, &shell).await?;
    let row = regex::Regex::new(r#"data-key="[^"/]+/job/([^"]+)""#)?;
    let names = async |query: &str| {
        let page = ui.get(&format!("jobs?{query}")).await?.into_body();
        anyhow::Ok(Vec::from_iter(row.captures_iter(&page).map(|found| found[1].to_owned())))
    };
    eventually("two pages have the command's line", async || {
        let printed = shell.command("jobs --status queued -o json").output().await?.stdout;
        let mut jobs = items(&serde_json::from_slice(&printed)?, "/items").to_vec();
        jobs.retain(|job| count(job, "/position/length") == 60);
        jobs.sort_by_key(|job| count(job, "/position/place"));
        let [first, second] = ["", "&page=2"].map(|page| format!("status=queued&sort=position{page}"));
        let shown = [names(&first).await?, names(&second).await?];
        ensure!(shown.each_ref().map(Vec::len) == [50, 10], "they are {shown:?}");
        ensure!(
            shown.concat() == Vec::from_iter(jobs.iter().map(|job| text(job, "/name"))),
            "they are {shown:?}"
        );
        Ok(())
    })
    .await?;
    assert_eq!(names("cluster=worker1").await?, ["first"]);
    assert_eq!(names("search=JOB/sweep+-59").await?, ["sweep-59"]);
    assert!(names("queue=other").await?.is_empty() && names("namespace=other").await?.is_empty());
    let refused = ui.get("jobs?status=late").await?;
    assert!(refused.status() == 400 && refused.body().starts_with("status: expected"), "{refused:?}");
    Ok(())
}

async fn a_button_does_only_what_the_user_may_and_only_to_the_job_that_was_shown(t: &Case<'_>) -> Result<()> {
    t.queues(Queue::federated(0), 0, 0).await?;
    let earlier = t.submit("train", 1).await?;
    t.await_workload("train", "exists", |_| true).await?;
    t.manager.api.delete("Job", &t.namespace, "train").await?;
    eventually("its Workload is gone", async || t.manager.ensure_none("Workload", &t.namespace).await)
        .await?;
    let job = t.submit("train", 1).await?;
    let [page, change] = ["job", "change-job"].map(|path| about(path, &t.namespace, "train"));
    let pause = |job: &Value| format!("action=Pause&uid={}", text(job, "/metadata/uid"));

    let viewer = Shell::with_role(t, "viewer", "mkhub-batch-viewer").await?;
    let ui = eventually("it starts", async || Ui::start(viewer.command("ui")).await).await?;
    assert!(!ui.shows(&page, &["Why it waits"]).await?.contains("data-action"));
    for (path, form) in [(&*change, &*pause(&job)), ("change-worker?name=worker1", "action=Cordon")] {
        let (code, why) = ui.post(path, ui.origin(), form).await?;
        assert!(code == 409 && why.contains("403"), "{code}: {why}");
    }

    let ui = Ui::of_case(t, &Shell::of_admin(t)?).await?;
    ui.shows(&page, &[r#"data-action="Pause""#, r#"data-action="Cancel""#]).await?;
    let (code, why) = ui.post(&change, ui.origin(), &pause(&earlier)).await?;
    assert!(code == 409 && why.contains("made anew"), "{code}: {why}");
    assert!(t.job(t.manager, "train").await?["metadata"]["annotations"]["mkhub.dev/paused"].is_null());
    assert_eq!(ui.post(&change, ui.origin(), &pause(&job)).await?, (200, "job/train paused".into()));
    let paused = ui.shows(&page, &[">Paused<", r#"data-action="Resume""#]).await?;
    t.await_condition("train", "Evicted", true, "Deactivated").await?;
    assert!(t.workload("train").await?["status"]["schedulingStats"].is_null(), "it has never run: {paused}");
    Ok(())
}

async fn a_job_needs_attention_only_if_room_would_not_start_it(t: &Case<'_>) -> Result<()> {
    let shell = Shell::of_admin(t)?;
    t.queues(Queue::federated(4), 1, 0).await?;
    t.submit("runs", 1).await?;
    t.await_running("runs", t.a).await?;
    for (job, cpus) in [("waits", 1), ("above-each-worker", 2), ("above-the-manager", 5)] {
        t.submit(job, cpus).await?;
    }
    shell.says("explain waits", &["wait for jobs there to end"]).await?;
    let ui = Ui::of_case(t, &shell).await?;
    ui.shows("", &["2 jobs that cannot be admitted: job/above-each-worker in", "job/above-the-manager"])
        .await?;
    shell.says("cordon worker1", &["cordoned"]).await?;
    let shown = ui.shows("", &["3 jobs that cannot be admitted"]).await;
    shell.says("uncordon worker1", &["uncordoned"]).await.and(shown).map(drop)
}

async fn logs_leave_a_browser_connections_for_the_pages(t: &Case<'_>) -> Result<()> {
    t.queues(Queue::federated(0), 0, 0).await?;
    t.submit("waits", 1).await?;
    let ui = Ui::of_case(t, &Shell::of_admin(t)?).await?;
    ui.shows(&about("job", &t.namespace, "waits"), &[">Queued<"]).await?;
    let (client, log) = (
        Client::builder(TokioExecutor::new()).build_http::<Empty<Bytes>>(),
        about("log", &t.namespace, "waits"),
    );
    let follow = async || {
        let mut body = client.get(format!("{}{log}", ui.root).parse()?).await?.into_body();
        let first = body.frame().await.context("it says nothing")??.into_data().unwrap_or_default();
        ensure!(str::from_utf8(&first)?.contains("job/waits: Queued"), "it says {first:?}");
        Ok(body)
    };
    let mut streams = vec![follow().await?, follow().await?, follow().await?];
    assert!(ui.get(&log).await?.body().contains("3 other windows follow logs"));
    streams.pop();
    eventually("another may follow", follow).await.map(drop)
}
