//! Carrying opencode's sessions. They are written as rows, for the generation of the client that is installed.

use std::path::{Path, PathBuf};

use rusqlite::{Connection, OptionalExtension};

use super::database::Schema;
use super::places::{self, DATABASE_FILE, TREE};
use super::upkeep::{Folders, SessionTable, edit, ensure_project};
use super::{Generation, Opencode, launch};
use crate::agents::Place;
use crate::agents::carrier::{Carrier, Draft, Made, Packing, SessionModel};
use crate::agents::compose;
use crate::agents::native::Native;
use crate::agents::upkeep::{Scene, Stored};
use crate::change::{Cell, ChangeError, Plan, Result, RowEditor, Table};
use crate::problem::ProblemKind;
use crate::read::sqlite::{self, Database};
use crate::session::{Detail, Session, Turn};

mod documents;
mod model;
mod rows;
mod sanitize;
mod writer;

pub use model::read_session_model;
use rows::{SessionRows, data, number, row, text};
use writer::Writer;

const AS_TEXT: &str = "The installed opencode stores sessions in another way, so tool calls became plain text.";

/// The database that the client opens, and how it writes there.
#[derive(Clone)]
pub struct Target {
    database: PathBuf,
    generation: Generation,
    version: String,
    /// The model of the new session: that of its source, or else the one that was used last.
    model: Option<SessionModel>,
}

impl Target {
    fn of(scene: &Scene<'_>) -> Result<Self> {
        let database =
            places::named_database(scene.roots).unwrap_or_else(|| places::data_folder(scene.roots).join(DATABASE_FILE));
        let found = Database::new(&database).read(|connection| {
            let schema = Schema::probe(connection)?;
            let generation = match [Generation::V1, Generation::V2].map(|generation| schema.table(generation).is_some())
            {
                [false, false] => return Ok(None),
                [true, true] if launch::is_v2_installed(scene.probe) == Some(false) => Generation::V1,
                [_, true] => Generation::V2,
                [true, false] => Generation::V1,
            };
            let version =
                format!("SELECT version FROM {} ORDER BY time_updated DESC LIMIT 1", rows::tables(generation)[0].0);
            let version = connection.query_row(&version, [], |row| row.get(0)).optional()?.unwrap_or_default();
            Ok(Some(Self {
                database: database.clone(),
                generation,
                version,
                model: last_model(connection, generation)?,
            }))
        });
        let unborn = || ChangeError::NoStore {
            advice: format!(
                "opencode has no database at {}; start opencode 1.2 or later once, and try again",
                database.display()
            ),
            set_up: launch::set_up(scene.probe),
        };
        match found {
            Err(problem) if problem.kind == ProblemKind::Absent => Err(unborn()),
            found => found?.ok_or_else(unborn),
        }
    }

    fn like(native: &Native, session: &Session) -> Self {
        let generation = if session.precedence == Generation::V2 as u8 { Generation::V2 } else { Generation::V1 };
        let version = rows_of(native, generation).map(|rows| text(&rows.session, "version").to_owned());
        Self { database: PathBuf::new(), generation, version: version.unwrap_or_default(), model: None }
    }

    /// Returns this target with the model of `source`, if that records one.
    fn with_model_of(&self, source: &Native) -> Self {
        Self { model: read_session_model(source).or_else(|| self.model.clone()), ..self.clone() }
    }

    fn plain(&self, turns: &[Turn], draft: Draft<'_>, scene: &Scene<'_>) -> (SessionRows, Vec<String>) {
        let ((turns, mut notes), mut writer) =
            (compose::calls_as_text(turns, AS_TEXT), Writer::new(self, draft, scene.now));
        writer.plain(&turns);
        notes.extend(
            self.model.is_none().then(|| "opencode has used no model yet, so choose one before you go on.".to_owned()),
        );
        (writer.rows, notes)
    }
}

/// Sorting the numbers of the rows first spares reading all of their data.
fn last_model(connection: &Connection, generation: Generation) -> rusqlite::Result<Option<SessionModel>> {
    let (table, id) = if generation == Generation::V2 { ("session_message", "id") } else { ("message", "modelID") };
    let query = format!(
        "SELECT data ->> '$.model.providerID' AS provider, data ->> '$.model.{id}' AS model
         FROM (SELECT rowid AS newest FROM {table} ORDER BY time_created DESC, rowid DESC LIMIT -1)
         CROSS JOIN {table} ON {table}.rowid = newest
         WHERE iif(json_valid(data), provider != '' AND model != '', 0) LIMIT 1"
    );
    let parse_row =
        |row: &rusqlite::Row<'_>| Ok(SessionModel { provider: row.get(0)?, model: row.get(1)?, variant: None });
    connection.query_row(&query, [], parse_row).optional()
}

fn rows_of(native: &Native, generation: Generation) -> Option<SessionRows> {
    match native.layout.as_str() {
        TREE => documents::of_tree(native).filter(|rows| generation == Generation::V1 && rows.id() == native.id),
        _ => SessionRows::of(native, generation),
    }
}

/// The rows of the generation that the target reads, unless the session went on only in the other.
fn current_rows(native: &Native, session: &Session, target: &Target) -> Option<SessionRows> {
    rows_of(native, target.generation)
        .filter(|_| (session.precedence == Generation::V2 as u8) == (target.generation == Generation::V2))
}

/// The event log only repeats the rows, and the client rebuilds its cached instructions.
fn pack(stored: &Stored, database: &Database) -> Result<Native> {
    let (id, home) = (stored.id.as_str(), &stored.place.path);
    if stored.place.layout == TREE {
        let mut native = Native::of(stored);
        native.add(home, &format!("message/{id}"))?;
        let messages = native
            .files
            .iter()
            .filter_map(|file| Some(format!("part/{}", Path::new(&file.path).file_stem()?.to_str()?)));
        let rest: Vec<_> = messages.chain([stored.key.clone(), format!("todo/{id}.json")]).collect();
        rest.iter().try_for_each(|path| native.add(home, path))?;
        return Ok(native);
    }
    let tables = database.read(|connection| {
        let (schema, mut tables) = (Schema::probe(connection)?, Vec::new());
        for generation in [Generation::V1, Generation::V2] {
            if schema.table(generation).map_or(Ok(false), |table| table.holds(connection, id))? {
                for (number, (name, _)) in rows::tables(generation).iter().enumerate() {
                    if connection.table_exists(None, *name)? {
                        tables.push(Table::select(
                            connection,
                            name,
                            &[(if number == 0 { "id" } else { "session_id" }, id.into())],
                        )?);
                    }
                }
            }
        }
        tables.extend(rows::attached_blobs(connection, &tables)?);
        Ok(tables)
    })?;
    Ok(rows::of_tables(id, tables))
}

impl Carrier for Opencode {
    fn packing(&self, place: &Place) -> Result<Packing> {
        let database = Database::new(&place.path);
        Ok(Box::new(move |stored| pack(stored, &database)))
    }

    fn extract(&self, source: &Native, turns: &[usize], draft: Draft<'_>, scene: &Scene<'_>) -> Result<Made> {
        let session = source.read(self, Detail::Full, &scene.roots.scratch_dir())?;
        let target = match Target::of(scene) {
            // A copy from another machine must be redacted and branched where opencode is not installed, too.
            Err(ChangeError::NoStore { .. }) => Target::like(source, &session),
            found => found?,
        };
        let target = target.with_model_of(source);
        let chosen = compose::chosen(&session.transcript.turns, turns)?;
        let (rows, notes) = match current_rows(source, &session, &target) {
            Some(own) => {
                let mut writer = Writer::new(&target, draft, scene.now);
                writer.copy(&own, &session.transcript, &chosen);
                writer.rows.parts.retain(|part| !is_patch(part));
                (writer.rows, Vec::new())
            }
            None => target.plain(&chosen, draft, scene),
        };
        Ok(Made { native: rows.into_native(), notes })
    }

    fn compose(&self, session: &Session, source: Option<&Native>, draft: Draft<'_>, scene: &Scene<'_>) -> Result<Made> {
        let mut target = Target::of(scene)?;
        if let Some(source) = source {
            target = target.with_model_of(source);
        }
        let (rows, notes) = target.plain(&session.transcript.turns, draft, scene);
        Ok(Made { native: rows.into_native(), notes })
    }

    fn install(&self, sessions: &[(&Native, &Path)], scene: &Scene<'_>, plan: &mut Plan) -> Result<()> {
        let (target, mut folders) = (Target::of(scene)?, Folders::new(scene.roots.os));
        for (native, dir) in sessions {
            let session = native.read(self, Detail::Full, &scene.roots.scratch_dir())?;
            let mut own = current_rows(native, &session, &target).unwrap_or_else(|| {
                let draft = Draft { id: Some(&native.id), title: session.title.as_deref().unwrap_or_default(), dir };
                let (mut rows, notes) = target.with_model_of(native).plain(&session.transcript.turns, draft, scene);
                notes.into_iter().for_each(|note| plan.note(note));
                let starter = session.parent.as_ref().filter(|_| session.is_subagent());
                rows.session.insert("parent_id".into(), starter.map(|parent| parent.id.as_str()).into());
                rows
            });
            if own.parts.extract_if(.., |part| is_patch(part)).count() > 0 {
                plan.note("opencode's /undo will not restore the files that this session changed before it was saved.");
            }
            edit(&target.database, plan.begin(), |editor, schema| {
                let name = rows::tables(target.generation)[0].0;
                let Some(table) =
                    SessionTable::all(editor.connection, schema)?.into_iter().find(|table| table.name == name)
                else {
                    return Ok(());
                };
                let filing = folders.filing(dir, table.client);
                ensure_project(editor, &filing, scene)?;
                // It names a snapshot of the old checkout.
                if text(&own.session, "directory") != filing.directory {
                    own.session.remove("revert");
                }
                own.session.extend(row([
                    ("project_id", filing.project_id.into()),
                    ("directory", filing.directory.into()),
                    ("path", filing.path.into()),
                ]));
                insert(editor, own)
            })?;
        }
        Ok(())
    }

    fn import(&self, saved: &str, _: &Scene<'_>) -> Option<Result<Vec<Native>>> {
        documents::exported(saved).map(|rows| Ok(vec![rows.into_native()]))
    }

    fn history_characters(&self) -> usize {
        // It serves any model, and the smaller ones take 128,000 tokens.
        250_000
    }
}

/// Undoing one without its snapshot deletes the files that it names.
fn is_patch(part: &rows::Row) -> bool {
    text(part, "data").contains("\"patch\"") && data(part).get("type").is_some_and(|kind| kind == "patch")
}

fn insert(editor: &mut RowEditor<'_>, mut own: SessionRows) -> rusqlite::Result<()> {
    // These belong to the machine that it came from, or to a turn that was running there.
    for column in ["workspace_id", "time_archived", "time_busy", "time_suspended", "time_compacting"] {
        own.session.remove(column);
    }
    // A file from elsewhere must not be able to grant trust.
    if text(&own.session, "permission").contains("allow") {
        own.session.remove("permission");
    }
    for blob in &own.blobs {
        let columns = sqlite::columns(editor.connection, rows::BLOBS)?;
        if !columns.is_empty() {
            let blob_row = rows::table(rows::BLOBS, std::slice::from_ref(blob), columns);
            editor.ensure(blob_row, &[("hash", text(blob, "hash").into())])?;
        }
    }
    let id = Cell::from(own.id());
    for (number, ((name, _), list)) in rows::tables(own.generation).iter().zip(own.lists()).enumerate() {
        let mut columns = sqlite::columns(editor.connection, name)?;
        columns.retain(|column| list.iter().any(|row| row.contains_key(column)));
        if !columns.is_empty() {
            editor.insert(
                rows::table(name, list, columns),
                &[(if number == 0 { "id" } else { "session_id" }, id.clone())],
            );
        }
    }
    if own.generation == Generation::V2 {
        // Without it the next prompt hangs.
        let last = own.messages.iter().map(|message| number(message, "seq")).max().unwrap_or_default();
        let sequence = [("aggregate_id", id), ("seq", last.into())];
        editor.insert(Table::of_row("event_sequence", &sequence), &sequence[..1]);
    }
    Ok(())
}
