//! Why a pod cannot be created, scheduled, pulled, configured or kept alive, and the text for that.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::api::patch::JsonPath;
use crate::api::{OwnerReference, Time};

pub const CRASH_LOOP: &str = "CrashLoopBackOff";
pub const IMAGE_PULL: &str = "ImagePullBackOff";
/// A kubelet forgets a container's crashes after this long.
const CRASH_MEMORY: Duration = Duration::from_mins(10);
/// The reasons of the Events by which a kubelet says that it cannot set a pod up.
const SET_UP_FAILURES: [&str; 7] = [
    "FailedAttachVolume",
    "FailedCreatePodContainer",
    "FailedCreatePodSandBox",
    "FailedMapVolume",
    "FailedMount",
    "FailedPrepareDynamicResources",
    "NetworkNotReady",
];
const LONGEST_REASON: usize = 64;
/// Of a longer text, this much of each end is kept. A stack trace has its cause at one or the other.
const KEPT_END: usize = 512;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct PodTrouble {
    /// One word, which is valid as a condition's reason.
    pub reason: String,
    pub container: Option<String>,
    pub exit: Option<ContainerExit>,
    pub message: String,
    /// An earlier message for the same reason tells more.
    pub is_vague: bool,
    pub course: TroubleCourse,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ContainerExit {
    pub code: i64,
    pub reason: String,
    pub at: Time,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum TroubleCourse {
    #[default]
    Lasting,
    /// The container has been running again since then.
    Restarted(Time),
    /// The pod failed then.
    Ended(Time),
}

/// A worker's Warning Event which says that a pod cannot be created or set up.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PodWarning {
    pub about: OwnerReference,
    /// The UIDs of that object's owner, its owner's owner, and so on.
    pub owners: Vec<String>,
    pub reason: String,
    pub message: String,
    pub at: Time,
}

impl PodTrouble {
    pub fn new(reason: &str, message: Option<&str>) -> Self {
        let letters = reason.chars().filter(char::is_ascii_alphanumeric).skip_while(char::is_ascii_digit);
        let word: String = letters.take(LONGEST_REASON).collect();
        let reason = if word.is_empty() { "Unknown".into() } else { word };
        Self { reason, message: one_line(message.unwrap_or_default()), ..Self::default() }
    }

    /// From anything that has a `reason` and a `message`.
    pub fn as_told_by(source: &Value) -> Self {
        Self::new(source.text("/reason").unwrap_or_default(), source.text("/message"))
    }

    /// Keeps the text steady while a pod goes round and round in the same trouble.
    pub fn carry_on_from(&mut self, earlier: &Self) {
        if self.container != earlier.container {
            return;
        }
        if self.is_vague && self.reason == earlier.reason {
            self.message.clone_from(&earlier.message);
        }
        let exits = self.exit.as_ref().zip(earlier.exit.as_ref());
        if earlier.reason == CRASH_LOOP && exits.is_some_and(|(new, old)| new.at.since(old.at) < CRASH_MEMORY)
        {
            self.reason = CRASH_LOOP.into();
        }
    }

    /// `subject` is such as `pod train-x7k2p`.
    pub fn describe(&self, subject: &str) -> String {
        let mut text = format!("{} in {subject}", self.reason);
        text.extend(self.container.iter().map(|name| format!(", container {name}")));
        if let Some(ContainerExit { code, reason, .. }) = &self.exit {
            text += &format!(", exit code {code}");
            text.extend((*reason != self.reason).then(|| format!(" ({reason})")));
        }
        text.extend((!self.message.is_empty()).then(|| format!(": {}", self.message)));
        text
    }
}

impl PodWarning {
    pub fn of(event: &Value) -> Option<Self> {
        let (about, reason) =
            (OwnerReference::deserialize(event.at("/involvedObject")).ok()?, event.text("/reason")?);
        // Operators have a reason each: FailedCreate, FailedCreatePod, FailedToCreateHeadPod, JobCreationFailed.
        let is_telling = match about.kind.as_str() {
            "Pod" => SET_UP_FAILURES.contains(&reason),
            _ => reason.contains("Failed") && reason.contains("Creat"),
        };
        let PodTrouble { reason, message, .. } = is_telling.then(|| PodTrouble::as_told_by(event))?;
        Some(Self { about, owners: Vec::new(), reason, message, at: event_time(event) })
    }

    pub fn is_about_pod(&self) -> bool {
        self.about.kind == "Pod"
    }
}

/// When the Event last occurred.
pub fn event_time(event: &Value) -> Time {
    let times = ["/series/lastObservedTime", "/lastTimestamp", "/eventTime", "/metadata/creationTimestamp"];
    times.iter().find_map(|pointer| event.text(pointer)?.parse().ok()).unwrap_or_default()
}

/// Whether a terminal would obey the character, and not show it.
pub fn is_command(character: char) -> bool {
    character.is_control() || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// A pod's text, bounded and safe to store where any program may print it.
pub fn one_line(text: &str) -> String {
    let text = match text.len() > 2 * KEPT_END {
        true => {
            let (head, tail) =
                (text.floor_char_boundary(KEPT_END), text.ceil_char_boundary(text.len() - KEPT_END));
            &format!("{} … {}", text.get(..head).unwrap_or_default(), text.get(tail..).unwrap_or_default())
        }
        false => text,
    };
    let plain = anstream::adapter::strip_str(text).to_string();
    let words = plain.split(|letter: char| letter.is_whitespace() || is_command(letter));
    Vec::from_iter(words.filter(|word| !word.is_empty())).join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pods_text_is_bounded_and_commands_nothing() {
        assert_eq!(one_line("\x1b[31mred\x1b[0m\r\n  next\u{202e}line\x07"), "red next line");
        let long = one_line(&format!("first {} last", "é".repeat(4000)));
        assert!(long.len() <= 2 * KEPT_END + 5 && long.starts_with("first") && long.ends_with("last"));
        let reasons = ["9 rpc error: x\n", "", "_"].map(|reason| PodTrouble::new(reason, None).reason);
        assert_eq!(reasons, ["rpcerrorx", "Unknown", "Unknown"]);
    }
}
