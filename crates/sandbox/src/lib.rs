//! A throwaway home for tests, filled from `tests/fixtures` or by hand.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use rusqlite::Connection;
use serde_json::{Value, json};

pub mod golden;
pub mod server;

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap().to_owned()
}

pub fn fixtures() -> PathBuf {
    repository().join("tests/fixtures")
}

/// A fixture's `expected.json`.
pub fn expected(fixture: &str) -> Value {
    serde_json::from_slice(&fs::read(fixtures().join(fixture).join("expected.json")).unwrap()).unwrap()
}

/// Every file below a folder, sorted.
pub fn files_under(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths.into_iter().flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

pub struct Sandbox {
    pub home: PathBuf,
    _folder: tempfile::TempDir,
}

impl Default for Sandbox {
    fn default() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let home = folder.path().canonicalize().unwrap().join("home");
        fs::create_dir(&home).unwrap();
        Self { home, _folder: folder }
    }
}

impl Sandbox {
    /// Holding `kiro`, `claude-code`, `codex`, `gemini`, or one of opencode's captures, as `opencode/opencode-2.2.5.sql`.
    pub fn with(fixture: &str) -> Self {
        let sandbox = Self::default();
        sandbox.load(fixture);
        sandbox
    }

    pub fn load(&self, fixture: &str) {
        let source = fixtures().join(fixture);
        if source.is_file() {
            let script = fs::read_to_string(source).unwrap() + "\nPRAGMA journal_mode=WAL;";
            self.sql(".local/share/opencode/opencode.db", &script);
        } else if fixture.starts_with("opencode/") {
            self.copy(&source, ".local/share/opencode");
        } else {
            self.copy(&source.join("home"), "");
        }
    }

    /// A small sentence model. `tests/fixtures/models/make.py` lists the words that it takes to mean the same.
    pub fn toy_model(&self, folder: &str) {
        self.copy(&fixtures().join("models/toy"), folder);
    }

    /// Database dumps are loaded on the way.
    fn copy(&self, source: &Path, target: &str) {
        for file in files_under(source) {
            let name = Path::new(target).join(file.strip_prefix(source).unwrap());
            if name.extension().is_some_and(|extension| extension == "sql") {
                let codex = self.path(".codex").display().to_string();
                self.sql(
                    name.with_extension(""),
                    &fs::read_to_string(file).unwrap().replace("/home/dev/.codex", &codex),
                );
            } else {
                self.write(name, fs::read(file).unwrap());
            }
        }
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.home.join(name)
    }

    pub fn folder(&self, name: impl AsRef<Path>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(&path).unwrap();
        path
    }

    pub fn write(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        self.folder(path.parent().unwrap());
        fs::write(&path, content).unwrap();
        path
    }

    pub fn append(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        fs::OpenOptions::new().append(true).open(self.path(name)).unwrap().write_all(content.as_ref()).unwrap();
    }

    /// Runs git in a folder, creating it if need be, and returns what it printed.
    pub fn git(&self, folder: &str, arguments: &str) -> String {
        let mut git = std::process::Command::new("git");
        git.env_clear().env("HOME", &self.home).env("GIT_CONFIG_NOSYSTEM", "1").current_dir(self.folder(folder));
        git.envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        git.args(["-c", "user.name=Test", "-c", "user.email=test@example.com"]).args(arguments.split(' '));
        let output = git.output().unwrap();
        assert!(output.status.success(), "git {arguments}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    /// A git repository with a first commit that no other has.
    pub fn repository(&self, name: &str, origin: Option<&str>) -> PathBuf {
        self.git(name, "init");
        self.git(name, &format!("commit --allow-empty -m {}", name.replace(' ', "-")));
        if let Some(url) = origin {
            self.git(name, &format!("remote add origin {url}"));
        }
        self.path(name)
    }

    /// Runs a script on a database, creating it if need be.
    pub fn sql(&self, name: impl AsRef<Path>, script: &str) -> Connection {
        let path = self.path(name);
        self.folder(path.parent().unwrap());
        let database = Connection::open(path).unwrap();
        database.execute_batch("PRAGMA synchronous = OFF; PRAGMA foreign_keys = OFF").unwrap();
        database.execute_batch(script).unwrap();
        database
    }

    /// The bytes of the files in a folder, but for those that SQLite makes when a database is only read.
    pub fn contents(&self, folder: &str) -> BTreeMap<PathBuf, Vec<u8>> {
        let is_scratch = |file: &PathBuf| ["-shm", "-wal"].iter().any(|end| file.to_string_lossy().ends_with(end));
        let files = files_under(&self.path(folder)).into_iter().filter(|file| !is_scratch(file));
        files.map(|file| (file.clone(), fs::read(file).unwrap())).collect()
    }

    /// Every file but rethread's own. A database counts by its rows.
    pub fn agents_data(&self) -> BTreeMap<PathBuf, String> {
        let is_ours = |file: &Path| file.components().any(|part| part.as_os_str() == "rethread");
        let describe = |(file, content): (PathBuf, Vec<u8>)| {
            let text =
                if content.starts_with(b"SQLite format 3") { rows(&file) } else { content.escape_ascii().to_string() };
            (file.strip_prefix(&self.home).unwrap().to_owned(), text)
        };
        self.contents("")
            .into_iter()
            .filter(|(file, _)| !is_ours(file.strip_prefix(&self.home).unwrap()))
            .map(describe)
            .collect()
    }

    /// The files that have the word in their bytes.
    pub fn holders(&self, word: &str) -> Vec<PathBuf> {
        let holds = |file: &PathBuf| String::from_utf8_lossy(&fs::read(file).unwrap()).contains(word);
        files_under(&self.home).into_iter().filter(holds).collect()
    }

    /// Writes a Kiro V2 session of (prompt, reply) turns, and returns its journal.
    pub fn kiro(&self, id: &str, dir: impl AsRef<Path>, turns: &[(&str, &str)]) -> PathBuf {
        let time = "2026-12-01T10:00:00Z";
        let state =
            json!({"session_id": id, "cwd": dir.as_ref(), "title": null, "created_at": time, "updated_at": time});
        self.write(format!(".kiro/sessions/cli/{id}.json"), state.to_string());
        self.write(
            format!(".kiro/sessions/cli/{id}.jsonl"),
            turns.iter().map(|(prompt, reply)| kiro_turn(prompt, reply)).collect::<String>(),
        )
    }
}

fn rows(database: &Path) -> String {
    let database = Connection::open_with_flags(database, rusqlite::OpenFlags::SQLITE_OPEN_READ_ONLY).unwrap();
    let mut tables = database.prepare("SELECT name FROM sqlite_schema WHERE type = 'table'").unwrap();
    let mut lines = Vec::new();
    for table in tables.query_map([], |row| row.get::<_, String>(0)).unwrap().map(Result::unwrap) {
        let mut query = database.prepare(&format!("SELECT * FROM `{table}`")).unwrap();
        lines.extend(query.query_map([], |row| Ok(format!("{table} {row:?}"))).unwrap().map(Result::unwrap));
    }
    lines.sort();
    lines.join("\n")
}

/// The lines of one turn in a Kiro V2 journal.
pub fn kiro_turn(prompt: &str, reply: &str) -> String {
    kiro_line("Prompt", json!({"kind": "text", "data": prompt}))
        + &kiro_line("AssistantMessage", json!({"kind": "text", "data": reply}))
}

/// The lines of a shell command and its output in a Kiro V2 journal.
pub fn kiro_command(command: &str, output: &str) -> String {
    let call = json!({"toolUseId": "call", "name": "shell", "input": {"command": command}});
    let result = json!({"toolUseId": "call", "status": "success", "content": [{"kind": "text", "data": output}]});
    kiro_line("AssistantMessage", json!({"kind": "toolUse", "data": call}))
        + &kiro_line("ToolResults", json!({"kind": "toolResult", "data": result}))
}

fn kiro_line(kind: &str, block: Value) -> String {
    format!("{}\n", json!({"version": "v1", "kind": kind, "data": {"content": [block]}}))
}

/// The content of a zstd file, or else the bytes as they are.
pub fn unpacked(bytes: Vec<u8>) -> Vec<u8> {
    zstd::decode_all(&bytes[..]).unwrap_or(bytes)
}
