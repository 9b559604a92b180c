//! The folders that sessions were held in, to recognise them after a move.

use jiff::Timestamp;
use rusqlite::{ErrorCode, Row, params};

use super::{Store, Table, connect};
use crate::error::Result;
use crate::project::identity::{Known, Mark};

/// A folder without a mark has 0 for its inode and birth. Times are in nanoseconds.
const FOLDERS: Table = Table {
    name: "folders",
    columns: "path TEXT NOT NULL, inode INTEGER NOT NULL, born INTEGER NOT NULL, was_direct INTEGER NOT NULL,
              depth INTEGER, origin TEXT, early_commit TEXT, git_stamp INTEGER,
              first_seen INTEGER NOT NULL, last_seen INTEGER NOT NULL, PRIMARY KEY (path, inode, born)",
};

impl Store {
    /// They have a file of their own, because a write to the main one makes the next command check the index.
    fn of_folders(&self) -> Self {
        Self { path: self.path.with_file_name("folders.sqlite"), is_rebuildable: true, ..self.clone() }
    }

    /// Those seen last come last. They only help to find a project, so a damaged file is set aside.
    pub fn folders(&self) -> Result<Vec<Known>> {
        let store = self.of_folders();
        let read = store.read(&FOLDERS, |database| {
            database.prepare("SELECT * FROM folders ORDER BY last_seen")?.query_map([], known)?.collect()
        });
        if read.is_err() && store.is_damaged() {
            std::fs::rename(&store.path, store.path.with_extension("damaged"))
                .map_err(|error| store.unusable(error))?;
            return Ok(Vec::new());
        }
        read
    }

    /// Not merely locked, or from a newer version.
    fn is_damaged(&self) -> bool {
        let verdict = connect(&self.path)
            .and_then(|database| database.pragma_query_value(None, "quick_check", |row| row.get::<_, String>(0)));
        match verdict {
            Ok(verdict) => verdict != "ok",
            Err(error) => {
                matches!(error.sqlite_error_code(), Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt))
            }
        }
    }

    pub fn update_folders<'a>(&self, forgotten: &[&Known], seen: impl Iterator<Item = &'a Known>) -> Result<()> {
        self.of_folders().write(&[&FOLDERS], |database| {
            let mut delete = database.prepare("DELETE FROM folders WHERE path = ? AND inode = ? AND born = ?")?;
            forgotten.iter().try_for_each(|folder| delete.execute(key(folder)).map(drop))?;
            let mut put = database.prepare("REPLACE INTO folders VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")?;
            for folder in seen {
                let (path, inode, born) = key(folder);
                let Known { was_direct, depth, origin, commit, .. } = folder;
                let stamp = folder.git_stamp.map(u64::cast_signed);
                let [first, last] = [folder.first_seen, folder.last_seen].map(nanoseconds);
                put.execute(params![path, inode, born, was_direct, depth, origin, commit, stamp, first, last])?;
            }
            Ok(())
        })
    }
}

fn key(folder: &Known) -> (String, i64, i64) {
    let (inode, born) = folder.mark.map_or((0, 0), |mark| (mark.inode.cast_signed(), nanoseconds(mark.born)));
    (folder.path.to_string_lossy().into_owned(), inode, born)
}

fn nanoseconds(time: Timestamp) -> i64 {
    time.as_nanosecond().try_into().unwrap_or(i64::MAX)
}

fn known(row: &Row<'_>) -> rusqlite::Result<Known> {
    let time = |column| row.get(column).map(|time: i64| Timestamp::from_nanosecond(time.into()).unwrap_or_default());
    let mark = Mark { inode: row.get::<_, i64>(1)?.cast_unsigned(), born: time(2)? };
    Ok(Known {
        path: row.get::<_, String>(0)?.into(),
        mark: (mark.inode != 0).then_some(mark),
        was_direct: row.get(3)?,
        depth: row.get(4)?,
        origin: row.get(5)?,
        commit: row.get(6)?,
        git_stamp: row.get::<_, Option<i64>>(7)?.map(i64::cast_unsigned),
        first_seen: time(8)?,
        last_seen: time(9)?,
    })
}
