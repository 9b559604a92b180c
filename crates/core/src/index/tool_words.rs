//! Every session's word filter, in SQLite. Tool output is most of a history, so they are built when first needed.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};
use rusqlite::{Connection, OptionalExtension, params};

use super::catalogue::Row;
use super::directory::seal_of;
use super::word_filter::{self, Key, SHARDS};
use crate::platform;
use crate::privacy::Cleared;
use crate::session::tool_calls;

const SCHEMA: &str = "
    PRAGMA page_size = 16384;
    PRAGMA synchronous = OFF;
    PRAGMA journal_mode = OFF;
    CREATE TABLE IF NOT EXISTS scanned (row INTEGER PRIMARY KEY, fingerprint INTEGER);
    CREATE TABLE IF NOT EXISTS shards (shard_and_row INTEGER PRIMARY KEY, bits BLOB);";
/// Below this many sessions, fetching each one's shard beats reading them all.
const FEW: usize = 200;

/// What was learnt from one session's tool output.
pub struct Scan {
    shards: Vec<Vec<u8>>,
}

impl Scan {
    /// Takes a session that was read in full.
    pub fn of(session: &Cleared) -> Self {
        let calls = tool_calls(super::documents::parts(session).flat_map(|(_, _, steps)| steps));
        let texts: Vec<&str> =
            calls.flat_map(|call| [&*call.input, &*call.output]).filter(|text| !text.is_empty()).collect();
        Self { shards: if texts.is_empty() { Vec::new() } else { word_filter::build(&texts) } }
    }

    /// For a session too damaged to read, which need not be tried again until it changes.
    pub fn nothing() -> Self {
        Self { shards: Vec::new() }
    }
}

/// A session that may have what was asked for.
#[derive(Debug, Clone, Copy)]
pub struct Candidate {
    pub row: Row,
    /// Of its filter, which grows with the cost of opening it.
    pub bytes: usize,
}

/// Holds the lock that keeps other runs out of the file.
pub struct ToolWords {
    database: Connection,
    /// The file and its lock, unless the database is in memory.
    file: Option<(PathBuf, File)>,
}

fn shard_and_row(shard: usize, row: Row) -> i64 {
    (shard as i64) << 32 | i64::from(row)
}

fn is_sealed(path: &Path) -> bool {
    fs::read(path.with_extension("seal")).is_ok_and(|kept| kept == seal_of(path).to_le_bytes())
}

impl ToolWords {
    /// Starts afresh unless the file is just as the last run left it, which is why it needs no journal.
    pub fn open(path: PathBuf, lock: File) -> Result<Self, Box<dyn std::error::Error + Send + Sync>> {
        if !is_sealed(&path) {
            platform::private_file().create(true).truncate(true).open(&path)?;
        }
        let words = Self { database: Connection::open(&path)?, file: Some((path, lock)) };
        words.database.execute_batch(SCHEMA)?;
        Ok(words)
    }

    /// Creates a database in memory, with the content of the file at `source` if that is intact.
    pub fn open_in_memory(source: Option<&Path>) -> rusqlite::Result<Self> {
        let database = Connection::open_in_memory()?;
        database.execute_batch(SCHEMA)?;
        if let Some(source) = source.filter(|source| is_sealed(source)).and_then(Path::to_str) {
            let copy = "INSERT INTO shards SELECT * FROM source.shards;
                        INSERT INTO scanned SELECT * FROM source.scanned;
                        DETACH source;";
            // A session whose filter was not copied is scanned again.
            _ = database.execute("ATTACH ? AS source", [source]).and_then(|_| database.execute_batch(copy));
        }
        Ok(Self { database, file: None })
    }

    /// Call this after each [`Self::replace`].
    pub fn seal(&self) -> std::io::Result<()> {
        let Some((path, _)) = &self.file else { return Ok(()) };
        super::directory::replace(&path.with_extension("seal"), &seal_of(path).to_le_bytes())
    }

    /// The fingerprint that each source had when it was scanned.
    pub fn fingerprints(&self) -> rusqlite::Result<HashMap<Row, u64>> {
        let mut query = self.database.prepare("SELECT row, fingerprint FROM scanned")?;
        query.query_map([], |found| Ok((found.get(0)?, found.get::<_, i64>(1)?.cast_unsigned())))?.collect()
    }

    pub fn replace(&self, forgotten: &[Row], scans: &[(Row, u64, Scan)]) -> rusqlite::Result<()> {
        let transaction = self.database.unchecked_transaction()?;
        for &row in forgotten {
            self.database.prepare_cached("DELETE FROM scanned WHERE row = ?")?.execute([row])?;
            let mut delete = self.database.prepare_cached("DELETE FROM shards WHERE shard_and_row = ?")?;
            (0..SHARDS).try_for_each(|shard| delete.execute([shard_and_row(shard, row)]).map(drop))?;
        }
        for (row, fingerprint, _) in scans {
            let values = params![row, fingerprint.cast_signed()];
            self.database.prepare_cached("REPLACE INTO scanned VALUES (?, ?)")?.execute(values)?;
        }
        let mut insert = self.database.prepare_cached("REPLACE INTO shards VALUES (?, ?)")?;
        for shard in 0..SHARDS {
            for (row, bits) in scans.iter().filter_map(|(row, _, scan)| Some((*row, scan.shards.get(shard)?))) {
                insert.execute(params![shard_and_row(shard, row), bits])?;
            }
        }
        transaction.commit()
    }

    /// The sessions whose filters have all of these keys.
    pub fn candidates(&self, mut keys: Vec<Key>) -> rusqlite::Result<Vec<Candidate>> {
        let _snapshot = self.database.unchecked_transaction()?;
        keys.sort();
        let mut shards: Vec<&[Key]> = keys.chunk_by(|one, other| one.shard == other.shard).collect();
        shards.sort_by_key(|keys| std::cmp::Reverse(keys.len()));
        let mut left: Option<Vec<Candidate>> = None;
        for keys in shards {
            left = Some(match left {
                Some(few) if few.len() <= FEW => self.narrow(few, keys)?,
                Some(mut many) => {
                    let found: HashSet<Row> = self.sweep(keys)?.iter().map(|candidate| candidate.row).collect();
                    many.retain(|candidate| found.contains(&candidate.row));
                    many
                }
                None => self.sweep(keys)?,
            });
        }
        Ok(left.unwrap_or_default())
    }

    /// All keys are of one shard, here and in `narrow`.
    fn sweep(&self, keys: &[Key]) -> rusqlite::Result<Vec<Candidate>> {
        let mut query = self.database.prepare_cached("SELECT * FROM shards WHERE shard_and_row BETWEEN ? AND ?")?;
        let ends = [0, Row::MAX].map(|row| shard_and_row(keys[0].shard, row));
        query.query_map(ends, |found| candidate(found, keys))?.filter_map(Result::transpose).collect()
    }

    fn narrow(&self, few: Vec<Candidate>, keys: &[Key]) -> rusqlite::Result<Vec<Candidate>> {
        let mut query = self.database.prepare_cached("SELECT * FROM shards WHERE shard_and_row = ?")?;
        let mut fetch =
            |row| query.query_row([shard_and_row(keys[0].shard, row)], |found| candidate(found, keys)).optional();
        few.into_iter().filter_map(|one| fetch(one.row).map(Option::flatten).transpose()).collect()
    }
}

fn candidate(found: &rusqlite::Row<'_>, keys: &[Key]) -> rusqlite::Result<Option<Candidate>> {
    let (row, bits) = (found.get::<_, i64>(0)? as Row, found.get_ref(1)?.as_blob()?);
    Ok(keys.iter().all(|key| key.is_in(bits)).then_some(Candidate { row, bytes: bits.len() * SHARDS }))
}
