//! The published models: finding them in the Hugging Face cache, and downloading them into it.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, ensure};
use sha2::{Digest, Sha256};

use super::FILES;
use crate::error::{Error, Result};
use crate::http;
use crate::read::files::Stamp;
use crate::roots::Roots;
use crate::text::hex;

const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Debug, PartialEq, Eq)]
pub struct Published {
    /// As in `semantic.model`.
    pub name: &'static str,
    pub repository: &'static str,
    pub(super) commit: &'static str,
    /// The size and SHA-256 of each of [`FILES`].
    pub(super) files: [(u64, &'static str); 3],
}

pub static ENGLISH: Published = Published {
    name: "english",
    repository: "sentence-transformers/all-MiniLM-L6-v2",
    commit: "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    files: [
        (612, "953f9c0d463486b10a6871cc2fd59f223b2c70184f49815e7efbcab5d8908b41"),
        (466_247, "be50c3628f2bf5bb5e3a7f17b1f74611b2561a3a27eeab05e5aa30f411572037"),
        (90_868_376, "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db"),
    ],
};

pub static MULTILINGUAL: Published = Published {
    name: "multilingual",
    repository: "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    commit: "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
    files: [
        (645, "6300193cb75e01cf80c96decef7187dfb33094d97cc1490b7ead6ff134476e4e"),
        (9_081_518, "2c3387be76557bd40970cec13153b3bbf80407865484b209e655e5e4729076b8"),
        (470_641_600, "eaa086f0ffee582aeb45b36e34cdd1fe2d6de2bef61f8a559a1bbc9bd955917b"),
    ],
};

#[derive(Debug, Clone, Copy)]
pub struct Part {
    name: &'static str,
    pub bytes: u64,
    sha256: &'static str,
}

impl Published {
    pub(crate) fn with_weights_of(bytes: u64) -> Option<&'static Self> {
        [&ENGLISH, &MULTILINGUAL].into_iter().find(|model| model.files[2].0 == bytes)
    }

    fn parts(&self) -> [Part; 3] {
        [0, 1, 2].map(|number| Part { name: FILES[number], bytes: self.files[number].0, sha256: self.files[number].1 })
    }
}

pub struct Hub {
    pub cache: PathBuf,
    endpoint: String,
    is_offline: bool,
}

impl Hub {
    pub fn new(roots: &Roots) -> Self {
        let text = |name| roots.var(name).map(|value| value.to_string_lossy().trim().to_owned());
        let home = roots.var_path("HF_HOME").unwrap_or_else(|| roots.xdg_cache_home().join("huggingface"));
        Self {
            cache: roots.var_path("HF_HUB_CACHE").unwrap_or_else(|| home.join("hub")),
            endpoint: text("HF_ENDPOINT").as_deref().unwrap_or("https://huggingface.co").trim_end_matches('/').into(),
            is_offline: text("HF_HUB_OFFLINE")
                .is_some_and(|value| ["1", "on", "yes", "true"].contains(&&*value.to_lowercase())),
        }
    }

    /// Judged by their sizes alone.
    pub fn files(&self, model: &Published) -> Option<[PathBuf; 3]> {
        let [config, tokenizer, weights] = model.parts().map(|part| self.find(model, &part));
        Some([config?, tokenizer?, weights?])
    }

    /// The parts that are not there, or that do not have their checksum.
    pub fn lacking(&self, model: &Published) -> Vec<Part> {
        let is_sound = |part: &Part| {
            let file = self.find(model, part).and_then(|path| File::open(path).ok());
            file.is_some_and(|file| copy_checked(file, io::sink(), part, |_| {}).is_ok())
        };
        model.parts().into_iter().filter(|part| !is_sound(part)).collect()
    }

    pub fn require_online(&self, model: &Published) -> Result<()> {
        if self.is_offline { Err(Error::Offline { name: model.name }) } else { Ok(()) }
    }

    /// Tells `progress` how many bytes have come so far.
    pub fn download(&self, model: &Published, parts: &[Part], progress: impl Fn(u64)) -> Result<()> {
        self.require_online(model)?;
        let (client, mut done) = (http::client(PATIENCE), 0);
        for part in parts {
            let arrived = |bytes| {
                done += bytes;
                progress(done);
            };
            self.fetch(&client, model, part, arrived)
                .map_err(|cause| Error::Download { name: model.name, detail: format!("{}: {cause:#}", part.name) })?;
        }
        Ok(())
    }

    fn fetch(
        &self,
        client: &ureq::Agent,
        model: &Published,
        part: &Part,
        arrived: impl FnMut(u64),
    ) -> anyhow::Result<()> {
        let get = |revision| {
            client.get(format!("{}/{}/resolve/{revision}/{}", self.endpoint, model.repository, part.name)).call()
        };
        let response = match get(model.commit) {
            // Some mirrors keep only the newest commit. The checksum decides.
            Err(ureq::Error::StatusCode(403 | 404)) => get("main"),
            other => other,
        }?;
        let unwritable = || format!("cannot write in {}", self.cache.display());
        fs::create_dir_all(&self.cache).with_context(unwritable)?;
        // It has no name, so an interrupted download leaves nothing behind.
        let mut received = tempfile::tempfile_in(&self.cache).with_context(unwritable)?;
        copy_checked(response.into_body().into_reader(), &mut received, part, arrived)?;
        install(received, &self.snapshots(model).join(model.commit), part.name).with_context(unwritable)
    }

    fn snapshots(&self, model: &Published) -> PathBuf {
        self.cache.join(format!("models--{}", model.repository.replace('/', "--"))).join("snapshots")
    }

    /// Another program may have fetched the same file at another commit.
    fn find(&self, model: &Published, part: &Part) -> Option<PathBuf> {
        let snapshots = self.snapshots(model);
        let others = fs::read_dir(&snapshots).into_iter().flatten().flatten().map(|entry| entry.path());
        let mut paths = [snapshots.join(model.commit)].into_iter().chain(others).map(|folder| folder.join(part.name));
        paths.find(|path| Stamp::of(path).is_some_and(|stamp| stamp.bytes == part.bytes))
    }
}

fn copy_checked(from: impl Read, mut to: impl Write, part: &Part, mut copied: impl FnMut(u64)) -> anyhow::Result<()> {
    let (mut from, mut digest, mut buffer) = (from.take(part.bytes + 1), Sha256::new(), vec![0; 256 << 10]);
    while let length @ 1.. = from.read(&mut buffer)? {
        digest.update(&buffer[..length]);
        to.write_all(&buffer[..length])?;
        copied(length as u64);
    }
    ensure!(hex(&digest.finalize()) == part.sha256, "what arrived does not have the published checksum");
    Ok(())
}

/// As a plain file in the snapshot, which is the cache's layout on systems without links.
fn install(mut received: File, folder: &Path, name: &str) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    received.rewind()?;
    io::copy(&mut received, draft.as_file_mut())?;
    draft.as_file().sync_all()?;
    draft.persist(folder.join(name))?;
    Ok(())
}
