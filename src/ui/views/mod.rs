//! One file for each page or part of one, with its template in `templates/`. The templates escape all text.

pub mod fleet;
pub mod job;
pub mod jobs;
mod paging;
pub mod pods;
pub mod queues;
pub mod timeline;

use askama::Template;
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};

use super::App;
use super::live::{Outage, State};
use crate::api::Time;
use crate::cluster::now;
use crate::overview::{HealthSummary, JobState, Tone, age};

/// What surrounds every page.
struct Frame<'a> {
    /// The page's entry in the navigation.
    section: &'static str,
    manager: &'a str,
    namespace: Option<&'a str>,
    outage: Option<&'a Outage>,
}

/// A state, in a word and a shape as well as a colour.
struct Badge {
    text: String,
    tone: Tone,
}

/// A button, and what its confirmation says and sends.
struct Button {
    action: &'static str,
    subject: String,
    consequence: &'static str,
    address: String,
    uid: String,
}

impl<'a> Frame<'a> {
    fn of(app: &'a App, state: &'a State, section: &'static str) -> Self {
        Self {
            section,
            manager: &app.manager,
            namespace: app.namespace.as_deref(),
            outage: state.outage.as_ref(),
        }
    }
}

impl Badge {
    fn of_state(state: &JobState) -> Self {
        Self { text: format!("{state:?}"), tone: state.tone() }
    }

    fn of_health(health: &HealthSummary, is_empty: bool) -> Self {
        let (words, tone) = health.words(is_empty);
        Self { text: words.join(", "), tone }
    }
}

fn age_of(time: &Time) -> String {
    age(now().since(*time))
}

/// For a part that needs the manager. The browser then keeps what it has, and no connection is held in vain.
fn unavailable() -> Response {
    (StatusCode::SERVICE_UNAVAILABLE, "The manager does not answer.").into_response()
}

fn render(page: &impl Template) -> Response {
    match page.render() {
        Ok(html) => Html(html).into_response(),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response(),
    }
}
