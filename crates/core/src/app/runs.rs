//! A session together with its sub-agent runs.

use foldhash::{HashMap, HashSet};

use super::Rethread;
use crate::agents::Agent;
use crate::index::snapshot::Entry;

/// Sub-agent runs, by the id of the session that started each.
pub(super) struct Runs<T> {
    by_starter: HashMap<String, Vec<T>>,
    id: fn(&T) -> &str,
}

impl<T: Clone> Runs<T> {
    /// Takes each with its starter's id.
    pub fn new(runs: impl Iterator<Item = (String, T)>, id: fn(&T) -> &str) -> Self {
        let mut by_starter = HashMap::<_, Vec<_>>::default();
        runs.for_each(|(starter, run)| by_starter.entry(starter).or_default().push(run));
        Self { by_starter, id }
    }

    /// `first` and all runs below it, each once and after the one that started it.
    pub fn family(&self, first: T) -> Vec<T> {
        let mut seen = HashSet::from_iter([(self.id)(&first).to_owned()]);
        let (mut family, mut next) = (vec![first], 0);
        while let Some(starter) = family.get(next) {
            let runs = self.by_starter.get((self.id)(starter)).into_iter().flatten();
            family.extend(runs.filter(|run| seen.insert((self.id)(run).to_owned())).cloned());
            next += 1;
        }
        family
    }
}

impl Rethread {
    pub(super) fn runs_of(&self, agent: &'static dyn Agent) -> Runs<Entry<'_>> {
        let runs = self.index.snapshot.entries().filter(|run| run.summary.is_subagent() && run.agent == agent);
        Runs::new(runs.filter_map(|run| Some((run.summary.parent.as_ref()?.id.clone(), run))), |run| &run.summary.id)
    }

    pub(crate) fn with_runs<'a>(&'a self, entry: Entry<'a>) -> Vec<Entry<'a>> {
        self.runs_of(entry.agent).family(entry)
    }
}
