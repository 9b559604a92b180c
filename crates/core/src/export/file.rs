//! Naming and writing an export, which never replaces a file that is not an earlier export of the same session.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use super::{Format, Page};
use crate::read::files;

const NAME_BYTES: usize = 80;
const ID_BYTES: usize = 48;
/// The mark follows the title, which is never longer.
const HEAD_BYTES: u64 = 16 << 10;

impl Page<'_> {
    /// Into a folder that exists. Returns the file.
    pub fn write(&self, format: Format, folder: &Path) -> io::Result<PathBuf> {
        // A temporary file is private, and renaming it follows no link.
        let mut file = tempfile::Builder::new().prefix(".rethread-").tempfile_in(folder)?;
        file.write_all(self.render(format).as_bytes())?;
        let stem = format!("{}-{}", slug(&self.listed.name, NAME_BYTES), slug(&self.listed.id, ID_BYTES));
        let (mut name, mut attempt) = (stem.clone(), 1);
        loop {
            let path = folder.join(format!("{name}.{}", format.extension()));
            let written =
                if has_mark(&path, &self.mark()) { file.persist(&path) } else { file.persist_noclobber(&path) };
            match written {
                Ok(_) => return Ok(path),
                Err(failed) if failed.error.kind() == io::ErrorKind::AlreadyExists => file = failed.file,
                Err(failed) => return Err(failed.error),
            }
            attempt += 1;
            name = format!("{stem}-{attempt}");
        }
    }
}

fn has_mark(path: &Path, mark: &str) -> bool {
    let mut head = Vec::new();
    files::open(path).is_ok_and(|file| file.take(HEAD_BYTES).read_to_end(&mut head).is_ok())
        && memchr::memmem::find(&head, mark.as_bytes()).is_some()
}

/// Letters and digits only, in one case, so that it is the same name on every file system.
fn slug(text: &str, most_bytes: usize) -> String {
    let text = text.to_lowercase();
    let words: Vec<_> = text.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let slug = if words.is_empty() { "session".to_owned() } else { words.join("-") };
    slug[..slug.floor_char_boundary(most_bytes)].trim_end_matches('-').to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_only_words() {
        let slugs = ["../../etc/Passwd", "--rf $(x)\n", "...", "数据库连接失败"].map(|name| slug(name, 13));
        assert_eq!(slugs, ["etc-passwd", "rf-x", "session", "数据库连"]);
    }
}
