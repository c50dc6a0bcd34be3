//! Each view in a real browser, 800 pixels wide. No test reloads a page to see a change.

use fantoccini::key::Key;

use super::browser::Browser;
use super::{Ui, about};
use crate::harness::prelude::*;
use crate::researchers::trouble::set_container;
use crate::seeing::kubelet::Kubelet;
use crate::seeing::shell::Shell;

tests![
    the_fleet_follows_its_workers_and_a_button_cordons_one,
    the_queues_show_who_borrows_and_who_is_next,
    filters_are_kept_in_the_address_and_survive_updates,
    a_job_is_followed_across_workers_to_its_failure,
    markup_in_a_name_a_message_and_a_log_stays_text,
    a_user_with_one_namespace_does_all_from_the_keyboard,
    a_page_says_when_the_manager_or_the_server_is_silent,
    the_theme_follows_the_system_until_one_is_chosen,
];

const WORKER_A: &str = "#workers [data-key=worker1]";
const MARKUP: &str =
    r#"<img src=x onerror="document.title='run'"></td><script>document.title='run'</script>&amp;'"#;

async fn open(t: &Case<'_>, shell: &Shell, path: &str) -> Result<(Ui, Browser)> {
    let (ui, browser) = tokio::try_join!(Ui::of_case(t, shell), Browser::start(800))?;
    browser.client.goto(&format!("{}{path}", ui.root)).await?;
    Ok((ui, browser))
}

fn class(name: &str) -> Value {
    json!({"metadata": {"labels": {objects::PRIORITY_LABEL: name}}})
}

fn on_own_node(t: &Case) -> Value {
    json!({"spec": {"backoffLimit": 0, "template": {"spec": {"nodeName": t.namespace}}}})
}

async fn the_fleet_follows_its_workers_and_a_button_cordons_one(t: &Case<'_>) -> Result<()> {
    t.queues(Queue::federated(4), 4, 0).await?;
    let (_ui, browser) = open(t, &Shell::of_admin(t)?, "").await?;
    browser.shows(WORKER_A, &["Active", "0 jobs", "simulated", "cpu 0 of"]).await?;
    t.submit("train", 3).await?;
    browser.shows(WORKER_A, &["1 job", "cpu 3 of"]).await?;
    browser.shows("#counts", &["1 Running"]).await?;
    let bar = format!("document.querySelector('{WORKER_A} rect').getBoundingClientRect().width > 0");
    assert_eq!(browser.evaluate(&bar).await?, true);

    let cordon = async || {
        let worker = t.manager.api.get("MultiKueueCluster", "", "worker1").await?;
        anyhow::Ok(worker["metadata"]["annotations"]["mkhub.dev/cordon"].clone())
    };
    browser.click(&format!("{WORKER_A} button")).await?;
    browser.shows("dialog", &["Cordon worker1?"]).await?;
    browser.click("#dismiss").await?;
    assert_eq!(cordon().await?, Value::Null);
    browser.click(&format!("{WORKER_A} button")).await?;
    browser.click("#reason input").await?;
    browser.press(&format!("<b>repairs</b>{}", &*Key::Enter)).await?;
    browser.shows(WORKER_A, &["Active, Cordoned", "Uncordon", "It is cordoned: <b>repairs</b>"]).await?;
    assert_eq!(cordon().await?, "<b>repairs</b>");
    browser.click(&format!("{WORKER_A} button")).await?;
    browser.click("#confirm").await?;
    browser.shows("#outcome", &["worker1 uncordoned"]).await?;
    assert_eq!(cordon().await?, Value::Null);

    t.set_stop_policy("ClusterQueue", "Hold").await?;
    t.a.link.cut();
    let queue = format!("ClusterQueue {} has been inactive", t.own(QUEUE));
    let concerns =
        ["Worker worker1 has been inactive", "1 job has waited", "job/train", "--out-of-service", &queue];
    browser.shows("main", &[&concerns[..], &["Workers", "worker1 Inactive"]].concat()).await?;
    browser.ensure_sound().await?;
    browser.click("#attention a[href*=worker1]").await?;
    browser.shows("#jobs", &["train"]).await?;
    t.set_stop_policy("ClusterQueue", "None").await
}

async fn the_queues_show_who_borrows_and_who_is_next(t: &Case<'_>) -> Result<()> {
    let cohort = json!({"cohortName": t.own("cohort")});
    t.queues(Queue::federated(1).spec(cohort.clone()), 9, 0).await?;
    t.queue(t.manager, Queue::federated(3).named("idle").spec(cohort)).await?;
    let (_ui, browser) = open(t, &Shell::of_admin(t)?, &format!("queues?search={}", t.own("cohort"))).await?;
    t.submit("borrower", 3).await?;
    t.await_running("borrower", t.a).await?;
    t.submit_with("later", 2, class("low")).await?;
    t.submit_with("sooner", 2, class("high")).await?;
    let [cohort, idle, queue] = ["cohort", "idle", QUEUE].map(|name| t.own(name));
    let tree =
        [&*cohort, "Used Nominal Borrowed Lent", "cpu 3 4 – –", &idle, "cpu 0 3 – 2", &queue, "cpu 3 1 2 –"];
    browser.shows("#queues", &[&tree[..], &["In line", "1 sooner", "2 later"]].concat()).await?;
    browser.ensure_sound().await?;
    browser.click(".line a").await?;
    browser.shows("main", &["sooner", "Queued", "Why it waits"]).await?;
    browser.shows("main", &["manager", "insufficient unused quota", "add quota", "Position 1 of 2"]).await?;
    browser.ensure_sound().await
}

async fn filters_are_kept_in_the_address_and_survive_updates(t: &Case<'_>) -> Result<()> {
    t.queues(Queue::federated(1), 1, 0).await?;
    t.submit("train-a", 1).await?;
    t.await_running("train-a", t.a).await?;
    t.submit("other", 1).await?;
    let (ui, browser) = open(t, &Shell::of_admin(t)?, "jobs").await?;
    browser.shows("#total", &["2 jobs"]).await?;
    browser.press("/tra").await?;
    browser.shows("#total", &["1 job"]).await?;
    t.submit("train-b", 1).await?;
    browser.shows("#jobs", &["train-b", "Queued"]).await?;
    browser.press("in").await?;
    browser.tab_to("select[name=status]").await?;
    browser.press("q").await?;
    browser.lacks("#jobs [data-key$=train-a]").await?;
    assert_eq!(
        browser.client.current_url().await?.as_str(),
        format!("{}jobs?search=train&status=queued", ui.root)
    );

    browser.client.refresh().await?;
    assert_eq!(browser.text("#jobs .name a").await?, "train-b");
    let fields =
        browser.evaluate("[...new FormData(document.forms.filters).values()].join(' ').trim()").await?;
    assert_eq!(fields, "train queued");
    browser.ensure_sound().await
}

async fn a_job_is_followed_across_workers_to_its_failure(t: &Case<'_>) -> Result<()> {
    let shell = Shell::of_admin(t)?;
    t.queues(Queue::federated(1), 1, 0).await?;
    let (first, _second) = (Kubelet::start(t, t.a, "on a").await?, Kubelet::start(t, t.b, "on b").await?);
    t.submit_with("train", 1, on_own_node(t)).await?;
    let (_ui, browser) = open(t, &shell, &about("job", &t.namespace, "train")).await?;
    browser.shows("#pods", &["train-", "Running", "worker1"]).await?;
    browser.shows("#log", &["main: on a"]).await?;
    first.add_and_hang_up("step 1");
    browser.shows("#log", &["main: on a main: step 1"]).await?;

    browser.click("#pods [type=radio]").await?;
    t.queue(t.b, Queue::of(1)).await?;
    shell.says("drain worker1", &["worker1"]).await?;
    shell.says("uncordon worker1", &["uncordoned"]).await?;
    browser
        .shows("#timeline", &["Attempt 1 on worker1", "Evicted", "Attempt 2 on worker2", "Running"])
        .await?;
    browser.shows("#log", &["main: on b"]).await?;
    browser.shows("#log-choice label:has(:checked)", &["All pods"]).await?;

    let pod = t.await_pods("train", t.b, 1).await?.remove(0);
    let killed = json!({"state": {"terminated": {"reason": "OOMKilled", "exitCode": 137}}});
    set_container(t.b, &pod, killed, json!({"phase": "Failed"})).await?;
    browser.shows("main", &["Failed", "Why it failed", "OOMKilled", "memory limit"]).await?;
    browser.shows("#log-remark", &["That is the end of the log."]).await?;
    browser.lacks("#title button").await?;
    browser.ensure_sound().await
}

/// No object's name may hold markup, but the name that a Workload gives for its job may.
async fn markup_in_a_name_a_message_and_a_log_stays_text(t: &Case<'_>) -> Result<()> {
    t.queues(Queue::federated(1), 1, 0).await?;
    let _kubelet = Kubelet::start(t, t.a, &format!("\x1b[31m{MARKUP}")).await?;
    t.submit_with("train", 1, on_own_node(t)).await?;
    t.await_running("train", t.a).await?;
    let pod = t.await_pods("train", t.a, 1).await?.remove(0);
    let crashing = json!({
        "state": {"waiting": {"reason": "CreateContainerConfigError", "message": MARKUP}},
        "lastState": {"terminated": {"exitCode": 0}},
    });
    set_container(t.a, &pod, crashing, json!({})).await?;
    t.await_condition("train", "mkhub.dev/PodTrouble", true, "CreateContainerConfigError").await?;
    let names =
        json!({"kueue.x-k8s.io/job-owner-name": MARKUP, "kueue.x-k8s.io/job-owner-gvk": "a/v1, Kind=<i>"});
    t.manager
        .api
        .patch("Workload", &t.workload("train").await?, &json!({"metadata": {"annotations": names}}))
        .await?;

    let (_ui, browser) = open(t, &Shell::of_admin(t)?, "").await?;
    let is_inert = "document.querySelector('main img, main script, main i, dialog img') === null && document.title !== 'run'";
    browser.shows("#attention", &["with trouble", MARKUP]).await?;
    assert_eq!(browser.evaluate(is_inert).await?, true);
    browser.click("#attention a[href*=trouble]").await?;
    browser.shows("#jobs", &[MARKUP, "<i>"]).await?;
    assert_eq!(browser.evaluate(is_inert).await?, true);
    browser.click("#jobs a").await?;
    for selector in ["h1", "#obstacles", "#pods", "#timeline", "#log"] {
        browser.shows(selector, &[MARKUP]).await?;
    }
    assert_eq!(browser.text("#log").await?, format!("main: {MARKUP}"));
    browser.click("[data-action=Cancel]").await?;
    browser.shows("#question", &[MARKUP]).await?;
    assert_eq!(browser.evaluate(is_inert).await?, true);
    browser.ensure_sound().await
}

async fn a_user_with_one_namespace_does_all_from_the_keyboard(t: &Case<'_>) -> Result<()> {
    let user = Shell::of_batch_user(t).await?;
    t.queues(Queue::federated(1), 1, 0).await?;
    let _kubelet = Kubelet::start(t, t.a, "hello").await?;
    t.submit_with("train", 1, on_own_node(t)).await?;
    t.await_running("train", t.a).await?;
    t.submit("next", 1).await?;
    let (ui, browser) = tokio::try_join!(Ui::start(user.command("ui")), Browser::start(800))?;
    let activate = async |selector: &str| {
        browser.tab_to(selector).await?;
        browser.press(&Key::Enter).await
    };
    let is_calm = async || {
        browser.lacks(".note, .banner, #attention").await?;
        browser.ensure_sound().await
    };
    browser.client.goto(&ui.root).await?;
    browser.shows("header", &[&format!("namespace {}", t.namespace)]).await?;
    browser.shows("main", &["1 Running", "1 Queued", "1 on worker1", "Newest jobs", "train"]).await?;
    is_calm().await?;
    activate("header a[href=queues]").await?;
    browser.shows("#queues", &["LocalQueue", "Active", "hold cpu=1", "1 next"]).await?;
    is_calm().await?;
    activate("header a[href=jobs]").await?;
    browser.shows("#jobs", &["train"]).await?;
    activate("#jobs a[href$=train]").await?;
    browser.shows("#log", &["main: hello"]).await?;
    is_calm().await?;

    for (action, shown) in [("Pause", "Paused"), ("Resume", "Queued"), ("Cancel", "not among the jobs")] {
        browser.shows("#title", &[action]).await?;
        activate(&format!("[data-action={action}]")).await?;
        browser.shows("dialog", &[&format!("{action} job/train?")]).await?;
        activate("#confirm").await?;
        browser.shows("main", &["train", shown]).await?;
        t.await_running("next", t.a).await?;
    }
    assert!(t.job(t.manager, "train").await.is_err());
    browser.ensure_sound().await
}

async fn a_page_says_when_the_manager_or_the_server_is_silent(t: &Case<'_>) -> Result<()> {
    t.queues(Queue::federated(0), 0, 0).await?;
    t.submit("before", 1).await?;
    let (mut ui, browser) = open(t, &Shell::behind_link(t)?, "jobs").await?;
    browser.shows("#jobs", &["before"]).await?;
    for (name, is_cut) in [("while-cut", true), ("while-stalled", false)] {
        if is_cut {
            t.manager.link.cut()
        } else {
            t.manager.link.stall()
        }
        browser.shows("main", &["The manager has not answered since", "before"]).await?;
        t.submit(name, 1).await?;
        t.manager.link.heal();
        browser.shows("#jobs", &[name]).await?;
        browser.lacks("#outage").await?;
    }
    ui.process.kill().await?;
    browser.shows("#disconnected", &["This page is out of date. mkhub ui does not answer."]).await?;
    browser.ensure_sound().await
}

async fn the_theme_follows_the_system_until_one_is_chosen(t: &Case<'_>) -> Result<()> {
    let (_ui, browser) = open(t, &Shell::of_admin(t)?, "").await?;
    let is_dark = async || {
        browser.evaluate("getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0] < 64").await
    };
    for theme in ["light", "dark"] {
        browser.prefer_theme(theme).await?;
        assert_eq!(is_dark().await?, theme == "dark");
    }
    browser.click("#theme").await?;
    browser.click("header a[href=jobs]").await?;
    browser.shows("#theme", &["Theme: light"]).await?;
    assert_eq!(is_dark().await?, false);
    browser.ensure_sound().await
}
