//! Applying a plan, and finishing or taking back one that crashed.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::Path;

use jiff::Timestamp;

use super::apply_files::{self, Mode};
use super::holds::Held;
use super::images::Images;
use super::journal::{Journal, Operation, State};
use super::plan::{Plan, Script};
use super::step::{Step, Touched};
use super::{At, ChangeError, Result, apply_rows, unless_missing};
use crate::platform;

/// Syncing waits for the disk, and a file system commits syncs that come together in one go.
const SYNCING_THREADS: usize = 16;
const STEPS_PER_THREAD: usize = 8;

/// Holds our lock: one change at a time.
pub struct Changer {
    journal: Journal,
    now: Timestamp,
    _lock: File,
}

impl Plan {
    /// Finds the conflicts that can be seen beforehand, and changes nothing.
    pub fn check(&self) -> Result<()> {
        Held::take(&self.outline.holds, false)?;
        check(&self.script(), &self.images)
    }
}

fn check(script: &Script, images: &Images) -> Result<()> {
    let mut touched = Touched::default();
    let mut first_steps: Vec<_> = script.stages.iter().flatten().collect();
    first_steps.retain(|step| {
        let is_first = touched.last_stage(step).is_none();
        touched.note(step, 0);
        is_first
    });
    side_by_side(&first_steps, |step| run_step(step, images, Mode::Check)).into_iter().collect()
}

impl Changer {
    /// Waits for any other run's change.
    pub fn lock(journal: Journal, now: Timestamp) -> Result<Self> {
        let path = journal.folder.join("lock");
        let lock = platform::lock_file(&journal.folder, "lock");
        let lock = lock.and_then(|lock| lock.lock().map(|()| lock)).at(&path)?;
        journal.delete_incomplete_files()?;
        Ok(Self { journal, now, _lock: lock })
    }

    /// If a step fails, the earlier ones are taken back. Also returns the places that an erasure could not clear.
    pub fn apply(&self, plan: &Plan) -> Result<(Operation, Vec<String>)> {
        let operations = self.journal.operations()?;
        if let Some(Operation { id, summary, .. }) =
            operations.iter().find(|other| other.is_running() && !other.erases && !plan.erases)
        {
            return Err(ChangeError::Unfinished { id: id.clone(), summary: summary.clone() });
        }
        if let Some(undone) =
            operations.iter().find(|other| Some(&other.id) == plan.undoes.as_ref() && other.is_undone(&operations))
        {
            return Err(ChangeError::Refused(format!("operation {} is already undone", undone.id)));
        }
        let script = plan.script();
        let _held = Held::take(&script.holds, true)?;
        check(&script, &plan.images)?;
        let (operation, images) = self.journal.begin(plan, &script, self.now)?;
        let mut run = Run { journal: &self.journal, operation, script, images, done: Vec::new(), left: Vec::new() };
        match run.forwards() {
            Ok(()) => Ok((run.operation, run.left)),
            Err(cause) if plan.erases || fuse::has_blown() => Err(run.stopped(cause)),
            Err(cause) => match run.backwards(true) {
                Ok(()) => self.journal.discard(&run.operation.id).and(Err(cause)),
                Err(_) => Err(run.stopped(cause)),
            },
        }
    }

    /// Records the erasure that `plan` describes as running, without applying a step, and returns its id. From then on
    /// a crash leaves an unfinished operation. A plan with that `operation_id` completes it.
    pub fn begin_erasure(&self, plan: &Plan) -> Result<String> {
        fuse::burn()?;
        let (operation, _) = self.journal.begin(plan, &Script::default(), self.now)?;
        Ok(operation.id)
    }

    /// Finishes a crashed operation. If later work is in the way it is taken back instead, or else left as it is.
    pub fn finish(&self, id: &str) -> Result<State> {
        let (mut run, _held) = self.resume(id)?;
        match run.forwards() {
            Err(ChangeError::Conflict { .. }) => match run.backwards(false) {
                Err(ChangeError::Conflict { .. }) => run.record(State::Abandoned)?,
                other => other?,
            },
            other => other?,
        }
        Ok(run.operation.state)
    }

    pub fn take_back(&self, id: &str) -> Result<()> {
        let (mut run, _held) = self.resume(id)?;
        run.backwards(false)
    }

    /// For an erasure that a later one has completed, or that is nobody's business.
    pub fn discard(&self, id: &str) -> Result<()> {
        self.journal.discard(id)
    }

    /// Erases the undo data of every operation that satisfies `predicate`.
    ///
    /// Fails before it erases any if one of them is unfinished, because its data is needed to finish it.
    pub fn delete_undo_data(&self, predicate: impl Fn(&Operation) -> bool) -> Result<()> {
        let mut operations = self.journal.operations()?;
        operations.retain(|operation| self.journal.has_undo_data(operation) && predicate(operation));
        if let Some(Operation { id, summary, .. }) = operations.iter().find(|operation| operation.is_running()) {
            return Err(ChangeError::Unfinished { id: id.clone(), summary: summary.clone() });
        }
        for operation in &operations {
            fuse::burn()?;
            self.journal.drop_undo_data(&operation.id)?;
        }
        Ok(())
    }

    fn resume(&self, id: &str) -> Result<(Run<'_>, Held)> {
        let operation =
            self.journal.operations()?.into_iter().find(|operation| operation.id == id && operation.is_running());
        let operation =
            operation.ok_or_else(|| ChangeError::Refused(format!("operation {id} has ended in the meantime")))?;
        let (script, images) = self.journal.script(&operation)?;
        let held = Held::take(&script.holds, true)?;
        Ok((Run { journal: &self.journal, operation, script, images, done: Vec::new(), left: Vec::new() }, held))
    }
}

struct Run<'a> {
    journal: &'a Journal,
    operation: Operation,
    script: Script,
    images: Images,
    /// Which steps of the open stage went through in this process.
    done: Vec<bool>,
    left: Vec<String>,
}

impl Run<'_> {
    fn stage(&self) -> usize {
        if let State::Running { stage } = self.operation.state { stage } else { 0 }
    }

    fn record(&mut self, state: State) -> Result<()> {
        fuse::burn()?;
        let operation = Operation::clone(&self.operation);
        self.operation.state = state;
        self.journal.save(&self.operation).inspect_err(|_| self.operation = operation)?;
        if self.script.is_final && matches!(state, State::Done | State::Reverted) {
            self.journal.drop_undo_data(&self.operation.id)?;
        }
        Ok(())
    }

    fn stopped(&self, cause: ChangeError) -> ChangeError {
        ChangeError::Stopped { id: self.operation.id.clone(), cause: Box::new(cause) }
    }

    fn forwards(&mut self) -> Result<()> {
        if self.stage() == 0 {
            make_folders(&self.script.new_folders)?;
        }
        while let Some(steps) = self.script.stages.get(self.stage()) {
            let outcomes = run_stage(steps, &self.images);
            self.done = outcomes.iter().map(Result::is_ok).collect();
            for (step, outcome) in steps.iter().zip(outcomes) {
                match (step, outcome) {
                    (Step::Scrub { .. }, Err(cause)) if !fuse::has_blown() => {
                        self.left.push(format!("{cause}, so deleted text may be left in its file"))
                    }
                    (_, outcome) => outcome?,
                }
            }
            sync_folders(steps.iter().flat_map(Step::paths))?;
            if self.stage() + 1 == self.script.stages.len() {
                break;
            }
            self.record(State::Running { stage: self.stage() + 1 })?;
            self.done.clear();
        }
        remove_folders(&self.script.emptied_folders);
        self.record(State::Done)
    }

    /// Right after a failure it is known which steps ran. After a crash, a step of the open stage that finds
    /// neither of its states never ran, or has been built on since; either way it is left.
    fn backwards(&mut self, knows_what_ran: bool) -> Result<()> {
        make_folders(&self.script.emptied_folders)?;
        let open = self.stage();
        for stage in (0..self.script.stages.len().min(open + 1)).rev() {
            let ran = |number: usize| stage < open || !knows_what_ran || self.done.get(number) == Some(&true);
            let steps = self.script.stages[stage].iter().enumerate().filter(|(number, _)| ran(*number));
            let inverse: Vec<_> = steps.filter_map(|(_, step)| step.inverse()).collect();
            for outcome in run_stage(&inverse, &self.images) {
                match outcome {
                    Err(ChangeError::Conflict { .. }) if stage == open && !knows_what_ran => {}
                    outcome => outcome?,
                }
            }
            sync_folders(inverse.iter().flat_map(Step::paths))?;
            if stage > 0 {
                let recorded = self.record(State::Running { stage: stage - 1 });
                // A full disk must not keep a failed change from being taken back.
                if !knows_what_ran {
                    recorded?;
                }
            }
        }
        remove_folders(&self.script.new_folders);
        if knows_what_ran { Ok(()) } else { self.record(State::Reverted) }
    }
}

fn run_stage(steps: &[Step], images: &Images) -> Vec<Result<()>> {
    side_by_side(steps, |step| fuse::burn().and_then(|()| run_step(step, images, Mode::Run)))
}

/// For work that waits for the disk.
fn side_by_side<T: Sync>(items: &[T], work: impl Fn(&T) -> Result<()> + Sync) -> Vec<Result<()>> {
    let run = |items: &[T]| items.iter().map(&work).collect::<Vec<_>>();
    if items.len() <= STEPS_PER_THREAD || fuse::is_lit() {
        return run(items);
    }
    std::thread::scope(|scope| {
        let shares = items.chunks(items.len().div_ceil(SYNCING_THREADS).max(STEPS_PER_THREAD));
        let threads: Vec<_> = shares.map(|share| scope.spawn(move || run(share))).collect();
        threads
            .into_iter()
            .flat_map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    })
}

fn run_step(step: &Step, images: &Images, mode: Mode) -> Result<()> {
    match step {
        Step::File { path, before, after, sharing } => {
            apply_files::file(path, [before.as_ref(), after.as_ref()], *sharing, images, mode)
        }
        Step::Tail { path, at, tail, adds, modified } => {
            apply_files::tail(path, *at, &images.content(tail, path)?, *adds, *modified, mode)
        }
        Step::Move { from, to } => apply_files::rename(from, to, mode),
        Step::Require { path, image } => apply_files::require(path, image),
        Step::Rows { database, changes } => apply_rows::apply(database, changes, mode == Mode::Run),
        Step::Wipe { path } => apply_files::wipe(path, mode),
        Step::Scrub { .. } if mode == Mode::Check => Ok(()),
        Step::Scrub { database } => apply_rows::scrub(database),
    }
}

fn make_folders<'a>(folders: impl IntoIterator<Item = &'a std::path::PathBuf> + Copy) -> Result<()> {
    folders.into_iter().try_for_each(|folder| platform::create_private_dir(folder).at(folder))?;
    sync_folders(folders.into_iter().map(|folder| folder.as_path()))
}

/// Children come after their parents in the set. One that is not empty is in use, and stays.
fn remove_folders(folders: &BTreeSet<std::path::PathBuf>) {
    folders.iter().rev().for_each(|folder| _ = fs::remove_dir(folder));
}

/// Makes the names of these paths last.
fn sync_folders<'a>(paths: impl Iterator<Item = &'a Path>) -> Result<()> {
    let folders = Vec::from_iter(paths.filter_map(Path::parent).collect::<foldhash::HashSet<_>>());
    side_by_side(&folders, |folder| unless_missing(platform::sync_folder(folder)).map(drop).at(folder))
        .into_iter()
        .collect()
}

/// Marks a point at which a test may simulate a crash. It never fails outside tests.
pub(crate) fn check_fault() -> Result<()> {
    fuse::burn()
}

/// Lets tests crash a run before any step or record.
#[cfg(test)]
pub(super) mod fuse {
    use std::cell::Cell;

    use super::{ChangeError, Result};

    thread_local!(pub static LENGTH: Cell<Option<isize>> = const { Cell::new(None) });

    pub fn is_lit() -> bool {
        LENGTH.get().is_some()
    }

    pub fn has_blown() -> bool {
        LENGTH.get().is_some_and(|left| left < 0)
    }

    pub fn burn() -> Result<()> {
        LENGTH.set(LENGTH.get().map(|left| left - 1));
        if has_blown() { Err(ChangeError::Refused("crashed".into())) } else { Ok(()) }
    }
}

#[cfg(not(test))]
mod fuse {
    pub fn is_lit() -> bool {
        false
    }

    pub fn has_blown() -> bool {
        false
    }

    pub fn burn() -> super::Result<()> {
        Ok(())
    }
}
