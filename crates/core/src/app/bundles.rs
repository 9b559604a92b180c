//! Saving a session as a bundle, and putting one back into its agent.

use std::path::{Path, PathBuf};

use super::Rethread;
use super::packer::Packer;
use crate::agents::native::Native;
use crate::agents::{self, Agent, Probe};
use crate::bundle::{self, Bundle, Packed};
use crate::change::{ChangeError, Plan, Subject};
use crate::error::{Error, Result};
use crate::listing::Listed;
use crate::privacy::{Cleared, Secrets};
use crate::processes::Processes;
use crate::session::{Detail, Step, Turn};
use crate::store::{Derivation, ImportedLabels};
use crate::{paths, platform};

/// What `restore` is about to do.
pub struct Restoration {
    /// Empty where the agent has the session already.
    pub plan: Plan,
    pub full_id: String,
    bundle: Bundle,
    /// The id of the lost session or earlier version that this restores, if it is not `full_id`.
    pub(super) settled_id: Option<String>,
    /// How the session relates to its original, if it is written under a new id.
    pub(super) derivation: Option<Derivation>,
}

impl Rethread {
    /// A session's own files and rows, from its agent or from our copy.
    pub(crate) fn native(&self, id: &str) -> Result<Native> {
        let entry = self.entry(id)?;
        Ok(Packer::new(self, entry.agent).exact(&entry)?.native)
    }

    pub(super) fn bundle(&self, id: &str) -> Result<Bundle> {
        let (entry, store) = (self.entry(id)?, &self.index.world.store);
        let own = |labels: Vec<(String, String)>| {
            labels.into_iter().filter(|(id, _)| *id == entry.summary.id).map(|(_, label)| label)
        };
        let (agent, packer) = (entry.agent, Packer::new(self, entry.agent));
        let sessions: Vec<_> =
            self.with_runs(entry).iter().map(|entry| packer.cleared(entry)).collect::<Result<_>>()?;
        if sessions[0].is_none() {
            return Err(Error::NoTurns(entry.short_id().to_owned()));
        }
        let lacks_a_run = sessions.iter().any(Option::is_none);
        let mut bundle = Bundle::new(agent, sessions.into_iter().flatten().collect(), self.now());
        bundle.partial |= lacks_a_run;
        (bundle.name, bundle.tags) = (own(store.names()?).next(), own(store.tags()?).collect());
        bundle.topics = store.topics(&entry.summary.id)?;
        bundle.secret_locators = store.list_secret_locators()?;
        bundle.secret_locators.retain(|(id, _)| bundle.sessions.iter().any(|packed| packed.native.id == *id));
        Ok(bundle)
    }

    /// Writes to this file, or into this folder or the current one. It replaces only an older bundle of the same session.
    pub fn save(&mut self, id: &str, to: Option<&Path>) -> Result<PathBuf> {
        let bundle = self.bundle(id)?;
        let id = &bundle.sessions[0].native.id;
        let mut path = self.roots().absolute(to.unwrap_or(Path::new(".")));
        if path.is_dir() || to.is_some_and(|to| to.to_string_lossy().ends_with(std::path::is_separator)) {
            path.push(file_name(&bundle.agent, id, 1));
        }
        let is_free = path.metadata().map_or(true, |found| found.is_file() && found.len() == 0);
        if !is_free && !Bundle::load(&path).is_ok_and(|old| old.sessions[0].native.id == *id) {
            return Err(bundle::unusable(&path, "another file is there, and it is not overwritten"));
        }
        let write = || {
            let real = paths::resolved(&path);
            let folder = real.parent().unwrap_or(&real);
            platform::create_private_dir(folder)?;
            let mut draft = tempfile::NamedTempFile::new_in(folder)?;
            bundle.write(&mut draft)?;
            draft.as_file().sync_all()?;
            draft.persist(&real)?;
            platform::sync_folder(folder)
        };
        write().map_err(|error| bundle::unusable(&path, error))?;
        Ok(path)
    }

    /// Writes into the current folder, under a name that no file has.
    pub fn save_anew(&mut self, id: &str) -> Result<PathBuf> {
        let Listed { agent, full_id, .. } = self.find(id)?;
        let mut paths = (1..).map(|number| self.roots().cwd.join(file_name(agent, &full_id, number)));
        let free = paths.find(|path| path.symlink_metadata().is_err());
        self.save(id, free.as_deref())
    }

    /// `what` is a saved file, or the id of a session that is kept or in the trash.
    pub fn plan_restore(&self, what: &str, dir: Option<&Path>, probe: Probe<'_>) -> Result<Restoration> {
        let path = self.roots().absolute(what);
        if path.exists() || what.contains(std::path::is_separator) || what.ends_with(".json") {
            return self.plan_install(self.saved_at(&path, probe)?, &path, dir, probe);
        }
        match self.entry(what) {
            Err(Error::UnknownId(_)) => self.plan_restore_from_trash(what, dir, probe),
            found => {
                let entry = found?;
                if !entry.shelf.is_kept() && self.has_earlier_version(&entry.summary.id)? {
                    return self.plan_restore_from_trash(&entry.summary.id, dir, probe);
                }
                let here = if dir.is_none() { self.found_project(&entry)? } else { None };
                self.plan_restore_only_copy(&entry.summary.id, dir.or(here.as_deref()), probe)
            }
        }
    }

    fn saved_at(&self, path: &Path, probe: Probe<'_>) -> Result<Bundle> {
        let text = bundle::read_text(path)?;
        if let Some(bundle) = Bundle::parse(&text, path)? {
            return Ok(bundle);
        }
        let import = |agent: &'static dyn Agent| {
            Some((
                agent,
                self.in_scene(agent, probe, &Processes::default(), |scene| agent.carrier().import(&text, scene))?,
            ))
        };
        let unknown = || bundle::unusable(path, "it is not a file that rethread, Kiro, kiro-session or opencode saved");
        let (agent, natives) = agents::ALL.into_iter().find_map(import).ok_or_else(unknown)?;
        let natives = natives.map_err(|error| bundle::unusable(path, error))?;
        let sessions: Vec<_> =
            natives.into_iter().map(|native| Packed::of(native, None, None, Path::new(""))).collect();
        if sessions.is_empty() { Err(unknown()) } else { Ok(Bundle::new(agent, sessions, self.now())) }
    }

    pub(super) fn plan_install(
        &self,
        bundle: Bundle,
        source: &Path,
        dir: Option<&Path>,
        probe: Probe<'_>,
    ) -> Result<Restoration> {
        let (agent, world) = (bundle.agent(), &self.index.world);
        let scratch = world.roots.scratch_dir();
        let read = |packed: &Packed| {
            packed.session(agent, Detail::Prose, &scratch).map_err(|error| bundle::unusable(source, error))
        };
        let sessions: Vec<_> = bundle.sessions.iter().map(read).collect::<Result<_>>()?;
        let (full_id, old_dir) = (sessions[0].id.clone(), sessions[0].dir.clone());
        let asked = dir.map(|dir| paths::resolved(&world.roots.absolute(dir)));
        if let Some(missing) = asked.as_ref().filter(|dir| !dir.is_dir()) {
            return Err(ChangeError::conflict(missing, "is not a folder").into());
        }
        // Another system's path would be taken for a relative one, and can break the agent's whole list.
        let usable = |dir: Option<PathBuf>| dir.filter(|dir| dir.is_absolute());
        let dir = asked.clone().or_else(|| usable(old_dir.clone())).unwrap_or_else(|| world.roots.cwd.clone());
        let mut plan = Plan::new(format!("restore {} session {full_id} in {}", agent.title(), dir.display()));
        let mut installed = Vec::new();
        for (packed, mut session) in bundle.sessions.iter().zip(sessions) {
            let below = session.dir.as_ref().zip(old_dir.as_ref()).and_then(|(own, old)| own.strip_prefix(old).ok());
            let own_dir = paths::normalised(
                &below
                    .map(|below| dir.join(below))
                    .or(usable(session.dir).filter(|_| asked.is_none()))
                    .unwrap_or_else(|| dir.clone()),
            );
            session.dir = Some(own_dir.clone());
            let refused = || {
                ChangeError::Refused(format!(
                    "session {full_id}, or the folder {}, is excluded by the privacy settings",
                    dir.display()
                ))
            };
            // The turns are only compared. Masks would differ, because a listed session is read with its relatives.
            let session = world.gate.admit(session, Secrets::Show).ok_or_else(refused)?;
            if !self.already_has(agent, &session, &mut plan)? {
                plan.lines.push(format!(
                    "{} {}, {} turns",
                    if session.is_subagent() { "[subagent]" } else { "session" },
                    session.id,
                    session.transcript.turns.len()
                ));
                plan.subjects.push(Subject::of_new(agent, &session.id));
                installed.push((&packed.native, own_dir));
            } else if session.id == full_id {
                break;
            }
        }
        if !installed.is_empty() {
            let installed: Vec<_> = installed.iter().map(|(native, dir)| (*native, dir.as_path())).collect();
            self.in_scene(agent, probe, &Processes::default(), |scene| {
                agent.carrier().install(&installed, scene, &mut plan)
            })?;
            if !dir.is_dir() {
                plan.note(format!(
                    "{} does not exist here; `restore --dir` or `relink` puts the session in a folder that does",
                    dir.display()
                ));
            }
        }
        for packed in bundle.sessions.iter().filter(|packed| !packed.native.omitted_files.is_empty()) {
            plan.note(format!(
                "The bundle lacks side files that were too large: {}",
                packed.native.omitted_files.join(", ")
            ));
        }
        Ok(Restoration { plan, full_id, bundle, settled_id: None, derivation: None })
    }

    /// Fails if the agent has another conversation under this id, or if our only copy has turns that would be lost.
    fn already_has(&self, agent: &'static dyn Agent, session: &Cleared, plan: &mut Plan) -> Result<bool> {
        let mut here = self.index.snapshot.entries().filter(|entry| entry.agent == agent && entry.shelf.state.present);
        let Some(entry) = here.find(|entry| entry.summary.id == session.id) else { return Ok(false) };
        let there = match self.index.reader().read(&entry, Detail::Prose, Secrets::Show, &mut Vec::new()) {
            Err(_) if entry.shelf.is_kept() => return Ok(false),
            read => read?,
        };
        let [ours, theirs] =
            [session, &there].map(|it| Vec::from_iter(it.transcript.turns.iter().filter(|turn| !turn.is_redacted())));
        if entry.shelf.is_kept() {
            let id = entry.short_id();
            let reason = format!(
                "rethread's copy of session {id} has turns that this file lacks; `restore {id}` puts that copy back, \
                 and `delete {id}` makes way for the file"
            );
            return if starts(&theirs, &ours) { Ok(false) } else { Err(ChangeError::Refused(reason).into()) };
        }
        if ours.len() > theirs.len() || ours.iter().zip(theirs).any(|(ours, theirs)| !is_within(ours, theirs)) {
            let reason =
                format!("{} has a session {} with other turns, and it is not overwritten", agent.title(), session.id);
            return Err(ChangeError::Refused(reason).into());
        }
        plan.note(format!("{} has session {} already, with all of these turns.", agent.title(), entry.short_id()));
        Ok(true)
    }

    /// The bundle's name, tags and topics are taken where there are none here.
    pub fn restore(&mut self, restoration: &Restoration) -> Result<Listed> {
        let Restoration { plan, full_id, bundle, settled_id, derivation } = restoration;
        if let Some(derivation) = derivation {
            self.index.world.store.add_derivation(full_id, derivation)?;
        }
        self.add_secret_locators(&bundle.secret_locators)?;
        if !plan.is_empty() {
            self.apply(plan)?;
        }
        let store = &self.index.world.store;
        store.delete_unsettled_losses(|id| settled_id.as_deref() == Some(id))?;
        let of_session = |label: &String| (full_id.clone(), label.clone());
        if bundle.name.is_some() || !bundle.tags.is_empty() {
            store.import_labels(&ImportedLabels {
                names: bundle.name.iter().map(of_session).collect(),
                tags: bundle.tags.iter().map(of_session).collect(),
            })?;
        }
        let (erased, ids) = (store.erased()?, bundle.sessions.iter().map(|packed| &packed.native.id));
        if erased.contains(full_id) && !plan.is_empty() {
            store.set_erased(ids, false, self.now())?;
        }
        if !bundle.topics.is_empty() {
            store.replace_topics(full_id, &[], &bundle.topics)?;
        }
        self.refresh()?;
        self.find(full_id)
    }
}

/// The agent's turn may have gone on since the bundle was saved, or have its tool calls as text.
fn is_within(saved: &Turn, stored: &Turn) -> bool {
    let reply = stored.reply();
    let is_said = |step: &Step| if let Step::Text(text) = step { reply.contains(text.trim()) } else { true };
    saved.prompt == stored.prompt && saved.steps.iter().all(is_said)
}

/// Whether `whole` has all of these turns, and perhaps more after them.
pub(super) fn starts(start: &[&Turn], whole: &[&Turn]) -> bool {
    let is_same = |(at, (one, other)): (usize, (&&Turn, &&Turn))| {
        // Tool calls may have become text on either side, but only the last turn can have gone on.
        is_within(one, other) || (at + 1 < start.len() && is_within(other, one))
    };
    start.len() <= whole.len() && start.iter().zip(whole).enumerate().all(is_same)
}

fn file_name(agent: &str, id: &str, number: usize) -> String {
    let safe = |letter: char| if letter.is_ascii_alphanumeric() || letter == '_' { letter } else { '-' };
    let id: String = id.chars().take(80).map(safe).collect();
    let number = if number > 1 { format!("-{number}") } else { String::new() };
    format!("{agent}-{id}{number}.rethread.json")
}
