//! One container's log: read line by line, made safe to print, and taken up again where it broke off.

use std::io;

use bytes::{Bytes, BytesMut};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use tokio_util::codec::{Decoder, FramedRead};
use tokio_util::io::StreamReader;

use super::containers::Container;
use super::{LogOptions, Piece};
use crate::api::{Time, is_command};
use crate::cluster::Error;

/// A longer line is printed in pieces.
const LONGEST_LINE: usize = 1 << 20;

#[derive(Default)]
pub struct Reader {
    /// The time of the last line that was printed.
    reached: Option<Time>,
    /// A log resumes at a whole second, so it begins with lines that have been printed.
    is_repeating: bool,
    is_mid_line: bool,
}

impl Reader {
    pub fn open(
        &mut self,
        wanted: &LogOptions,
        container: &Container,
        follow: bool,
    ) -> BoxStream<'static, Result<Bytes, Error>> {
        let mut options = vec![("container", container.name.clone()), ("timestamps", "true".into())];
        options.extend(follow.then(|| ("follow", "true".into())));
        options.extend(wanted.previous.then(|| ("previous", "true".into())));
        match self.reached {
            Some(time) => options.push(("sinceTime", time.to_string())),
            None => {
                options.extend(
                    wanted.tail.filter(|lines| *lines >= 0).map(|lines| ("tailLines", lines.to_string())),
                );
                options
                    .extend(wanted.since.map(|since| ("sinceSeconds", since.as_secs().max(1).to_string())));
            }
        }
        (self.is_repeating, self.is_mid_line) = (self.reached.is_some(), false);
        let log = container.log.clone();
        let opening = async move {
            let bytes = StreamReader::new(log.open(options).await?.map_err(io::Error::other));
            let unwrap =
                |error: io::Error| error.downcast().unwrap_or_else(|other| Error::Reply(other.to_string()));
            Ok::<_, Error>(FramedRead::new(bytes, Lines::default()).map_err(unwrap))
        };
        stream::once(opening).try_flatten().boxed()
    }

    /// `None` if it has been shown.
    pub fn take(
        &mut self,
        wanted: &LogOptions,
        bytes: &Bytes,
        source: &Container,
        is_one_of_many: bool,
    ) -> Option<Piece> {
        let starts_line = !self.is_mid_line;
        let bytes = bytes.slice_ref(self.admit(bytes, wanted.timestamps)?);
        Some(Piece { source: source.to_string(), is_one_of_many, starts_line, bytes })
    }

    /// What is to be shown of a piece, unless it has been.
    fn admit<'a>(&mut self, piece: &'a [u8], with_time: bool) -> Option<&'a [u8]> {
        let starts_line = !std::mem::replace(&mut self.is_mid_line, !piece.ends_with(b"\n"));
        let Some((time, text)) = split_time(piece).filter(|_| starts_line) else {
            return (!self.is_repeating).then_some(piece);
        };
        self.is_repeating &= Some(time) <= self.reached;
        self.reached = self.reached.max(Some(time));
        (!self.is_repeating).then_some(if with_time { piece } else { text })
    }
}

fn split_time(line: &[u8]) -> Option<(Time, &[u8])> {
    let (time, rest) = line.split_at(line.iter().position(|byte| *byte == b' ')?);
    Some((str::from_utf8(time).ok()?.parse().ok()?, rest.get(1..)?))
}

/// Drops escape sequences and control characters but tabs. Each state of a progress bar becomes a line.
pub fn harmless(line: &[u8], label: &str) -> String {
    let line = String::from_utf8_lossy(line);
    let clean = |part| {
        anstream::adapter::strip_str(part).flat_map(str::chars).filter(|c| *c == '\t' || !is_command(*c))
    };
    line.trim_matches(['\r', '\n'])
        .split('\r')
        .map(|part| format!("{label}{}\n", String::from_iter(clean(part))))
        .collect()
}

/// Lines with their ends. Unlike `LinesCodec`, it takes bytes that are not UTF-8, and lines of any length.
#[derive(Default)]
struct Lines {
    searched: usize,
}

impl Decoder for Lines {
    type Item = Bytes;
    type Error = io::Error;

    fn decode(&mut self, buffer: &mut BytesMut) -> io::Result<Option<Bytes>> {
        let end = buffer
            .iter()
            .skip(self.searched)
            .position(|byte| *byte == b'\n')
            .map(|at| self.searched + at + 1);
        let length = end.or(Some(buffer.len()).filter(|length| *length >= LONGEST_LINE));
        self.searched = if length.is_some() { 0 } else { buffer.len() };
        Ok(length.map(|length| buffer.split_to(length).freeze()))
    }

    fn decode_eof(&mut self, buffer: &mut BytesMut) -> io::Result<Option<Bytes>> {
        Ok(self.decode(buffer)?.or_else(|| (!buffer.is_empty()).then(|| buffer.split().freeze())))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_and_commands_go() {
        let line = "\r10%\r\x1b[31m\x1b]0;title\x07नमस्ते\t\u{9b}\u{202e}!\x08\r\n".as_bytes();
        assert_eq!(harmless(line, "[a] "), "[a] 10%\n[a] नमस्ते\t!\n");
        assert_eq!(harmless(b"\xff", ""), "\u{fffd}\n");
        assert_eq!(harmless(b"\n", ""), "\n");
    }

    #[test]
    fn a_resumed_log_repeats_no_line() {
        let lines =
            ["00.2Z a\n", "00.1Z b\n", "00.3Z c\n", "00.3Z d\n"].map(|it| format!("2030-01-01T00:00:{it}"));
        let (mut reader, mut shown) = (Reader::default(), Vec::new());
        for length in [2, 4] {
            shown.extend(lines[..length].iter().filter_map(|line| reader.admit(line.as_bytes(), false)));
            reader.is_repeating = true;
        }
        assert_eq!(shown.concat(), b"a\nb\nc\nd\n");
    }

    #[test]
    fn an_endless_line_is_not_held_whole() {
        let (mut lines, mut buffer) = (Lines::default(), BytesMut::from("a\nb"));
        assert_eq!(lines.decode(&mut buffer).unwrap().unwrap(), "a\n");
        assert_eq!(lines.decode(&mut buffer).unwrap(), None);
        buffer.resize(LONGEST_LINE, b'b');
        assert_eq!(lines.decode(&mut buffer).unwrap().unwrap().len(), LONGEST_LINE);
        buffer.extend(b"c");
        assert_eq!(lines.decode_eof(&mut buffer).unwrap().unwrap(), "c");
    }
}
