//! Printing text that may come from a cluster.

use std::io::{ErrorKind, Write};

use anyhow::{Context, Result};

/// A reader such as `head` has seen enough, which ends a command that only shows things, without an error.
#[derive(Debug, thiserror::Error)]
#[error("the output is closed")]
pub struct ClosedPipe;

/// Prints one line. A reader that has gone away is no reason to stop halfway through a change.
pub fn say(line: impl AsRef<str>) {
    writeln!(std::io::stdout(), "{}", printable(line.as_ref())).ok();
}

/// Prints one line that is no part of the output.
pub fn remark(line: impl AsRef<str>) {
    writeln!(std::io::stderr(), "{}", printable(line.as_ref())).ok();
}

/// Prints what has been made safe already.
pub fn emit(bytes: impl AsRef<[u8]>) -> Result<()> {
    let mut output = std::io::stdout().lock();
    match output.write_all(bytes.as_ref()).and_then(|()| output.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Err(ClosedPipe.into()),
        outcome => outcome.context("cannot write the output"),
    }
}

/// Escapes whatever could move the cursor, start a line or reorder text.
pub fn printable(text: &str) -> String {
    let escape = |c: char| match c {
        '"' | '\'' | '\\' => c.to_string(),
        _ => c.escape_debug().to_string(),
    };
    text.chars().map(escape).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_control_characters_are_escaped() {
        assert_eq!(printable("\"é\" \x1b[2J\r\n\u{9b}\u{202e}"), r#""é" \u{1b}[2J\r\n\u{9b}\u{202e}"#);
    }
}
