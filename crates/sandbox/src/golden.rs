//! Loads the files in `tests/golden`, which a released rethread wrote.

use std::fs;
use std::path::{Path, PathBuf};

use crate::{Sandbox, files_under, repository};

/// The home directory in which the golden files were written.
const RECORDED_HOME: &str = "/home/dev";
/// The start of the time of every operation in the golden journal.
const RECORDED_DATE: &str = r#""at":"2027-01-08T"#;

/// Returns the path of `name` among the files of release 1.
pub fn get_golden_path(name: &str) -> PathBuf {
    repository().join("tests/golden/release-1").join(name)
}

impl Sandbox {
    /// Copies the golden home here as if release 1 had written it on `date` (YYYY-MM-DD), so no undo data is expired.
    pub fn load_golden_home(&self, date: &str) {
        self.copy(&get_golden_path("home"), "");
        let relocate = |text: &str| text.replace(RECORDED_HOME, self.home.to_str().unwrap());
        let mut paths = files_under(&self.path(".local/share/rethread"));
        paths.push(self.path(".config/rethread/config.toml"));
        for path in paths {
            let content = fs::read(&path).unwrap();
            let rewritten = match path.extension().and_then(|extension| extension.to_str()) {
                Some("json" | "toml") => {
                    let text = relocate(str::from_utf8(&content).unwrap());
                    text.replace(RECORDED_DATE, &format!(r#""at":"{date}T"#)).into_bytes()
                }
                // The journal records the checksums of the bundles in the trash.
                Some("zst") if !path.starts_with(self.path(".local/share/rethread/bundles/trash")) => {
                    let text = String::from_utf8(zstd::decode_all(&content[..]).unwrap()).unwrap();
                    zstd::encode_all(relocate(&text).as_bytes(), 0).unwrap()
                }
                _ => continue,
            };
            fs::write(path, rewritten).unwrap();
        }
    }

    /// Copies the golden sync store to `target`, which is relative to the home.
    pub fn load_golden_sync_store(&self, target: impl AsRef<Path>) {
        self.copy(&get_golden_path("sync-store"), target.as_ref().to_str().unwrap());
    }
}
