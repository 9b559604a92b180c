//! Files with one JSON record a line, read in bounded memory and past any damage.

use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use serde::de::IgnoredAny;

use super::files::{self, RECORD_LIMIT};
use super::json;
use crate::problem::{Problem, ProblemKind};

/// A crash can leave a run of NULs, and joining files can leave a byte order mark in the middle.
pub const PADDING: [char; 6] = ['\0', ' ', '\t', '\r', '\n', '\u{feff}'];
const BUFFER: usize = 128 << 10;
/// The most that a `.zst` file may unpack to.
const UNPACKED_LIMIT: u64 = 4 << 30;

/// Hands each line to `record`, unpacking a `.zst` file on the way.
///
/// A line that `record` rejects is skipped, and all of those make one problem. `record` must change nothing
/// before it fails, because it may then be offered a part of the same line.
pub fn read(
    path: &Path,
    problems: &mut Vec<Problem>,
    record: impl FnMut(&str) -> serde_json::Result<()>,
) -> Result<(), Problem> {
    let file = files::open(path)?;
    let mut skipped = Skipped::default();
    let outcome = if path.extension().is_some_and(|extension| extension == "zst") {
        unpack(file, &mut skipped, record)
    } else {
        read_lines(file, &mut skipped, record)
    };
    problems.extend(skipped.problem(path));
    match outcome.map_err(|error| Problem::io(path, &error)) {
        Err(problem) if problem.kind == ProblemKind::Damaged => problems.push(problem),
        other => other?,
    }
    Ok(())
}

fn unpack(
    packed: impl Read,
    skipped: &mut Skipped,
    record: impl FnMut(&str) -> serde_json::Result<()>,
) -> io::Result<()> {
    let damaged = |detail: String| io::Error::new(io::ErrorKind::InvalidData, detail);
    let mut unpacked = zstd::Decoder::new(packed)?.take(UNPACKED_LIMIT);
    read_lines(&mut unpacked, skipped, record).map_err(|error| match error.raw_os_error() {
        Some(_) => error,
        None => damaged(format!("the rest cannot be unpacked: {error}")),
    })?;
    match unpacked.limit() {
        0 => Err(damaged(format!("unpacks to more than the limit of {} GiB", UNPACKED_LIMIT >> 30))),
        _ => Ok(()),
    }
}

fn read_lines(
    bytes: impl Read,
    skipped: &mut Skipped,
    mut record: impl FnMut(&str) -> serde_json::Result<()>,
) -> io::Result<()> {
    let mut input = BufReader::with_capacity(BUFFER, files::decoded(bytes));
    let mut long_line = Vec::new();
    for number in 1.. {
        let buffered = input.fill_buf()?;
        if buffered.is_empty() {
            break;
        }
        let understood = if let Some(end) = memchr::memchr(b'\n', buffered) {
            let understood = offer(&buffered[..end], &mut record);
            input.consume(end + 1);
            understood
        } else if read_long_line(&mut input, &mut long_line)? {
            offer(&long_line, &mut record)
        } else {
            input.skip_until(b'\n')?;
            skipped.oversized = true;
            false
        };
        if !understood {
            skipped.first.get_or_insert(number);
            skipped.count += 1;
        }
    }
    Ok(())
}

/// Passes each line of `bytes` to `visit`, with its line feed and without decoding it.
///
/// Fails at the first line that is longer than [`RECORD_LIMIT`] or does not fit in memory.
pub fn visit_raw_lines(bytes: impl Read, mut visit: impl FnMut(&[u8])) -> io::Result<()> {
    let mut input = BufReader::with_capacity(BUFFER, bytes);
    let mut line = Vec::new();
    while read_long_line(&mut input, &mut line)? {
        if line.is_empty() {
            return Ok(());
        }
        visit(&line);
    }
    Err(io::Error::new(io::ErrorKind::InvalidData, format!("a line is longer than {} MiB", RECORD_LIMIT >> 20)))
}

/// Reads a whole log byte for byte. Returns `None` if it is unreadable or has a line longer than [`RECORD_LIMIT`].
pub fn read_raw_log(path: &Path) -> Option<Vec<u8>> {
    let file = files::open(path).ok()?;
    if file.metadata().ok()?.len() > RECORD_LIMIT as u64 {
        visit_raw_lines(file, |_| {}).ok()?;
    }
    std::fs::read(path).ok()
}

/// False if it goes on past the limit. Where memory runs out, that is an error and no abort.
fn read_long_line(input: &mut impl BufRead, line: &mut Vec<u8>) -> io::Result<bool> {
    line.clear();
    while line.len() < RECORD_LIMIT {
        let room = (3 * line.len()).max(2 * BUFFER).min(RECORD_LIMIT - line.len());
        line.try_reserve_exact(room)?;
        if input.take(room as u64).read_until(b'\n', line)? < room || line.ends_with(b"\n") {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether nothing of the line was lost.
fn offer(line: &[u8], record: &mut impl FnMut(&str) -> serde_json::Result<()>) -> bool {
    let line = json::text(line);
    let line = line.trim_matches(PADDING);
    if line.is_empty() {
        return true;
    }
    let Err(error) = record(line) else { return true };
    if let Some(appended) = (!error.is_data()).then(|| record_after_a_tear(line)).flatten() {
        _ = record(appended);
    }
    false
}

/// After a crash an agent appends to its own torn line, so a whole record may end it.
pub fn record_after_a_tear(line: &str) -> Option<&str> {
    let starts = memchr::memmem::find_iter(line.as_bytes(), b"{\"").filter(|&start| start > 0).take(256);
    starts.map(|start| &line[start..]).find(|rest| serde_json::from_str::<IgnoredAny>(rest).is_ok())
}

#[derive(Default)]
struct Skipped {
    first: Option<u64>,
    count: u64,
    oversized: bool,
}

impl Skipped {
    fn problem(&self, path: &Path) -> Option<Problem> {
        let first = self.first?;
        let mut detail = match self.count {
            1 => format!("skipped damaged line {first}"),
            count => format!("skipped {count} damaged lines, from line {first}"),
        };
        if self.oversized {
            detail += &format!(" (the limit for a line is {} MiB)", RECORD_LIMIT >> 20);
        }
        Some(Problem::damaged(path, detail))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(serde::Deserialize)]
    struct Record {
        n: u32,
    }

    fn numbers(name: &str, bytes: &[u8]) -> (Vec<u32>, Vec<String>) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(name);
        std::fs::write(&path, bytes).unwrap();
        let (mut found, mut problems) = (Vec::new(), Vec::new());
        read(&path, &mut problems, |line| serde_json::from_str(line).map(|Record { n }| found.push(n))).unwrap();
        (found, problems.into_iter().map(|problem| problem.detail).collect())
    }

    #[test]
    fn a_file_as_editors_save_it_reads_like_a_clean_one() {
        let clean = "{\"n\":1}\n{\"n\":2}\n";
        let utf16: Vec<u8> = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        let saved = [
            format!("\u{feff}{clean}"),
            clean.replace('\n', "\r\n\r\n"),
            format!("{clean}\0\0\0"),
            clean.trim().into(),
        ];
        for bytes in saved.iter().map(String::as_bytes).chain([&utf16[..]]) {
            assert_eq!(numbers("a.jsonl", bytes), (vec![1, 2], vec![]));
        }
    }

    #[test]
    fn damage_is_counted_once_and_the_rest_is_kept() {
        let (found, problems) = numbers("a.jsonl", b"{\"n\":1}\njunk\n{\"x\":{\"y\":\"to{\"n\":2}\n{\"n\":3}\n{\"n\"");
        assert_eq!(found, [1, 2, 3]);
        assert_eq!(problems, ["skipped 3 damaged lines, from line 2"]);
    }

    #[test]
    fn a_line_may_be_longer_than_the_buffer() {
        let long = format!("{{\"n\":1}}\n{{\"pad\":\"{}\",\"n\":2}}\n{{\"n\":3}}\n", "x".repeat(3 * BUFFER));
        assert_eq!(numbers("a.jsonl", long.as_bytes()).0, [1, 2, 3]);
    }

    #[test]
    fn a_packed_file_keeps_what_precedes_its_damage() {
        let mut packed = zstd::encode_all(&b"{\"n\":1}\n"[..], 1).unwrap();
        assert_eq!(numbers("a.jsonl.zst", &packed), (vec![1], vec![]));
        packed.extend(b"rubbish");
        let (found, problems) = numbers("a.jsonl.zst", &packed);
        assert_eq!((found, problems.len()), (vec![1], 1));
    }
}
