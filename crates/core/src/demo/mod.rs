//! Sample sessions, stored as each agent would store them.

use std::io;
use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;

use crate::agents;
use crate::read::Recorder;
use crate::roots::Roots;
use crate::session::{Session, ToolCall};

const MINUTES_PER_TURN: i64 = 4;

#[derive(Deserialize)]
struct Samples {
    session: Vec<Sample>,
}

#[derive(Deserialize)]
struct Sample {
    agent: String,
    id: String,
    title: String,
    dir: PathBuf,
    hours_ago: i64,
    turn: Vec<SampleTurn>,
}

#[derive(Deserialize)]
struct SampleTurn {
    prompt: String,
    #[serde(default)]
    files: Vec<PathBuf>,
    /// A command and its output.
    run: Option<(String, String)>,
    reply: String,
}

/// Each sample with its agent's name, for a user with this home.
pub fn sessions(home: &Path, now: Timestamp) -> Vec<(String, Session)> {
    let samples: Samples = toml_edit::de::from_str(include_str!("sessions.toml")).expect("the samples are constants");
    samples.session.into_iter().map(|sample| (sample.agent.clone(), sample.into_session(home, now))).collect()
}

/// Fills a throwaway home with the samples and their project folders.
pub fn write(roots: &Roots, now: Timestamp) -> io::Result<()> {
    for (agent, session) in sessions(&roots.home, now) {
        session.dir.iter().try_for_each(|dir| std::fs::create_dir_all(dir.join(".git")))?;
        agents::named(&agent).expect("the samples are constants").write_sample(roots, &session)?;
    }
    Ok(())
}

impl Sample {
    fn into_session(self, home: &Path, now: Timestamp) -> Session {
        let dir = home.join(self.dir);
        let updated_at =
            Timestamp::from_second(now.as_second()).unwrap_or(now) - SignedDuration::from_hours(self.hours_ago);
        let mut recorder = Recorder::default();
        for (turns_left, turn) in (1..=self.turn.len() as i64).rev().zip(self.turn) {
            recorder.prompt(
                None,
                Some(updated_at - SignedDuration::from_mins(turns_left * MINUTES_PER_TURN)),
                turn.prompt,
            );
            for file in turn.files {
                recorder
                    .call(None, ToolCall { name: "edit".into(), files: vec![dir.join(file)], ..ToolCall::default() });
            }
            if let Some((command, output)) = turn.run {
                recorder.call(
                    None,
                    ToolCall { name: "shell".into(), command: Some(command), output, ..ToolCall::default() },
                );
            }
            recorder.say(turn.reply);
        }
        Session {
            id: self.id,
            title: Some(self.title),
            dir: Some(dir),
            updated_at,
            transcript: recorder.finish(),
            ..Session::default()
        }
    }
}
