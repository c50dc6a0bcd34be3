//! The cohort tree and each queue's line. A user who may not see ClusterQueues gets the LocalQueues.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use askama::Template;
use axum::extract::{Query, State};
use axum::response::Response;
use serde::Deserialize;

use super::paging::Paging;
use super::{Badge, Frame, age_of, render};
use crate::api::{Key, Resource};
use crate::overview::{
    JobFilter, JobOrder, JobState, Line, Lines, LocalQueueSummary, QueueStatus, QuotaNode,
};
use crate::ui::App;
use crate::ui::links::{self, JobList};

const PAGE: usize = 40;
/// A deeper node names its parent, but moves no further to the right.
const DEEPEST_INDENT: usize = 5;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct QueuesQuery {
    search: String,
    page: usize,
}

#[derive(Template)]
#[template(path = "queues.html")]
struct QueuesPage<'a> {
    frame: Frame<'a>,
    search: &'a str,
    nodes: &'a [&'a QuotaNode],
    local_queues: &'a [&'a LocalQueueSummary],
    paging: Paging,
    sees_cluster_queues: bool,
    statuses: HashMap<&'a str, &'a QueueStatus>,
    lines: &'a Lines,
    why_no_positions: Option<&'a str>,
}

pub async fn show(State(app): State<Arc<App>>, Query(query): Query<QueuesQuery>) -> Response {
    let state = app.live.current().await;
    let (snapshot, wanted) = (&state.snapshot, query.search.trim().to_lowercase());
    let address =
        |page: usize| links::address("queues", [("search", &*query.search), ("page", &page.to_string())]);
    let all_nodes = matching(&snapshot.quota_tree, &wanted);
    let all_local =
        Vec::from_iter(snapshot.local_queues.iter().filter(|it| it.key.to_string().contains(&wanted)));
    let sees_cluster_queues = snapshot.may_see(Resource::CLUSTER_QUEUE);
    let (paging, nodes, local_queues) = if sees_cluster_queues {
        let (paging, nodes) = Paging::of(&all_nodes, PAGE, query.page, address);
        (paging, nodes, &[][..])
    } else {
        let (paging, local_queues) = Paging::of(&all_local, PAGE, query.page, address);
        (paging, &[][..], local_queues)
    };
    render(&QueuesPage {
        frame: Frame::of(&app, &state, "Queues"),
        search: &query.search,
        nodes,
        local_queues,
        paging,
        sees_cluster_queues,
        statuses: snapshot.fleet.cluster_queues.iter().map(|queue| (&*queue.name, queue)).collect(),
        lines: &snapshot.lines,
        why_no_positions: snapshot.unwatched.why_no_positions.as_deref(),
    })
}

/// A cohort that matches brings all that is beneath it.
fn matching<'a>(tree: &'a [QuotaNode], wanted: &str) -> Vec<&'a QuotaNode> {
    let mut cohorts = HashSet::new();
    let is_shown = |node: &&'a QuotaNode| {
        let is_shown =
            node.name.contains(wanted) || node.parent.as_ref().is_some_and(|it| cohorts.contains(it));
        cohorts.extend((is_shown && node.is_cohort).then_some(&node.name));
        is_shown
    };
    tree.iter().filter(is_shown).collect()
}

fn indent(node: &QuotaNode) -> usize {
    node.depth.min(DEEPEST_INDENT)
}

impl QueuesPage<'_> {
    fn status(&self, node: &QuotaNode) -> Option<&QueueStatus> {
        self.statuses.get(&*node.name).copied().filter(|_| !node.is_cohort)
    }

    /// With the address of its whole list.
    fn line(&self, queue: &Key) -> Option<(&Line, String)> {
        let filter = JobFilter { states: vec![JobState::Queued], ..JobFilter::of_queue(queue) };
        Some((self.lines.get(queue)?, JobList { filter, order: JobOrder::Position, page: 1 }.address()))
    }
}
