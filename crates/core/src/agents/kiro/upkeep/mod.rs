//! Moving, mending and removing Kiro's sessions, by the recipes in `docs/formats/kiro.md`.

use crate::agents::Agent;
use crate::agents::upkeep::{Diagnosis, OpenSession, Relocation, Scene, Stored, Upkeep};
use crate::change::{Plan, Result};
use crate::session::{Detail, Session};

mod diagnose;
mod erase;
mod mend;
mod open;
mod relocate;
mod relocate_rows;
mod remove;
mod stranded;
mod traces;

impl Upkeep for super::Kiro {
    fn open_now(&self, sessions: &[Stored], scene: &Scene<'_>) -> Vec<OpenSession> {
        let inferred = open::infer_open_sessions(scene);
        let open =
            |stored: &Stored| Some(OpenSession { id: stored.id.clone(), sign: open::sign(stored, &inferred, scene)? });
        let mut open: Vec<_> = sessions.iter().filter_map(open).collect();
        open.sort_by(|one, other| one.id.cmp(&other.id));
        open.dedup_by(|one, other| one.id == other.id);
        open
    }

    fn relocate(&self, relocations: &[Relocation<'_>], scene: &Scene<'_>, plan: &mut Plan) -> Result<()> {
        relocate::plan(relocations, scene, plan)
    }

    fn diagnose(&self, scene: &Scene<'_>) -> Vec<Diagnosis> {
        diagnose::all(scene)
    }

    fn misfiled(&self, scene: &Scene<'_>) -> Vec<Diagnosis> {
        diagnose::misfiled(scene)
    }

    fn mend(&self, diagnoses: &[Diagnosis], scene: &Scene<'_>, plan: &mut Plan) -> Result<()> {
        mend::plan(diagnoses, scene, plan)
    }

    fn remove(&self, sessions: &[Stored], scene: &Scene<'_>, plan: &mut Plan) -> Result<()> {
        if plan.erases() { erase::plan(sessions, scene, plan) } else { remove::plan(sessions, scene, plan) }
    }
}

fn read(stored: &Stored) -> Option<Session> {
    super::Kiro.store(&stored.place)?.read(&stored.key, Detail::Prose, &mut Vec::new()).ok()?
}
