//! The list `"a" reason; "b" reason`, in which a check's message says what each worker has answered.

use crate::api::{WorkerReason, names};

pub(super) fn list(workers: &[(&str, WorkerReason)]) -> String {
    Vec::from_iter(workers.iter().map(|(name, why)| format!("{name:?} {why}"))).join("; ")
}

/// Each worker's name and text in a stored message, also where an eviction's message has it in brackets.
pub fn parse(message: &str) -> Option<Vec<(&str, &str)>> {
    if let Some(only) = entry(message) {
        return Some(vec![only]);
    }
    let starts_after = |separator: &'static str, text| {
        str::match_indices(text, separator)
            .map(|(at, _)| at)
            .filter(move |at| entry(&text[at + 2..]).is_some())
    };
    let (lead_in, list) = message.split_at(starts_after(": ", message).next()?);
    let list = list.strip_suffix(')').filter(|_| lead_in.contains('(')).unwrap_or(list);
    let bounds: Vec<_> = [0].into_iter().chain(starts_after("; ", list)).chain([list.len()]).collect();
    bounds.windows(2).map(|bounds| entry(list.get(bounds[0] + 2..bounds[1])?)).collect()
}

fn entry(text: &str) -> Option<(&str, &str)> {
    let (name, rest) = text.strip_prefix('"')?.split_once('"')?;
    let reason = rest.strip_prefix(' ').filter(|reason| reason.starts_with(char::is_lowercase))?;
    names::is_dns_subdomain(name).then_some((name, reason))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::CheckMessage;

    #[test]
    fn each_worker_gets_its_own_reason_back() {
        let no_room = WorkerReason::NoRoom { even_when_idle: false, why: r#"x; y: "z""#.into() };
        let message =
            CheckMessage::Unadmitted(vec![("a", no_room), ("b.1", WorkerReason::Inactive("Gone".into()))]);
        let expected = Some(vec![("a", r#"has no room: x; y: "z""#), ("b.1", "is inactive (Gone)")]);
        assert_eq!(parse(&message.to_string()), expected);
        let eviction = format!(r#"Evicted due to AdmissionCheck in Retry state: "check" ({message})"#);
        assert_eq!(parse(&eviction), expected);
        for other in ["", ": ", r#": "é"#, r#"Workload evicted on worker cluster: "a", resetting"#] {
            assert_eq!(parse(other), None);
        }
    }
}
