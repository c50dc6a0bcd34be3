//! Printing text that may come from a cluster.

use std::io::Write;

/// Prints one line. A reader that has gone away is no reason to stop halfway through a change.
pub fn say(line: impl AsRef<str>) {
    writeln!(std::io::stdout(), "{}", printable(line.as_ref())).ok();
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
