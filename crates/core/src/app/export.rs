//! Writing sessions as files to read.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;

use super::Rethread;
use crate::error::{Error, Result};
use crate::export::{Format, Page};
use crate::listing::Listed;
use crate::privacy::Secrets;
use crate::progress::Progress;
use crate::session::Detail;
use crate::{platform, topics};

#[derive(Debug, Clone)]
pub struct Exported {
    pub path: PathBuf,
    /// How many secrets the session had masked.
    pub masked: usize,
}

impl Rethread {
    /// One outcome for each session: one that cannot be read does not hold up the others.
    pub fn export(
        &mut self,
        sessions: &[Listed],
        format: Format,
        secrets: Secrets,
        folder: &Path,
    ) -> Result<Vec<Result<Exported>>> {
        let unwritable =
            |cause: std::io::Error| Error::Unwritable { path: folder.to_owned(), detail: cause.to_string() };
        self.mending_the_cache(|index, _| index.keywords().map(drop))?;
        let (index, done) = (&self.index, AtomicUsize::new(0));
        let (world, reader, keywords) = (&index.world, index.reader(), index.keywords()?);
        let entries: foldhash::HashMap<_, _> =
            index.snapshot.entries().map(|entry| ((entry.agent.name(), entry.summary.id.as_str()), entry)).collect();
        let export = |listed: &Listed, problems: &mut _| {
            let entry = entries.get(&(listed.agent, listed.full_id.as_str()));
            let entry = entry.ok_or_else(|| Error::UnknownId(listed.id.clone()))?;
            let session = reader.read(entry, Detail::Full, secrets, problems)?;
            // A page does not number its topics, so they need not be stored.
            let topics = topics::outline(&session, &mut world.store.topics(&session.id)?, keywords)?.topics;
            let page =
                Page { listed, agent: entry.agent.title(), session: &session, topics: &topics, roots: &world.roots };
            platform::create_private_dir(folder).map_err(unwritable)?;
            Ok(Exported { path: page.write(format, folder).map_err(unwritable)?, masked: session.masked })
        };
        let each = sessions.par_iter().with_max_len(1).map(|listed| {
            (world.observer)(Progress::Exporting { done: done.fetch_add(1, Ordering::Relaxed), total: sessions.len() });
            let mut problems = Vec::new();
            (export(listed, &mut problems), problems)
        });
        let (outcomes, problems): (Vec<_>, Vec<_>) = each.unzip();
        (world.observer)(Progress::Finished);
        drop(reader);
        self.note(problems.concat());
        Ok(outcomes)
    }
}
