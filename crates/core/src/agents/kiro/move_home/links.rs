//! The links from chat to session that KiroCrew dropped while the session's files were in another home.
//!
//! The gateway also drops links on purpose, and leaves no reason. So these are only ever offered, by the rules in
//! `docs/formats/kirocrew.md`.

use std::collections::BTreeSet;
use std::path::Path;

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use serde_json::{Value, json};

use super::super::crew;
use super::super::gateway::{self, Gateway, LogHeader, SessionMap};
use super::super::homes::Moves;
use super::super::session_files::SessionFiles;
use super::super::soundness::{self, Verdict};
use super::super::time::Time;
use super::{MovedSession, Outcome};
use crate::change::{Plan, Result};
use crate::read::json;
use crate::roots::Roots;

/// The gateway takes a shorter journal for none.
pub const SMALLEST_JOURNAL: u64 = 10;
/// The gateway and Kiro each note the time of one message.
const SAME_MOMENT: SignedDuration = SignedDuration::from_secs(2);

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Link {
    /// Its key in the map.
    pub chat: String,
    pub full_id: String,
    /// What the map gets, if the gateway has removed the entry.
    #[serde(skip)]
    new_entry: Option<Value>,
    #[serde(skip)]
    gateway: Gateway,
}

impl Link {
    pub(super) fn restore(&self, roots: &Roots, plan: &mut Plan) -> Result<()> {
        plan.lines.push(format!("{}: link KiroCrew's chat {} to it again", self.full_id, self.chat));
        self.gateway.edit_map(plan.last(), |map| {
            let entry = map.entry(&self.chat).or_insert_with(|| self.new_entry.clone().unwrap_or_default());
            if let Some(entry) = entry.as_object_mut() {
                entry.insert("sid".into(), self.full_id.as_str().into());
                entry.shift_remove("discarded_sid");
            }
        })?;
        Moves::edit(roots, plan, |moves| moves.link_is_restored(&self.full_id))
    }
}

/// As the plan so far leaves `home`.
pub fn dropped(home: &Path, roots: &Roots, plan: &mut Plan) -> Result<Vec<Link>> {
    let moves = Moves::load(roots, plan)?;
    let brought = moves.brought_to(home, roots);
    let mut links: Vec<Link> = Vec::new();
    for gateway in Gateway::all(roots).into_iter().filter(|_| !brought.is_empty()) {
        let Some(map) = gateway.map(plan)? else { continue };
        let logs = gateway.logs();
        let in_use: BTreeSet<_> = map.values().filter_map(|entry| entry.as_str().or(entry["sid"].as_str())).collect();
        let discarded =
            map.iter().filter_map(|(chat, entry)| Some((chat.clone(), discarded(chat, entry, &map)?, None)));
        let removed = logs.iter().filter_map(|log| {
            let chat = log.chat().filter(|chat| !map.contains_key(chat) && gateway.transcript(chat).exists())?;
            let mut entry =
                json!({"sid": log.id, "slack_thread_ts": null, "slack_channel_id": null, "provider": "acp"});
            log.cwd.iter().for_each(|cwd| entry["cwd"] = cwd.as_str().into());
            Some((chat, log.id.as_str(), Some(entry)))
        });
        for (chat, id, mut new_entry) in discarded.chain(removed) {
            let session = SessionFiles { home: home.to_owned(), id: id.to_owned(), bucket: None };
            let is_offered =
                links.iter().any(|link| link.full_id == id || (&link.chat, &link.gateway) == (&chat, &gateway));
            if brought.contains(id)
                && !in_use.contains(id)
                && !is_offered
                && let Some(ended) = end_of_whole_turns(&session, plan)?
                && !has_later_log(&chat, id, ended, &logs)
                && gateway.is_open_to_replay(&chat, ended.saturating_add(SAME_MOMENT).unwrap_or(ended))
            {
                // The log names the folder that the session began in, and it may have been relinked since.
                let metadata = plan.read(&session.metadata())?.and_then(|it| serde_json::from_slice::<Value>(&it).ok());
                if let Some((cwd, metadata)) = new_entry.as_mut().and_then(|it| it.get_mut("cwd")).zip(metadata)
                    && cwd.as_str().is_some_and(|logged| !Path::new(logged).is_dir())
                    && metadata["cwd"].as_str().is_some_and(|own| Path::new(own).is_dir())
                {
                    cwd.clone_from(&metadata["cwd"]);
                }
                links.push(Link { chat, full_id: session.id, new_entry, gateway: gateway.clone() });
            }
        }
    }
    Ok(links)
}

/// The id that this entry lost, unless the entry shows that it was meant to.
fn discarded<'a>(chat: &str, entry: &'a Value, map: &SessionMap) -> Option<&'a str> {
    let is_flagged = ["suppress_replay", "temporary", "incognito"].iter().any(|flag| entry["flags"][flag] == true);
    let (base, own) = generation(chat);
    let floor = map.get(base).and_then(|entry| entry["generation_floor"].as_u64());
    let later = map.keys().map(|key| generation(key)).filter(|(other, _)| *other == base).map(|(_, number)| number);
    let is_restorable = entry["sid"] == ""
        && (entry["provider"].is_null() || entry["provider"] == "" || entry["provider"] == "acp")
        && entry["native_fork"].is_null()
        && !is_flagged
        && later.chain(floor).all(|number| number <= own);
    entry["discarded_sid"].as_str().filter(|_| is_restorable)
}

/// A key without its `:gen<N>`, and that number.
fn generation(chat: &str) -> (&str, u64) {
    chat.rsplit_once(":gen").and_then(|(base, number)| Some((base, number.parse().ok()?))).unwrap_or((chat, 0))
}

/// When the session last went on. `None` if the gateway could not resume it.
fn end_of_whole_turns(session: &SessionFiles, plan: &Plan) -> Result<Option<Timestamp>> {
    let Some((metadata, journal)) = plan.read(&session.metadata())?.zip(plan.read(&session.journal())?) else {
        return Ok(None);
    };
    let Ok(metadata) = serde_json::from_slice::<Value>(&metadata) else { return Ok(None) };
    let prompted = journal.rsplit(|&byte| byte == b'\n').find_map(|line| {
        Time::from_number(serde_json::from_slice::<Value>(line).ok()?["data"]["meta"]["timestamp"].as_f64()?).0
    });
    let is_whole = journal.len() as u64 >= SMALLEST_JOURNAL && soundness::examine(session, &journal) == Verdict::Sound;
    Ok(is_whole.then(|| metadata["updated_at"].as_str().and_then(json::time).max(prompted).unwrap_or_default()))
}

fn has_later_log(chat: &str, id: &str, ended: Timestamp, logs: &[LogHeader]) -> bool {
    let started = logs.iter().find(|log| log.id == id).and_then(|log| log.created_at.0).unwrap_or(ended);
    let is_of_chat = |log: &LogHeader| log.slot.as_deref() == Some(chat) || log.chat().as_deref() == Some(chat);
    logs.iter().any(|log| log.id != id && is_of_chat(log) && log.created_at.0 > Some(started))
}

/// Names the gateway's sessions that nothing ties to a chat any more.
pub(super) fn note_unknown(sessions: &[MovedSession], gateways: &[Gateway], plan: &mut Plan) -> Result<()> {
    let mut known = BTreeSet::new();
    for gateway in gateways {
        known.extend(gateway.sessions(plan)?);
    }
    let unknown =
        |it: &&MovedSession| !gateways.is_empty() && it.outcome == Outcome::Moved && !known.contains(&it.full_id);
    for files in sessions.iter().filter(unknown).filter_map(|session| SessionFiles::of(&session.copies[0])) {
        let first: Option<Value> = gateway::first_record(&files.journal());
        let prompt = first.as_ref().and_then(|record| record["data"]["content"][0]["data"].as_str());
        if prompt.and_then(crew::request).is_some() {
            plan.note(format!("Session {} is KiroCrew's, but no link or log says of which chat.", files.id));
        }
    }
    Ok(())
}
