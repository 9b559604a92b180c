//! Moving, mending and removing threads, one home at a time.

use std::path::Path;

use foldhash::HashMap;
use rayon::prelude::*;

use super::site::Site;
use super::{activity, diagnose, mend, outline, relocate, remove};
use crate::agents::upkeep::{Clues, Diagnosis, OpenSession, Relocation, Scene, Stored, Upkeep, by_place, repairs};
use crate::change::{Plan, Result};

impl Upkeep for super::Codex {
    fn open_now(&self, sessions: &[Stored], scene: &Scene<'_>) -> Vec<OpenSession> {
        activity::find_open_sessions(sessions, scene)
    }

    fn clues(&self, sessions: &[Stored], _: &Scene<'_>) -> Vec<Clues> {
        let homes = by_place(sessions, |stored| stored).into_iter().filter_map(|(place, _)| {
            let site = Site::at(&place).ok()?;
            Some((place, site.rows().ok().flatten().unwrap_or_default(), site))
        });
        let homes: Vec<_> = homes.collect();
        let clues = |stored: &Stored| {
            let (_, rows, site) = homes.iter().find(|(place, ..)| *place == stored.place)?;
            let header = outline::header(&site.listing.path(site.listing.thread_of(&stored.key).first()?)).ok()?;
            let dir = stored.dir.as_deref();
            // The header describes the thread's first directory, and a thread that was migrated has left that project.
            let is_current = header["cwd"].as_str().map(Path::new) == dir;
            let git = |field: &str| header["git"][field].as_str().filter(|_| is_current).map(str::to_owned);
            // Somebody may have corrected the row alone.
            let listed_in = rows.get(&stored.id).map(|row| row.cwd.clone()).filter(|cwd| Some(&**cwd) != dir);
            Some(Clues {
                origin_url: git("repository_url"),
                commit: git("commit_hash"),
                other_folders: listed_in.into_iter().collect(),
                ..Clues::default()
            })
        };
        sessions.par_iter().map(|stored| clues(stored).unwrap_or_default()).collect()
    }

    fn relocate(&self, relocations: &[Relocation<'_>], _: &Scene<'_>, plan: &mut Plan) -> Result<()> {
        let mut sites = HashMap::default();
        for relocation in relocations {
            for (place, sessions) in by_place(relocation.sessions, |(stored, _)| stored) {
                let site = sites.entry(place).or_insert_with_key(Site::at).as_ref().map_err(Clone::clone)?;
                relocate::relocate(site, &sessions, relocation.project, plan.begin())?;
            }
        }
        Ok(())
    }

    fn diagnose(&self, scene: &Scene<'_>) -> Vec<Diagnosis> {
        let homes = by_place(scene.sessions.iter().filter(|stored| stored.is_listed), |stored| stored).into_iter();
        homes
            .filter_map(|(place, sessions)| Some(diagnose::diagnose(&Site::at(&place).ok()?, &sessions)))
            .flatten()
            .collect()
    }

    fn misfiled(&self, scene: &Scene<'_>) -> Vec<Diagnosis> {
        let mut suspects = Vec::new();
        for (place, sessions) in by_place(scene.sessions, |stored| stored) {
            let rows = Site::at(&place).and_then(|site| site.rows()).ok().flatten().unwrap_or_default();
            let differs = |it: &&Stored| rows.get(&it.id).is_some_and(|row| Some(&row.cwd) != it.dir.as_ref());
            suspects.extend(sessions.into_iter().filter(differs).cloned());
        }
        self.diagnose(&Scene { sessions: &suspects, ..*scene })
    }

    fn mend(&self, diagnoses: &[Diagnosis], _: &Scene<'_>, plan: &mut Plan) -> Result<()> {
        by_place(repairs(diagnoses), |(stored, _)| stored)
            .into_iter()
            .try_for_each(|(place, repairs)| mend::mend(&Site::at(&place)?, &repairs, plan))
    }

    fn remove(&self, sessions: &[Stored], scene: &Scene<'_>, plan: &mut Plan) -> Result<()> {
        by_place(sessions, |stored| stored)
            .into_iter()
            .try_for_each(|(place, sessions)| remove::remove(&Site::at(&place)?, &sessions, scene, plan))
    }
}
