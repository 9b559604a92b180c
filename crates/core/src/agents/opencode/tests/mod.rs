use std::collections::BTreeSet;
use std::path::PathBuf;

use rethread_sandbox::Sandbox;
use rusqlite::{Connection, params};
use serde_json::{Value, json};

use super::*;
use crate::agents::logs::trial::Bench;
use crate::agents::trial::{self, calls, prompts};
use crate::problem::{Problem, ProblemKind};
use crate::session::{Detail, Parent, Relation, Step, ToolCall};

mod changes;
mod damage;
mod doctor;
mod messages;
mod moving;
mod removing;
mod resuming;

const DATA: &str = ".local/share/opencode";
const DB: &str = ".local/share/opencode/opencode.db";

const TREE: &str = "opencode/json-1.1.65";
const V1_EARLY: &str = "opencode/opencode-1.2.27.sql";
const V1: &str = "opencode/opencode-1.19.5.sql";
const V2: &str = "opencode/opencode-2.2.5.sql";
const BOTH: &str = "opencode/opencode-1.19.5-then-2.2.5.sql";

/// The captures' main project, its origin, and the id that follows from that.
const SHOP: &str = "/home/dev/code/shop";
const ORIGIN: &str = "git@git.example.com:acme/shop.git";
const SHOP_ID: &str = "7a5dd9f66a7a0b1643d0788a09aed443d44ea884";

/// Sessions of [`BOTH`].
const IMPORTED: &str = "ses_d28fab422ffeWFvA4xxRXj7r9b";
const ONLY_V2: &str = "ses_d28fa0f59ffe1AG1bM1jwR5zfw";
const ONLY_V1: &str = "ses_d28f9ef55ffed3OVO4L2jCbAPy";

/// One session of a captured database, to which a test adds rows. They are numbered from `msg_1` and `prt_1_0`.
struct Chat {
    home: Sandbox,
    db: Connection,
    id: &'static str,
    messages: i64,
}

impl Chat {
    fn within(capture: &str, id: &'static str) -> Self {
        let home = Sandbox::with(capture);
        Self { db: home.sql(DB, ""), home, id, messages: 0 }
    }

    fn new(capture: &str) -> Self {
        let chat = Self::within(capture, "ses_new");
        let table = if capture == V2 { "session_v2" } else { "session" };
        chat.sql(&format!(
            "INSERT INTO {table} (id, project_id, slug, directory, title, version, time_created, time_updated)
             VALUES ('ses_new', 'global', '', '/work', 'Title', '', 1, 2)"
        ));
        chat
    }

    fn sql(&self, script: &str) {
        self.db.execute_batch(script).unwrap();
    }

    fn next_message(&mut self) -> (String, i64) {
        self.messages += 1;
        (format!("msg_{}", self.messages), 1_799_000_000_000 + self.messages)
    }

    fn v1(&mut self, message: Value, parts: &[Value]) -> &mut Self {
        let (id, at) = self.next_message();
        let row = params![id, self.id, at, message.to_string()];
        self.db.execute("INSERT INTO message VALUES (?1, ?2, ?3, ?3, ?4)", row).unwrap();
        for (index, part) in parts.iter().enumerate() {
            let row = params![format!("prt_{}_{index}", self.messages), id, self.id, at, part.to_string()];
            self.db.execute("INSERT INTO part VALUES (?1, ?2, ?3, ?4, ?4, ?5)", row).unwrap();
        }
        self
    }

    fn user(&mut self, parts: &[Value]) -> &mut Self {
        self.v1(json!({"role": "user"}), parts)
    }

    fn assistant(&mut self, parts: &[Value]) -> &mut Self {
        self.v1(json!({"role": "assistant"}), parts)
    }

    fn turn(&mut self, prompt: &str, reply: &str) -> &mut Self {
        self.user(&[text(prompt)]).assistant(&[json!({"type": "text", "text": reply, "time": {"start": 1}})])
    }

    fn v2(&mut self, kind: &str, data: Value) -> &mut Self {
        let (id, at) = self.next_message();
        let row = params![id, self.id, kind, at, data.to_string()];
        self.db.execute("INSERT INTO session_message VALUES (?1, ?2, ?3, ?4, ?4, ?4, ?5)", row).unwrap();
        self
    }

    fn store(&self) -> Box<dyn Store> {
        Opencode.store(&Place::new(places::DATABASE, self.home.path(DB))).unwrap()
    }

    fn read_with(&self, detail: Detail) -> (Session, Vec<Problem>) {
        let mut problems = Vec::new();
        (self.store().read(self.id, detail, &mut problems).unwrap().unwrap(), problems)
    }

    /// Also checks that reading only the prose leaves out nothing but tool traffic.
    fn read(&self) -> Session {
        let (mut session, problems) = self.read_with(Detail::Full);
        assert_eq!(problems, []);
        session.transcript.hidden_texts.clear();
        let mut prose = session.clone();
        let turns = prose.transcript.turns.iter_mut().chain(&mut prose.transcript.rewound);
        for step in turns.flat_map(|turn| &mut turn.steps).chain(&mut prose.transcript.opening) {
            if let Step::Tool(call) = step {
                (call.input, call.output) = Default::default();
            }
        }
        assert_eq!(self.read_with(Detail::Prose), (prose, vec![]));
        session
    }
}

fn bench(capture: &str) -> Bench {
    Bench::new(&Opencode, Sandbox::with(capture))
}

/// The first column of a query.
fn column(bench: &Bench, query: &str) -> Vec<String> {
    let database = bench.sandbox.sql(DB, "");
    let mut query = database.prepare(query).unwrap();
    query.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}

fn text(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn synthetic(text: &str) -> Value {
    json!({"type": "text", "text": text, "synthetic": true})
}

fn tool(name: &str, input: Value, output: &str) -> Value {
    json!({"type": "tool", "tool": name, "state": {"status": "completed", "input": input, "output": output}})
}

fn strings<T: From<String>>(list: &Value) -> impl Iterator<Item = T> {
    list.as_array().unwrap().iter().map(|item| item.as_str().unwrap().to_owned().into())
}

#[test]
fn every_capture_reads_as_expected_and_is_left_untouched() {
    for (capture, wanted) in rethread_sandbox::expected("opencode").as_object().unwrap() {
        let home = Sandbox::with(&format!("opencode/{capture}"));
        let before = home.contents(DATA);
        for detail in [Detail::Prose, Detail::Full] {
            let (sessions, problems) = trial::read_all(&Opencode, &home, detail);
            assert_eq!((sessions.len(), problems), (wanted.as_array().unwrap().len(), vec![]), "{capture}");
            for want in wanted.as_array().unwrap() {
                let got = sessions.iter().find(|session| session.id == want["id"]).unwrap();
                let turns = &got.transcript.turns;
                assert_eq!(got.title.as_deref(), want["title"].as_str());
                assert_eq!(got.dir, want["directory"].as_str().map(PathBuf::from));
                assert_eq!(got.parent.as_ref().map(|parent| parent.id.as_str()), want["parent"].as_str());
                assert_eq!(got.is_subagent(), want["parent"].is_string());
                assert_eq!(turns.len(), want["user_prompts"], "{capture} {}", got.id);
                assert_eq!(!got.transcript.summaries.is_empty(), want["compacted"]);
                let files: BTreeSet<_> = strings(&want["files_written"]).chain(strings(&want["files_read"])).collect();
                assert_eq!(got.files(), files);
                assert_eq!(
                    got.commands().collect::<Vec<_>>(),
                    strings::<String>(&want["commands"]).collect::<Vec<_>>()
                );
                let prose: String = turns.iter().map(|turn| turn.reply() + &turn.prompt).collect();
                assert!(prose.contains(want["word"].as_str().unwrap()), "{capture} {}", got.id);
                let generation = match want["table"].as_str() {
                    Some("session_v2") => Generation::V2,
                    Some(_) => Generation::V1,
                    None => Generation::Tree,
                };
                assert_eq!(got.precedence, generation as u8);
            }
        }
        assert_eq!(home.contents(DATA), before);
    }
}

#[test]
fn a_sample_reads_back() {
    trial::round_trip(&Opencode);
}

#[test]
fn captured_sessions_survive_being_written_as_samples() {
    let (captured, home) = (trial::healthy(&Opencode, &Sandbox::with(V1)), Sandbox::default());
    for session in &captured {
        Opencode.write_sample(&Roots::under(&home.home), session).unwrap();
    }
    let essence = |session: &Session| {
        let turns = session.transcript.turns.iter().map(|turn| (turn.prompt.clone(), turn.at, turn.reply()));
        let calls = calls(session).into_iter().map(|call| ToolCall { input: String::new(), ..call.clone() });
        (session.title.clone(), session.parent.clone(), Vec::from_iter(turns), Vec::from_iter(calls))
    };
    let written = trial::healthy(&Opencode, &home);
    assert_eq!(Vec::from_iter(written.iter().map(essence)), Vec::from_iter(captured.iter().map(essence)));
}

#[test]
fn places_follow_the_variables_and_include_the_default_and_its_channels() {
    let home = Sandbox::default();
    for name in ["opencode-dev.db", "opencode.db-wal", "other.db"] {
        home.write(format!("{DATA}/{name}"), "");
    }
    let found = |places: Vec<Place>| -> Vec<_> {
        places.iter().map(|place| place.path.strip_prefix(&home.home).unwrap().to_owned()).collect()
    };
    let default = ["opencode.db", "opencode-dev.db", "storage"].map(|name| Path::new(DATA).join(name));
    let with_db = |roots: &Roots, name: &str| found(Opencode.places(&roots.clone().with_var("OPENCODE_DB", name)));
    let plain = Roots::under(&home.home);
    for name in ["", ":memory:", "opencode.db"] {
        assert_eq!(with_db(&plain, name), default);
    }
    assert_eq!(with_db(&plain, home.path("a.db").to_str().unwrap())[0], Path::new("a.db"));

    let moved = with_db(&plain.with_var("XDG_DATA_HOME", home.path("x")), "b.db");
    assert_eq!(moved[..3], ["b.db", "opencode.db", "storage"].map(|name| Path::new("x/opencode").join(name)));
    assert_eq!(moved[3..], default);

    assert_eq!(found(Opencode.places_in(&home.path(DATA))), default);
    assert_eq!(found(Opencode.places_in(&home.path(&default[1]))), default[1..2]);
}

#[test]
fn the_tables_of_logins_are_never_queried() {
    let home = Sandbox::with(BOTH);
    for table in ["account", "control_account", "credential", "session_share"] {
        // Any query of this view fails.
        home.sql(DB, &format!("DROP TABLE {table}; CREATE VIEW {table} AS SELECT * FROM missing"));
    }
    assert_eq!(trial::healthy(&Opencode, &home).len(), 4);
}
