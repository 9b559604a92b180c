//! Fingerprints of all sessions, from their own rows and the ends of their indexes.

use std::collections::BTreeMap;
use std::mem;
use std::path::Path;

use rusqlite::types::ValueRef;
use rusqlite::{Connection, Row};

use super::schema::{Schema, header};
use crate::agents::Source;
use crate::agents::opencode::Generation;
use crate::problem::Problem;
use crate::read::files;

/// Rises with every change that 1.19 or 2.x makes. 1.2, imports and edits by hand leave it alone.
const SEQUENCE: &str = "(SELECT seq FROM event_sequence WHERE aggregate_id = s.id)";

/// A turn adds parts at the end, and rewrites only those of its newest message.
const V1_END: &str = "(SELECT group_concat(id || time_updated || ':' || ifnull(octet_length(data), ''))
    FROM part WHERE message_id = (SELECT message_id FROM part WHERE session_id = s.id ORDER BY rowid DESC LIMIT 1))";

const V2_END: &str = "(SELECT id || time_updated || ':' || ifnull(octet_length(data), '')
    FROM session_message WHERE session_id = s.id ORDER BY seq DESC LIMIT 1)";

pub fn sources(
    connection: &Connection,
    schema: &Schema,
    path: &Path,
    problems: &mut Vec<Problem>,
) -> rusqlite::Result<Vec<Source>> {
    let mut fingerprints = BTreeMap::<String, u64>::new();
    let mut nameless = 0;
    let sequence = if schema.has_sequence { SEQUENCE } else { "NULL" };
    for (generation, end) in [(Generation::V1, V1_END), (Generation::V2, V2_END)] {
        let Some(table) = schema.table(generation) else { continue };
        let mut query =
            connection.prepare(&format!("SELECT {}, {sequence}, {end} FROM {} AS s", table.header, table.name))?;
        let columns = query.column_count();
        let mut rows = query.query([])?;
        while let Some(row) = rows.next()? {
            match row.get(header::ID) {
                Ok(id) => mix(fingerprints.entry(id).or_default(), row, columns)?,
                Err(_) => nameless += 1,
            }
        }
    }
    if nameless > 0 {
        problems.push(Problem::damaged(path, format!("skipped session rows with a damaged id: {nameless}")));
    }
    Ok(fingerprints.into_iter().map(|(key, fingerprint)| Source { key, fingerprint }).collect())
}

fn mix(fingerprint: &mut u64, row: &Row<'_>, columns: usize) -> rusqlite::Result<()> {
    let cell = |column| {
        let value = row.get_ref(column)?;
        let (number, bytes) = match value {
            ValueRef::Null => (0, &[][..]),
            ValueRef::Integer(number) => (number.cast_unsigned(), &[][..]),
            ValueRef::Real(number) => (number.to_bits(), &[][..]),
            ValueRef::Text(bytes) | ValueRef::Blob(bytes) => (0, bytes),
        };
        Ok((mem::discriminant(&value), number, bytes))
    };
    *fingerprint = files::fingerprint((*fingerprint, (0..columns).map(cell).collect::<rusqlite::Result<Vec<_>>>()?));
    Ok(())
}
