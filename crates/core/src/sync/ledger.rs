//! The store as one run finds it: one listing, and every machine's manifest.

use std::path::Path;

use foldhash::HashSet;
use rayon::prelude::*;

use super::{Fetched, Manifest, Published, Remote};
use crate::error::{Error, Result};
use crate::store::Store;

const MANIFESTS: &str = "machines/";
const SESSIONS: &str = "sessions/";

pub struct Ledger<'a> {
    pub remote: &'a dyn Remote,
    /// This machine's.
    pub id: String,
    pub objects: HashSet<String>,
    /// If it is missing or damaged, only what we remember of its objects.
    pub own: Manifest,
    /// Each after its machine's id.
    pub others: Vec<(String, Manifest)>,
    /// What is wrong with each manifest of another machine that could not be read.
    pub unreadable: Vec<String>,
}

/// Programs that copy folders leave files such as `.DS_Store` and `… (conflicted copy)`.
fn is_ours(name: &str) -> bool {
    let rest = name.strip_prefix(MANIFESTS).or(name.strip_prefix(SESSIONS));
    rest.is_some_and(|rest| rest.bytes().all(|byte| byte.is_ascii_hexdigit() || b"/-".contains(&byte)))
}

impl<'a> Ledger<'a> {
    pub fn read(remote: &'a dyn Remote, store: &Store) -> Result<Self> {
        let id = store.machine_id()?;
        let mut names = remote.list()?;
        names.retain(|name| is_ours(name));
        names.sort();
        let fetch = |name: &String| Ok((name.clone(), remote.get(name)?));
        let manifests: Vec<_> = names.iter().filter(|name| name.starts_with(MANIFESTS)).collect();
        let fetched: Vec<_> = manifests.into_par_iter().map(fetch).collect::<Result<_>>()?;
        let (mut own, mut others, mut unreadable) = (None, Vec::new(), Vec::new());
        for (name, fetched) in fetched {
            let machine = &name[MANIFESTS.len()..];
            match fetched.parsed(&name, Manifest::parse) {
                Ok(None) => {}
                Ok(Some(manifest)) if machine == id => own = Some(manifest),
                Ok(Some(manifest)) => others.push((machine.to_owned(), manifest)),
                // It may hold tombstones, so nothing may be sent without them.
                Err(newer @ Error::NewerData(_)) => return Err(newer),
                Err(_) if machine == id => {}
                Err(error) => unreadable.push(format!("{error}; that machine's next sync writes it again")),
            }
        }
        let own = match own {
            Some(own) => own,
            None => store.sent(&id)?.map_or(Ok(Manifest::default()), |sent| Manifest::parse(&sent, Path::new(&id)))?,
        };
        Ok(Self { remote, id, objects: names.into_iter().collect(), own, others, unreadable })
    }

    pub fn manifests(&self) -> impl Iterator<Item = &Manifest> {
        self.others.iter().map(|(_, manifest)| manifest).chain([&self.own])
    }

    pub fn published(&self) -> impl Iterator<Item = &Published> {
        self.manifests().flat_map(|manifest| &manifest.sessions)
    }

    /// Those of other machines that are there, each with its machine's id and manifest.
    pub fn offered(&self) -> impl Iterator<Item = (&String, &Manifest, &Published)> {
        let all = self.others.iter().flat_map(|(id, its)| its.sessions.iter().map(move |session| (id, its, session)));
        all.filter(|(.., session)| self.objects.contains(&session.object))
    }

    /// The same for the same content, so that a run which was interrupted finds what it has sent.
    pub fn object_name(&self, session: &str, version: &str) -> String {
        let version = self.remote.disguise(&format!("{session} {version}"));
        format!("{SESSIONS}{}/{}-{version}", self.id, self.remote.disguise(session))
    }

    /// Each session's object, with whether it is this machine's, and the disguised id of its session.
    pub fn sessions(&self) -> impl Iterator<Item = (&String, bool, &str)> {
        self.objects.iter().filter_map(|name| {
            let (machine, rest) = name.strip_prefix(SESSIONS)?.split_once('/')?;
            Some((name, machine == self.id, rest.split_once('-')?.0))
        })
    }

    /// Deletes this machine's partial uploads, and any machine's of a session whose disguised id is in `erased`.
    ///
    /// Call it once this run's uploads have ended. Only one `sync` runs on a machine at a time.
    pub fn delete_partial_uploads(&self, erased: &HashSet<String>) -> Result<()> {
        self.remote.delete_partial_uploads(&|name| {
            let Some((machine, object)) = name.strip_prefix(SESSIONS).and_then(|rest| rest.split_once('/')) else {
                return name.strip_prefix(MANIFESTS) == Some(&self.id);
            };
            machine == self.id || object.split_once('-').is_some_and(|(session, _)| erased.contains(session))
        })
    }

    pub fn publish(&mut self, manifest: Manifest, store: &Store) -> Result<()> {
        if manifest != self.own {
            let packed = |manifest: &Manifest| manifest.packed().map_err(|error| Error::Sync(error.to_string()));
            let (sessions, withdrawn) = (manifest.sessions.clone(), manifest.withdrawn.clone());
            store.set_sent(&self.id, &packed(&Manifest { sessions, withdrawn, ..Manifest::default() })?)?;
            self.remote.put(&format!("{MANIFESTS}{}", self.id), &packed(&manifest)?)?;
            self.own = manifest;
        }
        Ok(())
    }
}

impl Fetched {
    /// `None` if it is gone.
    pub(crate) fn parsed<T>(self, name: &str, parse: impl FnOnce(&[u8], &Path) -> Result<T>) -> Result<Option<T>> {
        match self {
            Self::Whole(content) => parse(&content, Path::new(name)).map(Some),
            Self::Gone => Ok(None),
            Self::Damaged(cause) => Err(crate::bundle::unusable(Path::new(name), format!("it is damaged ({cause})"))),
        }
    }
}
