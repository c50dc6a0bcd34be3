//! Running as a kubectl plug-in, and taking flags in the order that kubectl does.

use std::ffi::OsString;
use std::path::Path;

use anyhow::Result;
use clap::{Arg, Command};

use super::admin::block_on;
use super::terminal::emit;

/// These may stand before the subcommand. Each takes a value.
const LEADING_FLAGS: [&str; 4] = ["-n", "--namespace", "--context", "--kubeconfig"];
/// The last line of an answer to kubectl: whether the shell may offer file names.
const WITH_FILES: &str = ":0";
const WITHOUT_FILES: &str = ":4";

#[derive(Debug, PartialEq)]
pub enum Invocation {
    Command(Vec<OsString>),
    /// kubectl asks how the last of these words may go on.
    Completion(Vec<String>),
}

impl Invocation {
    pub fn of(mut words: Vec<OsString>) -> Self {
        let Some((program, rest)) = words.split_first_mut() else { return Self::Command(words) };
        match Path::new(program).file_name().and_then(|name| name.to_str()) {
            Some("kubectl_complete-mkhub") => {
                return Self::Completion(rest.iter().map(|word| word.to_string_lossy().into()).collect());
            }
            // The usage lines take the name from here.
            Some("kubectl-mkhub") => *program = "kubectl mkhub".into(),
            _ => {}
        }
        let mut leading = 0;
        while let Some(length) = rest.get(leading).and_then(|word| flag_length(&word.to_string_lossy())) {
            leading += length;
        }
        if let Some(head) = rest.get_mut(..=leading) {
            head.rotate_right(1);
        }
        Self::Command(words)
    }
}

/// How many words a leading flag has, with its value.
fn flag_length(word: &str) -> Option<usize> {
    let (flag, length) = word.split_once('=').map_or((word, 2), |(flag, _)| (flag, 1));
    LEADING_FLAGS.contains(&flag).then_some(length)
}

pub fn complete(command: Command, words: &[String]) -> Result<()> {
    block_on(async { emit(candidates(command, words).join("\n") + "\n") })
}

fn candidates(mut root: Command, words: &[String]) -> Vec<String> {
    root.build();
    let (last, earlier) = words.split_last().map_or(("", words), |(last, earlier)| (last, earlier));
    let command = earlier.iter().find_map(|word| root.find_subcommand(word)).unwrap_or(&root);
    let spellings = |arg: &Arg| {
        [arg.get_long().map(|long| format!("--{long}")), arg.get_short().map(|short| format!("-{short}"))]
    };
    let unanswered = command
        .get_arguments()
        .filter(|arg| arg.get_action().takes_values())
        .find(|arg| earlier.last().is_some_and(|word| spellings(arg).contains(&Some(word.clone()))));
    let values =
        |arg: &Arg| Vec::from_iter(arg.get_possible_values().iter().map(|value| value.get_name().into()));
    let mut found: Vec<String> = match unanswered {
        Some(arg) if values(arg).is_empty() => return vec![WITH_FILES.into()],
        Some(arg) => values(arg),
        None if last.starts_with('-') => {
            command.get_arguments().filter_map(|arg| Some(format!("--{}", arg.get_long()?))).collect()
        }
        None => command.get_subcommands().map(|command| command.get_name().into()).collect(),
    };
    found.retain(|candidate| candidate.starts_with(last));
    found.push(WITHOUT_FILES.into());
    found
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn flags_may_come_before_the_subcommand() {
        let words = |line: &str| Vec::from_iter(line.split(' ').map(OsString::from));
        for (given, meant) in [
            ("mkhub -n jobs --context=a logs train -f", "mkhub logs -n jobs --context=a train -f"),
            ("mkhub jobs -n a", "mkhub jobs -n a"),
            ("mkhub --version", "mkhub --version"),
            ("mkhub -n", "mkhub -n"),
            ("mkhub", "mkhub"),
        ] {
            assert_eq!(Invocation::of(words(given)), Invocation::Command(words(meant)));
        }
    }

    #[test]
    fn kubectl_is_offered_commands_flags_and_values() {
        for (line, expected) in [
            ("un", "uncordon uninstall :4"),
            ("status --wa", "--watch :4"),
            ("jobs -o ", "wide json yaml :4"),
            ("jobs --kubeconfig ", ":0"),
        ] {
            let words = Vec::from_iter(line.split(' ').map(String::from));
            assert_eq!(candidates(crate::cli::Cli::command(), &words).join(" "), expected);
        }
    }
}
