//! Where a digest goes when the user names no file. The name holds the session's id, so that it can be forgotten.

use std::fs;
use std::io;
use std::path::PathBuf;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use crate::erasure::DataPath;
use crate::roots::Roots;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');

pub fn folder(roots: &Roots) -> PathBuf {
    DataPath::Digests.locate(roots)
}

pub fn name(session: &str, topic: Option<usize>) -> String {
    let topic = topic.map(|number| format!(".topic-{number}")).unwrap_or_default();
    format!("{}{topic}.md", utf8_percent_encode(session, ESCAPED))
}

pub fn forget(roots: &Roots, is_meant: impl Fn(&str) -> bool) -> io::Result<()> {
    for file in fs::read_dir(folder(roots)).into_iter().flatten().flatten() {
        let name = file.file_name().to_string_lossy().into_owned();
        if is_meant(&percent_decode_str(name.split('.').next().unwrap_or_default()).decode_utf8_lossy()) {
            fs::remove_file(file.path())?;
        }
    }
    Ok(())
}
