//! What keys do to a session.

use anyhow::Result;
use rethread_core::Rethread;

use super::state::State;
use super::worker::Errand;
use crate::output::facts;

impl State {
    /// Runs `work` on a worker and `then` with its result, or shows its error. `activity` is shown meanwhile.
    ///
    /// Bind the key with `SESSION`, which holds it until the job before has ended.
    pub fn run_job<T: Send + 'static>(
        &mut self,
        activity: &'static str,
        work: impl FnOnce(&mut Rethread) -> Result<T> + Send + 'static,
        then: impl FnOnce(&mut State, T) + Send + 'static,
    ) {
        self.activity = activity;
        self.errands.ask(
            Errand::Job,
            |app, _| work(app),
            |state, result| match result {
                Ok(value) => then(state, value),
                Err(error) => state.stay_and_fail(&error),
            },
        );
    }

    /// A user who quit while the work ran must still learn that it failed.
    pub(super) fn stay_and_fail(&mut self, error: &anyhow::Error) {
        self.ending = None;
        self.fail(error);
    }

    /// A job after which the list and the page are read again. It returns what to tell the user.
    pub fn change(
        &mut self,
        activity: &'static str,
        work: impl FnOnce(&mut Rethread) -> Result<String> + Send + 'static,
    ) {
        self.run_job(activity, work, State::tell_of_change);
    }

    pub(super) fn tell_of_change(&mut self, done: String) {
        self.tell(done);
        self.read_again();
    }

    pub(super) fn read_again(&mut self) {
        self.list.is_outdated = true;
        self.find_again();
        self.describe();
    }

    pub fn save(&mut self) {
        let Some(id) = self.subject().map(|session| session.full_id.clone()) else { return };
        let work = move |app: &mut Rethread| {
            let path = app.save_anew(&id)?;
            Ok(format!("Saved to {}\n{}", app.roots().abbreviated(&path).display(), facts::EXACT_BUNDLE))
        };
        self.run_job("Saving", work, State::tell);
    }

    pub fn ask_for_name(&mut self) {
        let Some(session) = self.subject().cloned() else { return };
        self.ask_text("Name", session.name.clone(), move |state, name| {
            if name != session.name {
                state.change("Renaming", move |app| {
                    app.rename(&session.full_id, &name)?;
                    Ok("Renamed.".to_owned())
                });
            }
        });
    }

    pub fn ask_for_tags(&mut self) {
        let Some(session) = self.subject().cloned() else { return };
        let listed = session.tags.iter().map(|tag| format!("{tag} ")).collect();
        self.ask_text("Tags, with spaces between", listed, move |state, typed| {
            let wanted = tags_in(&typed, &session.tags);
            let lacking = |all: &[String], from: &[String]| -> Vec<_> {
                all.iter().filter(|tag| !from.contains(tag)).cloned().collect()
            };
            let (add, remove) = (lacking(&wanted, &session.tags), lacking(&session.tags, &wanted));
            if !(add.is_empty() && remove.is_empty()) {
                state.change("Tagging", move |app| {
                    app.tag(&session.full_id, &add, &remove)?;
                    Ok("Tags saved.".to_owned())
                });
            }
        });
    }
}

/// The words, but for a tag with spaces in it that the session has and that was left standing.
fn tags_in(typed: &str, known: &[String]) -> Vec<String> {
    const SEPARATORS: [char; 2] = [' ', ','];
    let mut tags: Vec<_> =
        known.iter().filter(|tag| tag.contains(SEPARATORS) && typed.contains(*tag)).cloned().collect();
    let rest = tags.iter().fold(typed.to_owned(), |rest, tag| rest.replacen(tag, " ", 1));
    let words = rest.split(SEPARATORS).map(|word| word.trim_start_matches('#'));
    tags.extend(words.filter(|word| !word.is_empty()).map(str::to_owned));
    tags
}
