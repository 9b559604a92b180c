//! Masks, in the index, the secrets that a session repeats and that only another member of its family identifies.
//!
//! A session's family is known only once all sessions are read, so this is a second pass over the affected families.

use foldhash::HashMap;
use rayon::prelude::*;

use super::World;
use super::catalogue::{Catalogue, Content, Row, Summary};
use super::documents::documents;
use super::families::{Families, Member, contains_secret};
use super::keyword_writer::KeywordWriter;
use super::keywords::{KeywordStorage, Keywords};
use super::reader::SessionReader;
use crate::error::Result;
use crate::privacy::{self, Cleared, KnownSecrets, SecretLocator, Secrets};
use crate::session::Detail;

/// What the first pass found in a session that it indexed.
pub struct IndexedSecrets {
    pub secrets: KnownSecrets,
    /// The session is new, or its secrets differ from those of its previous version.
    pub has_changed: bool,
    /// A new secret may have been indexed in an earlier turn, before any text identified it.
    pub has_masked_old_text: bool,
    pub new_locators: Vec<(String, SecretLocator)>,
}

/// Indexes again the sessions that repeat a relative's secret, and stores the locators of both passes.
///
/// Returns whether any document was replaced, which leaves its terms on disk until the index is scrubbed.
pub fn mask_shared_secrets(
    world: &World,
    catalogue: &mut Catalogue,
    indexed: &HashMap<Row, IndexedSecrets>,
    keyword_storage: &KeywordStorage,
) -> Result<bool> {
    let sessions = find_repeating_sessions(world, catalogue, indexed)?;
    let mut locators: Vec<_> = indexed.values().flat_map(|session| session.new_locators.iter().cloned()).collect();
    locators.extend(sessions.values().flat_map(|session| world.gate.list_new_locators(session)));
    // Reading continues where the data directory is read-only: the relatives identify these secrets while they exist.
    _ = world.store.add_secret_locators(&locators);
    if sessions.is_empty() {
        return Ok(false);
    }
    let keywords = Keywords::open(keyword_storage)?;
    let writer = KeywordWriter::new(&keywords, sessions.len());
    for record in catalogue.shelves.iter_mut().flat_map(|shelf| &mut shelf.records) {
        if let Some(session) = sessions.get(&record.row)
            && let Content::Session(summary) = &mut record.content
        {
            writer.replace(record.row, documents(session, &summary.former_dirs))?;
            *summary = Summary { former_dirs: std::mem::take(&mut summary.former_dirs), ..Summary::of(session) };
        }
    }
    writer.commit()?;
    Ok(true)
}

fn find_repeating_sessions(
    world: &World,
    catalogue: &Catalogue,
    indexed: &HashMap<Row, IndexedSecrets>,
) -> Result<HashMap<Row, Cleared>> {
    let families = Families::load(catalogue, &world.store)?;
    let reader = SessionReader::new(world, catalogue);
    let read_own_secrets = |member: &Member<'_>| match indexed.get(&member.1.row) {
        Some(session) => session.secrets.clone(),
        None if contains_secret(member.1) => reader.read_own_secrets(*member),
        None => KnownSecrets::default(),
    };
    let mut sessions = HashMap::default();
    for family in families.iter() {
        let indexed_members = || family.iter().filter_map(|(_, record)| indexed.get(&record.row));
        if indexed_members().next().is_none() {
            continue;
        }
        let has_new_secrets = indexed_members().any(|session| session.has_changed && !session.secrets.is_empty());
        let own_secrets: Vec<_> = family.par_iter().map(read_own_secrets).collect();
        let mut family_secrets = KnownSecrets::default();
        own_secrets.iter().for_each(|secrets| family_secrets.merge(secrets));
        let mask_member = |(member, own_secrets): (&Member<'_>, &KnownSecrets)| {
            let foreign_secrets = family_secrets.subtract(own_secrets);
            if foreign_secrets.is_empty() || !(has_new_secrets || indexed.contains_key(&member.1.row)) {
                return None;
            }
            // A store that cannot be read was reported by the first pass.
            let mut session = reader.read_unfiltered(*member, Detail::Full, &mut Vec::new()).ok()??;
            if !privacy::repeats_secret(&mut session, &foreign_secrets) {
                return None;
            }
            Some((member.1.row, world.gate.admit_with(session, Secrets::Mask, Detail::Prose, &family_secrets)?))
        };
        sessions.extend(family.par_iter().zip(&own_secrets).filter_map(mask_member).collect::<Vec<_>>());
    }
    Ok(sessions)
}
