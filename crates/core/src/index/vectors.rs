//! The file of vectors: a header that names the model, then records of one size in the order they were made.
//!
//! A record is found by the hash of its text, so it outlives the keyword index, and turns with the same text share it.
//! Each has a checksum, and one that is torn or damaged counts as missing. Writers hold the index's lock, and only
//! append or replace the whole file, so readers need none.

use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use memmap2::Mmap;

use super::directory::{draft_of, replace};
use crate::embed::{ModelId, Vector};
use crate::erasure::DataPath;
use crate::platform;
use crate::roots::Roots;

/// Raise this when the layout changes, or what a text's vector is.
const FORMAT: u64 = 1;
const HEADER_BYTES: usize = 4 * size_of::<u64>();
/// The checksum, the text's hash and the step come before a vector's bytes.
const LEAD_BYTES: usize = size_of::<u32>() + size_of::<u64>() + size_of::<f32>();

pub struct Vectors {
    pub model: ModelId,
    file: Mmap,
}

pub fn path(roots: &Roots) -> PathBuf {
    DataPath::Vectors.locate(roots)
}

impl Vectors {
    /// `None` if it is missing or its header is damaged.
    pub fn open(path: &Path) -> Option<Self> {
        let file = platform::map(&File::open(path).ok()?).ok()?;
        let &[format, weights_bytes, weights_hash, features] = file.get(..HEADER_BYTES)?.as_chunks().0 else {
            return None;
        };
        let [format, weights_bytes, weights_hash, features] =
            [format, weights_bytes, weights_hash, features].map(u64::from_le_bytes);
        let model = ModelId { weights_bytes, weights_hash, features };
        (format == FORMAT && u16::try_from(features).is_ok()).then_some(Self { model, file })
    }

    /// Each sound record, by the hash of its text.
    pub fn iter(&self) -> impl Iterator<Item = (u64, Vector<&[i8]>)> {
        self.records().filter_map(parse)
    }

    fn records(&self) -> impl Iterator<Item = &[u8]> {
        self.file[HEADER_BYTES..].chunks_exact(LEAD_BYTES + self.model.features as usize)
    }
}

/// Starts the file anew if it is another model's.
pub fn append(path: &Path, model: ModelId, vectors: &[(u64, Vector)]) -> io::Result<()> {
    let records: Vec<u8> = vectors.iter().flat_map(|(hash, vector)| record(*hash, vector)).collect();
    let Some(held) = Vectors::open(path).filter(|held| held.model == model) else {
        return replace(path, &[header(model), records].concat());
    };
    // This writes over a record that a killed run left unfinished.
    let end = HEADER_BYTES + held.records().map(<[u8]>::len).sum::<usize>();
    let mut file = platform::private_file().open(path)?;
    file.seek(SeekFrom::Start(end as u64))?;
    file.write_all(&records)
}

/// In the file, or in the draft of it that a killed run left.
pub fn exist(path: &Path) -> bool {
    path.exists() || draft_of(path).exists()
}

/// Erases every vector but those of the texts with these hashes.
pub fn retain(path: &Path, is_wanted: impl Fn(u64) -> bool) -> io::Result<()> {
    remove(&draft_of(path))?;
    let Some(held) = Vectors::open(path) else { return remove(path) };
    let kept: Vec<_> = held.records().filter(|record| parse(record).is_some_and(|(hash, _)| is_wanted(hash))).collect();
    if HEADER_BYTES + kept.iter().map(|record| record.len()).sum::<usize>() == held.file.len() {
        return Ok(());
    }
    let mut bytes = header(held.model);
    kept.into_iter().for_each(|record| bytes.extend(record));
    drop(held);
    replace(path, &bytes)
}

pub fn remove(path: &Path) -> io::Result<()> {
    fs::remove_file(path).or_else(|error| if path.exists() { Err(error) } else { Ok(()) })
}

fn header(model: ModelId) -> Vec<u8> {
    [FORMAT, model.weights_bytes, model.weights_hash, model.features].map(u64::to_le_bytes).concat()
}

fn record(hash: u64, vector: &Vector) -> Vec<u8> {
    let body = [&hash.to_le_bytes()[..], &vector.step.to_le_bytes(), bytemuck::cast_slice(&vector.bytes)].concat();
    [&checksum(&body)[..], &body].concat()
}

fn parse(record: &[u8]) -> Option<(u64, Vector<&[i8]>)> {
    let (_, body) = record.split_first_chunk().filter(|(kept, body)| **kept == checksum(body))?;
    let (hash, rest) = body.split_first_chunk()?;
    let (step, bytes) = rest.split_first_chunk()?;
    Some((u64::from_le_bytes(*hash), Vector { step: f32::from_le_bytes(*step), bytes: bytemuck::cast_slice(bytes) }))
}

fn checksum(body: &[u8]) -> [u8; 4] {
    (xxhash_rust::xxh3::xxh3_64(body) as u32).to_le_bytes()
}
