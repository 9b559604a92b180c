//! `mcp`, `skill`, `completions` and `man`.

use std::fs;
use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Stdio};

use rethread_sandbox::kiro_turn;
use serde_json::{Value, json};

use crate::user::User;

const HERE: &str = "cccccccc-0000-4000-8000-000000000001";
const ELSEWHERE: &str = "cccccccc-9999-4000-8000-000000000002";

pub struct Client {
    server: Child,
    answers: Lines<BufReader<ChildStdout>>,
}

impl Client {
    pub fn of(user: &User, args: &[&str]) -> Self {
        Self::spawn(user.command(args))
    }

    /// Starts `command`, which must run `rethread mcp`, and initializes the connection.
    pub fn spawn(mut command: std::process::Command) -> Self {
        let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut client = Self { answers: BufReader::new(server.stdout.take().unwrap()).lines(), server };
        let info = json!({"name": "test", "version": "1"});
        client.ask("initialize", json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": info}));
        client.send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        client
    }

    fn send(&mut self, message: Value) {
        writeln!(self.server.stdin.as_mut().unwrap(), "{message}").unwrap();
    }

    fn ask(&mut self, method: &str, params: Value) -> Value {
        self.send(json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}));
        serde_json::from_str::<Value>(&self.answers.next().unwrap().unwrap()).unwrap()["result"].take()
    }

    pub fn call(&mut self, tool: &str, arguments: Value) -> Result<String, String> {
        let result = self.ask("tools/call", json!({"name": tool, "arguments": arguments}));
        let text = result["content"][0]["text"].as_str().unwrap().to_owned();
        if result["isError"] == true { Err(text) } else { Ok(text) }
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        drop(self.server.stdin.take());
        _ = self.server.wait();
    }
}

fn farmer() -> User {
    let mut user = User::default();
    user.cwd = user.folder("farm");
    user.kiro(
        HERE,
        user.folder("farm/barn"),
        &[("hello", "Hi."), ("alpaca at postgres://me:hunter2hunter2@db", "Fed.")],
    );
    user.kiro(ELSEWHERE, user.folder("farm2"), &[("alpaca", "Sheared.")]);
    user
}

#[test]
fn the_server_cites_masks_and_sees_new_turns() {
    let user = farmer();
    let mut client = Client::of(&user, &["mcp"]);
    let tools = client.ask("tools/list", json!({}))["tools"].take();
    let names = tools.as_array().unwrap().iter().filter(|tool| tool["annotations"]["readOnlyHint"] == true);
    assert!(names.map(|tool| &tool["name"]).eq(["search", "list", "show", "context"]));
    for (tool, arguments) in
        [("search", json!({"query": "alpaca"})), ("show", json!({"id": HERE})), ("context", json!({"id": HERE}))]
    {
        let answer = client.call(tool, arguments).unwrap();
        assert!(answer.contains(&HERE[..10]) && answer.contains("[secret]") && !answer.contains("hunter2"), "{answer}");
    }
    user.append(format!(".kiro/sessions/cli/{HERE}.jsonl"), kiro_turn("bison", "Done."));
    assert!(client.call("search", json!({"query": "bison"})).unwrap().contains("turn 3: >>>bison<<<"));
    assert!(
        client
            .call("show", json!({"id": HERE, "turn": 3}))
            .unwrap()
            .ends_with("## Turn 3\nUser: bison\nAgent: Done.\n")
    );
}

#[test]
fn another_project_does_not_exist_unless_all_are_served() {
    let user = farmer();
    let (mut own, mut all) = (Client::of(&user, &["mcp"]), Client::of(&user, &["mcp", "--all-projects"]));
    for (tool, arguments) in [
        ("search", json!({"query": "alpaca dir:farm2"})),
        ("list", json!({})),
        ("show", json!({"id": ELSEWHERE})),
        ("context", json!({"id": ELSEWHERE})),
    ] {
        assert!(!format!("{:?}", own.call(tool, arguments.clone())).contains("farm2"));
        assert!(all.call(tool, arguments).unwrap().contains("farm2"));
    }
    assert!(own.call("show", json!({"id": "cccccccc"})).unwrap().contains("barn"));
    assert!(all.call("show", json!({"id": "cccccccc"})).unwrap_err().contains("2 sessions"));
}

#[test]
fn a_mistake_is_an_answer_and_nothing_is_erased_or_asked() {
    let user = farmer();
    user.install("kiro-cli", "echo > \"$HOME/asked\"");
    user.configure("privacy.delete_dirs = ['~/farm2']");
    let (before, mut client) = (user.agents_data(), Client::of(&user, &["mcp"]));
    for (tool, arguments, told) in [
        ("search", json!({}), "missing field `query`"),
        ("show", json!({"id": HERE, "turn": 9}), "no turn 9"),
        ("show", json!({"id": HERE, "page": 2}), "no page 2"),
        ("list", json!({"recent": "soon"}), "such as 30m"),
        ("delete", json!({"id": HERE}), "no such tool"),
    ] {
        assert!(client.call(tool, arguments).unwrap_err().contains(told), "{told}");
    }
    client.call("context", json!({"id": HERE})).unwrap();
    assert_eq!(user.agents_data(), before);
}

#[test]
fn hits_come_in_pages() {
    let user = farmer();
    (10..24).for_each(|number| _ = user.kiro(&format!("{number}{}", &HERE[2..]), &user.cwd, &[("camel", "Done.")]));
    let mut client = Client::of(&user, &["mcp"]);
    let pages = [1, 2, 3].map(|page| client.call("search", json!({"query": "camel", "page": page})).unwrap());
    assert_eq!(
        pages.each_ref().map(|page| (page.matches("turn 1:").count(), page.contains("page: 2"))),
        [(10, true), (4, false), (0, false)]
    );
}

#[test]
fn the_skill_is_installed_without_replacing_a_file_unasked() {
    let mut user = User::default();
    user.env.push(("CLAUDE_CONFIG_DIR", user.path("claude")));
    let (skill, file) = (user.exits(0, &["skill"]).stdout, user.path("claude/skills/rethread/SKILL.md"));
    user.exits(0, &["skill", "--install", "claude", "--dry-run"]);
    assert!(!file.exists());
    assert_eq!(user.json(&["skill", "--install", "claude"])["path"], json!(file));
    user.exits(0, &["skill", "--install", "claude"]);
    assert_eq!(fs::read_to_string(&file).unwrap(), skill);
    fs::write(&file, "mine").unwrap();
    user.exits(1, &["skill", "--install", "claude"]);
    user.exits(0, &["skill", "--install", "claude", "--yes"]);
    user.exits(0, &["undo", "--yes"]);
    assert_eq!(fs::read_to_string(&file).unwrap(), "mine");
}

#[test]
fn every_command_in_the_skill_is_one_that_exists() {
    let user = User::default();
    let skill = user.exits(0, &["skill"]).stdout;
    let commands: Vec<_> = skill.lines().filter_map(|line| shlex::split(line.strip_prefix("rethread ")?)).collect();
    assert!(commands.len() > 10);
    for words in commands {
        let ran = user.run(&Vec::from_iter(words.iter().map(String::as_str)));
        assert_ne!(ran.status, 2, "{words:?}: {ran:?}");
    }
}

#[test]
fn a_shell_is_offered_commands_and_session_ids() {
    let mut user = farmer();
    user.exits(0, &["list"]);
    for shell in ["bash", "zsh", "fish", "powershell"] {
        assert!(user.exits(0, &["completions", shell]).stdout.contains("RETHREAD_COMPLETE"));
    }
    user.env.push(("RETHREAD_COMPLETE", "fish".into()));
    assert!(user.exits(0, &["--", "rethread", "resu"]).stdout.starts_with("resume\t"));
    assert_eq!(user.exits(0, &["--", "rethread", "delete", "cccccccc-9"]).stdout, "cccccccc-9\tkiro: alpaca\n");
}

#[test]
fn each_command_has_a_man_page() {
    let user = User::default();
    assert!(user.exits(0, &["man"]).stdout.contains(".TH rethread 1"));
    user.exits(0, &["man", "man1"]);
    assert!(fs::read_to_string(user.path("man1/rethread-relink.1")).unwrap().contains("dry\\-run"));
}
