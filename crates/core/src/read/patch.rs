//! The patches that OpenAI's models write, which begin with `*** Begin Patch`.

use std::path::PathBuf;

pub fn patched_files(patch: &str) -> impl Iterator<Item = PathBuf> {
    let marks = ["*** Add File: ", "*** Update File: ", "*** Delete File: ", "*** Move to: "];
    let named = patch.lines().filter_map(move |line| marks.iter().find_map(|mark| line.strip_prefix(mark)));
    named.map(|file| file.trim().into())
}
