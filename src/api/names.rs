//! Kubernetes' rules for names.

/// The form of a namespace's name (RFC 1123).
pub fn is_dns_label(text: &str) -> bool {
    text.len() <= 63 && is_dns_word(text)
}

/// The form of most objects' names. Unlike DNS, Kubernetes limits only the total length.
pub fn is_dns_subdomain(text: &str) -> bool {
    text.len() <= 253 && text.split('.').all(is_dns_word)
}

pub fn is_label_value(text: &str) -> bool {
    text.is_empty() || is_label_word(text)
}

/// The form of label keys and resource names: a word with an optional `domain/` in front.
pub fn is_qualified_name(text: &str) -> bool {
    match text.split_once('/') {
        Some((prefix, name)) => is_dns_subdomain(prefix) && is_label_word(name),
        None => is_label_word(text),
    }
}

fn is_dns_word(text: &str) -> bool {
    is_word(text, |c| c.is_ascii_lowercase() || c.is_ascii_digit(), "-")
}

fn is_label_word(text: &str) -> bool {
    text.len() <= 63 && is_word(text, |c| c.is_ascii_alphanumeric(), "-_.")
}

/// Punctuation may appear inside a word, but not at either end.
fn is_word(text: &str, is_letter: fn(char) -> bool, punctuation: &str) -> bool {
    text.starts_with(is_letter)
        && text.ends_with(is_letter)
        && text.chars().all(|c| is_letter(c) || punctuation.contains(c))
}

/// `prefix` cut to `limit` bytes, a hyphen, and five hex digits of the SHA-1 of `identity`.
pub fn with_hash(prefix: &str, limit: usize, identity: &str) -> String {
    use sha1::{Digest, Sha1};
    let hash = Sha1::digest(identity).iter().take(3).fold(0u32, |hash, byte| hash << 8 | u32::from(*byte));
    format!("{}-{:05x}", prefix.get(..prefix.floor_char_boundary(limit)).unwrap_or_default(), hash >> 4)
}

/// The name that stock Kueue gives a job's Workload, so that neither makes a second one. `extra`
/// tells an elastic job's slices apart.
pub fn of_workload(
    job: super::Resource,
    name: &str,
    uid: &str,
    extra: Option<i64>,
    is_short: bool,
) -> String {
    let mut identity = [job.kind, job.group(), name, uid].join("\n");
    identity.extend(extra.map(|extra| format!("\n{extra}")));
    with_hash(&format!("{}-{name}", job.kind.to_lowercase()), if is_short { 57 } else { 247 }, &identity)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn workloads_are_named_as_by_stock_kueue() {
        let (job, uid) =
            (crate::api::Resource::new("batch/v1", "Job", "jobs"), "11111111-2222-3333-4444-555555555555");
        assert_eq!(of_workload(job, "train", uid, None, false), "job-train-a24cf");
        assert_eq!(of_workload(job, &"x".repeat(63), uid, None, true).len(), 63);
    }

    #[test]
    fn each_form_has_its_own_alphabet_and_length() {
        let (longest, too_long) = ("a".repeat(63), "a".repeat(64));
        // DNS label, DNS subdomain, label value, qualified name.
        for (text, expected) in [
            ("", [false, false, true, false]),
            ("a-1", [true; 4]),
            (&longest, [true; 4]),
            (&too_long, [false, true, false, false]),
            (&"a".repeat(254), [false; 4]),
            ("a.b", [false, true, true, true]),
            ("a..b", [false, false, true, true]),
            ("A_b", [false, false, true, true]),
            ("example.com/GPU", [false, false, false, true]),
            ("Example.com/gpu", [false; 4]),
            ("a/b/c", [false; 4]),
            ("/a", [false; 4]),
            ("-a", [false; 4]),
            ("a-", [false; 4]),
            ("é", [false; 4]),
        ] {
            let forms = [is_dns_label, is_dns_subdomain, is_label_value, is_qualified_name];
            assert_eq!(forms.map(|form| form(text)), expected, "{text:?}");
        }
    }
}
