//! The contents that a plan takes away or puts in place, known by their hashes.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{At, ChangeError, Result};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Image {
    pub sha256: String,
    pub bytes: u64,
}

impl Image {
    /// Of all that is read, which is also written to `out`.
    pub fn copying(mut from: impl Read, mut out: impl Write) -> io::Result<Self> {
        let (mut hasher, mut bytes, mut buffer) = (Sha256::new(), 0, vec![0; 64 << 10]);
        loop {
            let length = from.read(&mut buffer)?;
            if length == 0 {
                return Ok(Self::finish(hasher, bytes));
            }
            hasher.update(&buffer[..length]);
            out.write_all(&buffer[..length])?;
            bytes += length as u64;
        }
    }

    pub fn of(content: &[u8]) -> Self {
        Self::finish(Sha256::new_with_prefix(content), content.len() as u64)
    }

    pub fn of_file(path: &Path) -> io::Result<Self> {
        Self::copying(File::open(path)?, io::sink())
    }

    fn finish(hasher: Sha256, bytes: u64) -> Self {
        Self { sha256: crate::text::hex(&hasher.finalize()), bytes }
    }
}

#[derive(Debug, Clone)]
enum Source {
    Memory(Arc<[u8]>),
    /// A file, and where in it.
    Disk(PathBuf, u64),
}

#[derive(Debug, Clone, Default)]
pub struct Images(BTreeMap<Image, Source>);

/// Where each image starts in a pack.
pub type PackIndex = Vec<(Image, u64)>;

impl Images {
    pub fn add(&mut self, content: &[u8]) -> Image {
        let image = Image::of(content);
        self.0.insert(image.clone(), Source::Memory(content.into()));
        image
    }

    /// The file is not held in memory, so it must stay as it is until the plan is journalled.
    pub fn add_file(&mut self, path: &Path) -> Result<Image> {
        let image = Image::of_file(path).at(path)?;
        self.0.entry(image.clone()).or_insert_with(|| Source::Disk(path.to_owned(), 0));
        Ok(image)
    }

    pub fn all(&self) -> impl Iterator<Item = &Image> {
        self.0.keys()
    }

    pub fn in_pack(pack: &Path, index: PackIndex) -> Self {
        Self(index.into_iter().map(|(image, offset)| (image, Source::Disk(pack.to_owned(), offset))).collect())
    }

    /// Fails if the source no longer holds the image. `target` names `out` in an error.
    pub fn copy(&self, image: &Image, mut out: impl Write, target: &Path) -> Result<()> {
        match self.0.get(image).ok_or_else(|| ChangeError::failed(target, "the journal has lost its content"))? {
            Source::Memory(content) => out.write_all(content).at(target),
            Source::Disk(path, offset) => {
                let mut file = File::open(path).at(path)?;
                file.seek(SeekFrom::Start(*offset)).at(path)?;
                let copied = Image::copying(file.take(image.bytes), out).at(target)?;
                (copied == *image).then_some(()).ok_or_else(|| ChangeError::changed(path))
            }
        }
    }

    pub fn content(&self, image: &Image, target: &Path) -> Result<Vec<u8>> {
        let mut content = Vec::new();
        self.copy(image, &mut content, target).map(|()| content)
    }

    pub fn pack<'a>(
        &self,
        wanted: impl Iterator<Item = &'a Image>,
        mut out: impl Write,
        target: &Path,
    ) -> Result<PackIndex> {
        let (mut index, mut offset) = (PackIndex::new(), 0);
        for image in wanted.collect::<std::collections::BTreeSet<_>>() {
            self.copy(image, &mut out, target)?;
            index.push((image.clone(), offset));
            offset += image.bytes;
        }
        Ok(index)
    }
}
