//! The one place where YAML or JSON text becomes data.
//!
//! The text may hold credentials, so errors give a position and a cause, and never quote it.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytes;
use serde_json::Value;
use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::{Error, Options};

const MIB: usize = 1 << 20;
const MAX_BYTES: usize = 4 * MIB;
const MAX_DEPTH: usize = 64;
const MAX_DOCUMENTS: usize = 10_000;
/// This and the next limit count every expansion of an alias.
const MAX_VALUES: usize = 250_000;
const MAX_TEXT_BYTES: usize = 16 * MIB;

#[derive(Debug, thiserror::Error)]
pub enum YamlError {
    #[error("{0}")]
    Unreadable(io::Error),
    #[error("larger than the limit of {} MiB", MAX_BYTES / MIB)]
    TooLarge,
    #[error("not UTF-8 text; save it as UTF-8")]
    NotText,
    #[error("line {line}, column {column}: {cause}")]
    Malformed { line: u64, column: u64, cause: String },
    #[error("the document is empty")]
    Empty,
    #[error("expected one YAML document, found {0}")]
    SeveralDocuments(usize),
}

pub fn read_file(path: &Path) -> Result<Vec<u8>, YamlError> {
    read_limited(File::open(path).map_err(YamlError::Unreadable)?)
}

/// Stops one byte past the size limit, so an endless source is refused too.
pub fn read_limited(source: impl Read) -> Result<Vec<u8>, YamlError> {
    let mut bytes = Vec::new();
    source.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes).map_err(YamlError::Unreadable)?;
    if bytes.len() > MAX_BYTES { Err(YamlError::TooLarge) } else { Ok(bytes) }
}

pub fn parse_document(bytes: &[u8]) -> Result<Value, YamlError> {
    let mut documents = parse_documents(bytes)?;
    if documents.len() > 1 {
        return Err(YamlError::SeveralDocuments(documents.len()));
    }
    documents.pop().ok_or(YamlError::Empty)
}

/// Empty documents are left out.
pub fn parse_documents(bytes: &[u8]) -> Result<Vec<Value>, YamlError> {
    if bytes.len() > MAX_BYTES {
        return Err(YamlError::TooLarge);
    }
    let text = io::read_to_string(DecodeReaderBytes::new(bytes)).map_err(|_| YamlError::NotText)?;
    serde_saphyr::from_multiple_with_options(&text, options()).map_err(|error| {
        let (line, column) = error.location().map_or((1, 1), |at| (at.line(), at.column()));
        let mut cause = cause(&error);
        // Text pasted from a web page looks right, and the parser may only stumble a line later.
        if let Some((_, number)) = text.lines().zip(1..=line).find(|(text, _)| text.contains(":\u{a0}")) {
            cause +=
                &format!("; line {number} has a no-break space after a colon, where a plain one belongs");
        }
        YamlError::Malformed { line, column, cause }
    })
}

fn options() -> Options {
    serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            max_documents: MAX_DOCUMENTS,
            max_nodes: MAX_VALUES,
            max_total_scalar_bytes: MAX_TEXT_BYTES,
            enforce_alias_anchor_ratio: false,
        },
        emit_comments: false,
        with_snippet: false,
        // Kubernetes reads `defaultMode: 0644` as octal.
        legacy_octal_numbers: true,
    }
}

/// The library's own messages quote keys, tags and values; the scanner's name one stray character at most.
fn cause(error: &Error) -> String {
    match error {
        Error::AliasError { error, .. } => cause(error),
        Error::ExternalMessage { msg, .. } => msg.clone(),
        Error::DuplicateMappingKey { .. } => "this key appears twice in its mapping".into(),
        Error::UnknownAnchor { .. } => "this alias has no anchor; quote text that starts with *".into(),
        Error::NonFiniteFloat { .. } => "this number is not finite; quote it if it is text".into(),
        Error::Budget { breach: BudgetBreach::Depth { .. }, .. } => {
            format!("nested deeper than the limit of {MAX_DEPTH} levels")
        }
        Error::Budget { breach: BudgetBreach::Documents { .. }, .. } => {
            format!("more than the limit of {MAX_DOCUMENTS} documents")
        }
        Error::Budget { .. }
        | Error::AliasReplayLimitExceeded { .. }
        | Error::AliasExpansionLimitExceeded { .. }
        | Error::AliasReplayStackDepthExceeded { .. } => format!(
            "over the limit of {MAX_VALUES} values or {} MiB of text, counting what aliases expand to",
            MAX_TEXT_BYTES / MIB
        ),
        _ => "not a key or value that JSON can hold; check the indentation and quoting".into(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn refusal(text: &str) -> String {
        parse_document(text.as_bytes()).unwrap_err().to_string()
    }

    #[test]
    fn every_way_of_saving_a_file_reads_the_same() {
        let utf16 = "\u{feff}a: [1, x]\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
        let commented = format!("a:\n{}- 1 # one\n- x", "# note\n".repeat(100));
        for bytes in [
            "\u{feff}a:\r\n- 1\r\n- x\r\n".as_bytes(),
            b"---\na: [1, x]\n---\n# nothing\n",
            b"{\n\t\"a\": [1, \"x\"]\n}",
            commented.as_bytes(),
            &utf16,
        ] {
            assert_eq!(parse_document(bytes).unwrap(), json!({"a": [1, "x"]}));
        }
    }

    #[test]
    fn scalars_and_merges_read_as_kubernetes_reads_them() {
        let text = b"base: &base {mode: 0644, enable: yes}\nuse: {<<: *base, address: ':80'}";
        let expected = json!({"mode": 420, "enable": true, "address": ":80"});
        assert_eq!(parse_document(text).unwrap()["use"], expected);
    }

    #[test]
    fn documents_are_counted() {
        assert_eq!(parse_documents(b"a: 1\n---\n---\nb: 2").unwrap(), [json!({"a": 1}), json!({"b": 2})]);
        assert_eq!(refusal("a: 1\n---\nb: 2"), "expected one YAML document, found 2");
        assert_eq!(refusal("# nothing"), "the document is empty");
    }

    #[test]
    fn errors_give_the_line_but_not_the_text() {
        for text in [
            "hunter2: 1\nhunter2: 2",
            "a: 1\nb: *hunter2",
            "a: 1\nb: \"hunter2",
            "a: 1\nb: !!int hunter2",
            "a: 1\nb: !hunter2!x y",
            "a: 1\nb: hunter2: c",
            "a: 1\n[hunter2]: c",
        ] {
            let message = refusal(text);
            assert!(message.starts_with("line 2") && !message.contains("hunter2"), "{message}");
        }
    }

    #[test]
    fn a_no_break_space_is_pointed_out() {
        assert!(refusal("a:\u{a0}1\nb: 2").contains("line 1 has a no-break space"));
    }

    #[test]
    fn size_and_nesting_are_limited() {
        assert!(matches!(read_limited(io::repeat(b' ')), Err(YamlError::TooLarge)));
        assert!(matches!(parse_document(&vec![b' '; MAX_BYTES + 1]), Err(YamlError::TooLarge)));
        let nested = |depth| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
        assert!(parse_document(nested(MAX_DEPTH).as_bytes()).is_ok());
        assert!(refusal(&nested(MAX_DEPTH + 1)).contains("limit of 64 levels"));
        assert!(refusal(&nested(100_000)).contains("limit"));
    }

    #[test]
    fn alias_expansion_is_limited() {
        let levels = (1..12).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9)));
        let many_values = format!("a0: &a0 x\n{}", levels.collect::<String>());
        let much_text = format!("a: &a {}\nb: [{}]", "x".repeat(100_000), "*a,".repeat(1000));
        for text in [many_values, much_text] {
            assert!(refusal(&text).contains("what aliases expand to"));
        }
        let levels = (1..9).map(|n| format!("a{n}: &a{n} {}*a{}{}\n", "[".repeat(20), n - 1, "]".repeat(20)));
        assert!(refusal(&format!("a0: &a0 x\n{}", levels.collect::<String>())).contains("64 levels"));
    }
}
