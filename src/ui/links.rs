//! The pages' addresses, which hold all that a page shows.

use clap::ValueEnum;
use serde::Deserialize;

use crate::api::Key;
use crate::overview::{JobFilter, JobName, JobOrder, JobState};

/// Of a search.
const MOST_WORDS: usize = 16;

#[derive(Clone, Default)]
pub struct JobList {
    pub filter: JobFilter,
    pub order: JobOrder,
    /// From 1, or 0 for the first.
    pub page: usize,
}

/// As a form sends it, where an empty field is no filter.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct JobListQuery {
    search: String,
    status: String,
    namespace: String,
    queue: String,
    cluster: String,
    trouble: bool,
    sort: String,
    page: usize,
}

/// Leaves out the empty values.
pub fn address<'a>(path: &str, pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let pairs = pairs.into_iter().filter(|(_, value)| !value.is_empty());
    let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
    if query.is_empty() { path.into() } else { format!("{path}?{query}") }
}

/// A page, or a part of one, that is about this job.
pub fn about(path: &str, job: &JobName) -> String {
    address(path, [("namespace", &*job.namespace), ("kind", &job.kind), ("name", &job.name)])
}

pub fn jobs(filter: &JobFilter) -> String {
    JobList { filter: filter.clone(), ..JobList::default() }.address()
}

pub fn jobs_in(state: JobState) -> String {
    jobs(&JobFilter { states: vec![state], ..JobFilter::default() })
}

pub fn jobs_of(queue: &Key) -> String {
    jobs(&JobFilter::of_queue(queue))
}

/// Without those that have ended there.
pub fn jobs_on(cluster: &str) -> String {
    let states = vec![JobState::Running, JobState::Stopping, JobState::Dispatching];
    jobs(&JobFilter { cluster: Some(cluster.into()), states, ..JobFilter::default() })
}

/// As flags and addresses have it.
pub fn word(value: &impl ValueEnum) -> String {
    value.to_possible_value().map(|it| it.get_name().to_owned()).unwrap_or_default()
}

/// Empty for the default, which addresses leave out.
pub fn sort(order: JobOrder) -> String {
    if order == JobOrder::default() { String::new() } else { word(&order) }
}

impl JobList {
    pub fn of(query: JobListQuery) -> Result<Self, String> {
        let given = |text: String| Some(text).filter(|text| !text.is_empty());
        let words = Vec::from_iter(query.search.split_whitespace().map(str::to_owned));
        if words.len() > MOST_WORDS {
            return Err(format!("search: it has more than {MOST_WORDS} words"));
        }
        let states = query.status.split_terminator(',').map(|text| parse("status", text));
        let filter = JobFilter {
            namespace: given(query.namespace),
            cluster: given(query.cluster),
            queue: given(query.queue),
            states: states.collect::<Result<_, _>>()?,
            is_troubled: query.trouble,
            words,
        };
        let order = given(query.sort).map(|text| parse("sort", &text)).transpose()?;
        Ok(Self { filter, order: order.unwrap_or_default(), page: query.page })
    }

    pub fn status(&self) -> String {
        Vec::from_iter(self.filter.states.iter().map(word)).join(",")
    }

    pub fn address(&self) -> String {
        let JobFilter { namespace, cluster, queue, is_troubled, words, .. } = &self.filter;
        let pairs = [
            ("search", Some(words.join(" "))),
            ("status", Some(self.status())),
            ("namespace", namespace.clone()),
            ("queue", queue.clone()),
            ("cluster", cluster.clone()),
            ("trouble", is_troubled.then(|| true.to_string())),
            ("sort", Some(sort(self.order))),
            ("page", (self.page > 1).then(|| self.page.to_string())),
        ];
        address("jobs", pairs.iter().filter_map(|(name, value)| Some((*name, value.as_deref()?))))
    }
}

fn parse<T: ValueEnum>(name: &str, text: &str) -> Result<T, String> {
    let known = || Vec::from_iter(T::value_variants().iter().map(word)).join(", ");
    T::from_str(text, true).map_err(|_| format!("{name}: expected one of {}", known()))
}

#[cfg(test)]
mod tests {
    use axum::extract::Query;

    use super::*;

    fn read_back(address: &str) -> Result<String, String> {
        let query =
            Query::try_from_uri(&format!("/{address}").parse().unwrap()).map_err(|it| it.body_text())?;
        Ok(JobList::of(query.0)?.address())
    }

    #[test]
    fn an_address_holds_the_whole_list() {
        let whole = "jobs?search=a+%3Cb%3E%26&status=running%2Cnoworkload&namespace=n&queue=q&cluster=c\
                     &trouble=true&sort=position&page=3";
        assert_eq!(read_back(whole).unwrap(), whole);
        assert_eq!(
            read_back("jobs?search=+&status=Failed&queue=&sort=newest&page=1").unwrap(),
            "jobs?status=failed"
        );
    }

    #[test]
    fn what_is_not_understood_is_refused_by_name() {
        let long = format!("search={}", "a+".repeat(MOST_WORDS + 1));
        for (query, named) in [
            ("status=late", "status"),
            ("sort=up", "sort"),
            ("page=-1", "page"),
            ("owner=me", "owner"),
            (&long, "search"),
        ] {
            assert!(read_back(&format!("jobs?{query}")).unwrap_err().contains(named), "{query}");
        }
    }
}
