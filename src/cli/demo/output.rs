//! Plain lines, so that a terminal and a CI log show the same story.

use std::fmt::Display;
use std::io::Write;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use indicatif::{ProgressBar, ProgressDrawTarget};

use crate::api::is_command;

/// Prints one line. A closed pipe or terminal is no reason to stop before the clean-up.
pub fn say(line: impl Display) {
    let _ = writeln!(std::io::stdout(), "{}", escaped(&line.to_string()).trim_end());
}

/// Runs `work` under a spinner, or under a line that is printed first where there is no terminal.
pub async fn step<T>(what: &str, work: impl Future<Output = Result<T>>) -> Result<T> {
    let spinner = ProgressBar::with_draw_target(None, ProgressDrawTarget::stdout())
        .with_style(indicatif::ProgressStyle::default_spinner())
        .with_message(escaped(what));
    if spinner.is_hidden() {
        say(format_args!("{what} ..."));
        return work.await;
    }
    let began = Instant::now();
    spinner.enable_steady_tick(Duration::from_millis(100));
    let value = work.await?;
    spinner.finish_and_clear();
    say(format_args!("{what} ... {:.1} s", began.elapsed().as_secs_f64()));
    Ok(value)
}

/// Keeps text from a file or a cluster from moving the cursor, changing colours or forging a line.
pub fn escaped(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        if is_command(character) {
            safe.extend(character.escape_default());
        } else {
            safe.push(character);
        }
    }
    safe
}

/// For an error that may quote the user's text.
pub fn escaped_error(error: anyhow::Error) -> anyhow::Error {
    anyhow::Error::msg(escaped(&format!("{error:#}")))
}

pub fn shell_word(path: &Path) -> String {
    let path = path.to_string_lossy();
    let is_plain = path.chars().all(|c| c.is_ascii_alphanumeric() || "/._-".contains(c));
    if is_plain { path.into_owned() } else { format!("'{}'", path.replace('\'', r"'\''")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_shown_and_not_obeyed() {
        assert_eq!(escaped("a\u{1b}[2J\nü\u{202e}"), r"a\u{1b}[2J\nü\u{202e}");
    }

    #[test]
    fn paths_can_be_pasted_into_a_shell() {
        assert_eq!(shell_word(Path::new("/tmp/a-1/config")), "/tmp/a-1/config");
        assert_eq!(shell_word(Path::new("/it's here")), r"'/it'\''s here'");
    }
}
