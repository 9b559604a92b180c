use std::fs;
use std::ops::Deref;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use rethread_sandbox::Sandbox;
use serde_json::Value;

/// Someone with a home of their own, and no program on their PATH until they [`User::install`] it.
pub struct User {
    sandbox: Sandbox,
    pub cwd: PathBuf,
    pub env: Vec<(&'static str, PathBuf)>,
}

#[derive(Debug)]
pub struct Ran {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Deref for User {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl Default for User {
    fn default() -> Self {
        let sandbox = Sandbox::default();
        Self { cwd: sandbox.home.clone(), sandbox, env: Vec::new() }
    }
}

impl User {
    pub fn with(fixture: &str) -> Self {
        let user = Self::default();
        user.load(fixture);
        user
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_rethread"));
        command.args(args).current_dir(&self.cwd).stdin(Stdio::null()).env_clear().env("RETHREAD_BACKGROUND", "0");
        command.env("HOME", &self.home).env("PATH", self.folder("../bin")).env("TMPDIR", self.folder("../tmp"));
        command.envs(self.env.iter().cloned());
        command
    }

    pub fn run(&self, args: &[&str]) -> Ran {
        let output = self.command(args).output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Ran { status: output.status.code().unwrap(), stdout, stderr }
    }

    #[track_caller]
    pub fn exits(&self, status: i32, args: &[&str]) -> Ran {
        let ran = self.run(args);
        assert_eq!(ran.status, status, "{args:?}: {ran:#?}");
        ran
    }

    #[track_caller]
    pub fn json(&self, args: &[&str]) -> Value {
        serde_json::from_str(&self.exits(0, &[&["--json"], args].concat()).stdout).unwrap()
    }

    /// The full ids that a command lists, in order.
    #[track_caller]
    pub fn ids(&self, args: &[&str]) -> Vec<String> {
        self.json(args)
            .as_array()
            .unwrap()
            .iter()
            .map(|session| session["full_id"].as_str().unwrap().to_owned())
            .collect()
    }

    #[track_caller]
    pub fn found(&self, query: &str) -> Vec<String> {
        self.ids(&["search", "--", query])
    }

    /// A Kiro session of one turn in `/app`. Returns its journal.
    pub fn chat(&self, id: &str, prompt: &str) -> PathBuf {
        self.kiro(id, "/app", &[(prompt, "Done.")])
    }

    pub fn configure(&self, toml: &str) {
        self.write(".config/rethread/config.toml", toml);
    }

    /// Puts a shell script on the PATH.
    pub fn install(&self, name: &str, script: &str) {
        let path = self.write(format!("../bin/{name}"), format!("#!/bin/sh\n{script}\n"));
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }
}
