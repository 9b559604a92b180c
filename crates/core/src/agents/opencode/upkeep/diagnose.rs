//! Why opencode hides a session or cannot go on with it. One that a newer client deleted is gone by the user's choice.

use std::cell::OnceCell;
use std::path::Path;

use rusqlite::Connection;

use super::filing::{Client, Filed, Folders, SessionTable};
use super::import::{self, IMPORT};
use super::mend::{self, FUTURE_TIMES, INSTRUCTIONS, SEQUENCE};
use super::{has_table, is_tree, select, tree};
use crate::agents::opencode::database::Schema;
use crate::agents::opencode::launch;
use crate::agents::opencode::places::{self, DATABASE_FILE};
use crate::agents::upkeep::{Cure, Diagnosis, FindingKind, Scene, Stored, by_place};
use crate::read::sqlite::Database;
use crate::roots::Os;

pub fn diagnose(scene: &Scene<'_>) -> Vec<Diagnosis> {
    let mut doctor = Doctor { scene, folders: Folders::new(scene.roots.os), is_v2: OnceCell::new(), found: Vec::new() };
    for (place, sessions) in by_place(scene.sessions.iter().filter(|stored| stored.is_listed), |stored| stored) {
        let examined = if is_tree(&place) {
            doctor.tree(&place.path, &sessions)
        } else {
            Database::new(&place.path).read(|connection| doctor.database(connection, &sessions))
        };
        doctor.found.extend(examined.err().as_ref().map(Diagnosis::unreadable));
    }
    doctor.found
}

struct Doctor<'a> {
    scene: &'a Scene<'a>,
    folders: Folders,
    /// Of the installed client, if there is one. Asking takes it half a second.
    is_v2: OnceCell<Option<bool>>,
    found: Vec<Diagnosis>,
}

impl Doctor<'_> {
    fn report(&mut self, stored: &Stored, kind: FindingKind, message: impl Into<String>, cure: Cure) {
        self.found.push(Diagnosis { kind, session: Some(stored.clone()), message: message.into(), cure });
    }

    fn is_v2(&self) -> Option<bool> {
        *self.is_v2.get_or_init(|| launch::is_v2_installed(self.scene.probe))
    }

    fn tree(&mut self, root: &Path, sessions: &[&Stored]) -> Result<(), crate::problem::Problem> {
        let database = places::folder_of(root).join(DATABASE_FILE);
        if !database.exists() {
            sessions.iter().for_each(|stored| self.filing(stored, &tree::filed(stored), Client::Early));
            return Ok(());
        }
        let Some(can_import) =
            Database::new(&database).read(|connection| import::is_due(connection, root, self.scene))?
        else {
            return Ok(());
        };
        for stored in sessions {
            let cure = if can_import { Cure::Mend(IMPORT) } else { as_new_session(stored) };
            let message = "it is only in the JSON files of opencode 1.1, which the newer client never imported";
            self.report(stored, FindingKind::Unlisted, message, cure);
        }
        Ok(())
    }

    fn database(&mut self, connection: &Connection, sessions: &[&Stored]) -> rusqlite::Result<()> {
        let schema = Schema::probe(connection)?;
        // The reader reports a schema that we do not know.
        let tables =
            if schema.problem(Path::new("")).is_none() { SessionTable::all(connection, &schema)? } else { Vec::new() };
        for stored in sessions {
            let mut copies =
                tables.iter().filter_map(|table| Some((table, table.filed(connection, &stored.id).ok()??)));
            let Some((table, filed)) = copies.next() else { continue };
            if tables.len() > 1
                && copies.next().is_none()
                && self.is_for_other_client(connection, &schema, stored, table)?
            {
                continue;
            }
            if connection.prepare_cached("SELECT 1 FROM project WHERE id = ?")?.exists([&filed.project_id])? {
                self.filing(stored, &filed, table.client);
            } else if Path::new(&filed.directory).is_dir() {
                self.report(stored, FindingKind::WrongProject, "opencode's database lacks its project", Cure::Relink);
            }
            if table.client == Client::V2 {
                self.v2_rows(connection, stored)?
            } else {
                self.v1_rows(connection, stored, &filed)?
            }
        }
        Ok(())
    }

    fn filing(&mut self, stored: &Stored, filed: &Filed, client: Client) {
        let dir = Path::new(&filed.directory);
        if !dir.is_absolute() || !dir.is_dir() {
            return;
        }
        let right = self.folders.filing(dir, client);
        let message = if filed.project_id != right.project_id {
            "opencode files it under another project than its folder has now, as after `git init` or a new origin"
        } else if right.is_repository
            && !right.path.is_empty()
            && filed.path.as_ref().is_some_and(|path| *path != right.path)
        {
            "opencode's picker hides it in its own folder, which has another place in the checkout now"
        } else {
            return;
        };
        self.report(stored, FindingKind::WrongProject, message, Cure::Relink);
    }

    /// For a session that only one generation holds, in a database that both have used.
    fn is_for_other_client(
        &mut self,
        connection: &Connection,
        schema: &Schema,
        stored: &Stored,
        table: &SessionTable,
    ) -> rusqlite::Result<bool> {
        const AFTER_IMPORT: &str = "SELECT 1 FROM session, kv WHERE id = ? AND key = 'migration.v1-v2' AND session.time_created > kv.time_updated";
        let is_in_v2 = table.client == Client::V2;
        if self.is_v2().unwrap_or(true) == is_in_v2 {
            return Ok(false);
        }
        let (message, cure) = if is_in_v2 {
            ("opencode 2.x wrote it, and the installed 1.x cannot see it", as_new_session(stored))
        } else if !schema.import_done(connection)? {
            let advice = "start opencode, and leave it open until it lists the session".to_owned();
            ("opencode 2.x has not finished importing the sessions of 1.x", Cure::Advice(advice))
        } else if connection.prepare_cached(AFTER_IMPORT)?.exists([&stored.id])? {
            ("opencode 1.x wrote it after 2.x had imported the others, so 2.x cannot see it", as_new_session(stored))
        } else {
            return Ok(true);
        };
        if !stored.is_subagent() {
            self.report(stored, FindingKind::Unlisted, message, cure);
        }
        Ok(true)
    }

    fn v1_rows(&mut self, connection: &Connection, stored: &Stored, filed: &Filed) -> rusqlite::Result<()> {
        if self.scene.roots.os != Os::Windows && matches!(filed.directory.as_bytes(), [_, b':', b'/' | b'\\', ..]) {
            let old = shlex::try_quote(&filed.directory).unwrap_or_default();
            let cure = Cure::Advice(format!("rethread relink --agent opencode --old {old} --new FOLDER"));
            let message = "its directory is one of Windows, and opencode then fails to list any session of its project";
            self.report(stored, FindingKind::Damaged, message, cure);
        }
        if !mend::future_messages(connection, &stored.id, self.scene.now)?.is_empty() {
            let message = "it has messages dated in the future, so opencode ignores a new prompt";
            self.report(stored, FindingKind::Damaged, message, Cure::Mend(FUTURE_TIMES));
        }
        Ok(())
    }

    fn v2_rows(&mut self, connection: &Connection, stored: &Stored) -> rusqlite::Result<()> {
        const LOST_INSTRUCTIONS: &str = "SELECT hash.value FROM instruction_state,
                json_each(iif(json_valid(initial_values) AND json_valid(current_values), json_array(json(initial_values), json(current_values)), '[]')) AS part,
                json_each(part.value) AS hash
            WHERE session_id = ? AND hash.type = 'text' AND hash.value NOT IN (SELECT hash FROM instruction_blob)";
        if mend::due_sequence(connection, &stored.id)?.is_some() {
            let message = "its row in `event_sequence` is missing or behind, so opencode hangs on a new prompt";
            self.report(stored, FindingKind::Damaged, message, Cure::Mend(SEQUENCE));
        }
        if has_table(connection, "instruction_state")?
            && !select::<(String,)>(connection, LOST_INSTRUCTIONS, [&stored.id])?.is_empty()
        {
            let message = "the instructions that opencode cached for it are missing, so a new prompt gets no answer";
            self.report(stored, FindingKind::Damaged, message, Cure::Mend(INSTRUCTIONS));
        }
        Ok(())
    }
}

fn as_new_session(stored: &Stored) -> Cure {
    Cure::Advice(format!("rethread resume {} --in opencode", stored.id))
}
