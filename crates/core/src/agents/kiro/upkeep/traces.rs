//! Erasing a session's text from the places that all sessions share.

use std::collections::BTreeSet;
use std::path::Path;

use rusqlite::Connection;

use super::super::{CLASSIC, default_home, homes};
use crate::agents::upkeep::{Scene, Stored};
use crate::change::{ChangeError, Plan, Result, RowEditor, Sharing};
use crate::read::files;
use crate::read::sqlite::{self, Database};

const TYPED_INPUT: &str = ".cli_bash_history";
const SESSION_COLUMNS: [&str; 5] = ["id", "sid", "sessionid", "conversationid", "sourcesessionid"];
/// A shorter prompt, such as "yes", is in many a line of a log by chance.
const TELLING_BYTES: usize = 12;

type Texts<'a> = BTreeSet<&'a str>;

pub fn erase(
    ids: &Texts<'_>,
    prompts: &Texts<'_>,
    copies: &[Stored],
    scene: &Scene<'_>,
    plan: &mut Plan,
) -> Result<()> {
    let roots = scene.roots;
    let homes: BTreeSet<_> = homes::known(scene.places, roots).into_iter().chain([default_home(roots)]).collect();
    if copies.iter().any(|copy| copy.place.layout == CLASSIC) {
        let escaped = prompts.iter().map(|prompt| prompt.replace('\\', r"\\").replace('\n', r"\n"));
        let typed: BTreeSet<_> = escaped.chain(prompts.iter().map(|&prompt| prompt.to_owned())).collect();
        for folder in homes.iter().chain([&roots.home]) {
            drop_lines(&folder.join(TYPED_INPUT), |line| typed.contains(line.trim()), plan)?;
        }
    }
    for home in &homes {
        purge_index(&home.join("sessions/dashboard-search.db"), ids, plan);
    }
    // These two are kiro-session's.
    purge_index(&default_home(roots).join("session-index.db"), ids, plan);
    for file in files_in(&default_home(roots).join("tmp")) {
        let content = String::from_utf8_lossy(&plan.read(&file.path())?.unwrap_or_default()).into_owned();
        let is_from = |id: &&str| {
            id.get(..8).is_some_and(|start| file.name.starts_with(start)) || content.contains(&format!("\"{id}\""))
        };
        if ids.iter().any(is_from) {
            plan.begin().remove(&file.path())?;
        }
    }
    let telling: Vec<_> = prompts.iter().filter(|prompt| prompt.len() >= TELLING_BYTES).chain(ids).collect();
    let temporary = ["TMPDIR", "TEMP", "XDG_RUNTIME_DIR"].into_iter().filter_map(|name| roots.var_path(name));
    for logs in temporary.map(|folder| folder.join("kiro-log")) {
        for log in files_in(&logs) {
            drop_lines(&log.path(), |line| telling.iter().any(|text| line.contains(**text)), plan)?;
            plan.note(format!("Kiro's logs in {} may still hold paths, code and command output.", logs.display()));
        }
    }
    Ok(())
}

fn files_in(folder: &Path) -> impl Iterator<Item = files::Entry> + use<> {
    files::entries(folder, &mut Vec::new()).into_iter().filter(|entry| entry.path().is_file())
}

fn drop_lines(file: &Path, is_trace: impl Fn(&str) -> bool, plan: &mut Plan) -> Result<()> {
    plan.begin()
        .edit_lines(file, Sharing::Lines, |lines| lines.retain(|line| !is_trace(&String::from_utf8_lossy(line))))
}

/// A search index of unknown layout. Its rows are known by a column that holds the session's id.
fn purge_index(database: &Path, ids: &Texts<'_>, plan: &mut Plan) {
    if !database.exists() {
        return;
    }
    let outcome = Database::new(database).read(tables).map_err(ChangeError::from).and_then(|tables| {
        let has_rows = plan.begin().rows(database, |editor| purge(editor, &tables, ids))?;
        let is_keyed = |table: &IndexTable| !table.keys.is_empty();
        let is_cleared = |table: &IndexTable| is_keyed(table) || table.kind == Kind::WordsOfAnother;
        let is_understood =
            tables.iter().any(is_keyed) && tables.iter().all(|it| it.kind == Kind::Plain || is_cleared(it));
        Ok((has_rows, is_understood || tables.is_empty()))
    });
    if matches!(outcome, Ok((true, _))) {
        plan.scrub(database);
    }
    if !matches!(outcome, Ok((_, true))) {
        let path = database.display();
        plan.note(format!("The search index {path} may keep words of it: it is in use, or its layout is not known."));
    }
}

#[derive(PartialEq)]
enum Kind {
    Plain,
    /// Full-text, with its own copy of the text.
    Words,
    /// Full-text, over the text in another table.
    WordsOfAnother,
    Unknown,
}

struct IndexTable {
    name: String,
    kind: Kind,
    /// The columns that may hold a session's id.
    keys: Vec<String>,
}

fn tables(connection: &Connection) -> rusqlite::Result<Vec<IndexTable>> {
    const QUERY: &str = r#"
        SELECT name, replace(replace(lower(sql), ' ', ''), '"', '''') FROM sqlite_schema JOIN pragma_table_list USING (name)
        WHERE pragma_table_list.type IN ('table', 'virtual') AND name NOT LIKE 'sqlite%' AND name NOT LIKE '%`%'"#;
    let found: Vec<(String, String)> =
        connection.prepare(QUERY)?.query_map([], |row| row.try_into())?.collect::<Result<_, _>>()?;
    let table = |(name, sql): (String, String)| {
        let kind = match () {
            () if !sql.starts_with("createvirtual") => Kind::Plain,
            () if !sql.contains("usingfts") || sql.contains("content=''") => Kind::Unknown,
            () if sql.contains("content=") => Kind::WordsOfAnother,
            () => Kind::Words,
        };
        let mut keys = match kind {
            Kind::Plain | Kind::Words => sqlite::columns(connection, &name)?,
            Kind::WordsOfAnother | Kind::Unknown => Vec::new(),
        };
        keys.retain(|column| SESSION_COLUMNS.contains(&column.to_lowercase().replace('_', "").as_str()));
        Ok(IndexTable { name, kind, keys })
    };
    found.into_iter().map(table).collect()
}

/// Whether there was anything to purge.
fn purge(editor: &mut RowEditor<'_>, tables: &[IndexTable], ids: &Texts<'_>) -> rusqlite::Result<bool> {
    let list = serde_json::json!(ids).to_string();
    let mut has_rows = false;
    for IndexTable { name, keys, .. } in tables {
        for key in keys {
            let rows = format!("FROM `{name}` WHERE `{key}` IN (SELECT value FROM json_each(?))");
            if editor.connection.prepare(&format!("SELECT 1 {rows}"))?.exists([&list])? {
                editor.purge(&format!("DELETE {rows}"), vec![list.as_str().into()]);
                has_rows = true;
            }
        }
    }
    // A deleted row's words stay in a full-text index until that is built again.
    let worded = tables.iter().filter(|table| has_rows && matches!(table.kind, Kind::Words | Kind::WordsOfAnother));
    worded.for_each(|IndexTable { name, .. }| {
        editor.purge(&format!("INSERT INTO `{name}` (`{name}`) VALUES ('rebuild')"), Vec::new());
    });
    Ok(has_rows)
}
