//! Groups sessions into families, whose members share their secrets: parents, subagent sessions, forks and copies.

use foldhash::HashMap;

use super::catalogue::{Catalogue, Record, Row, Shelf};
use crate::error::Result;
use crate::store::Store;

/// A stored copy of a session.
pub type Member<'a> = (&'a Shelf, &'a Record);

/// The families that have several members, of which at least one contains a secret.
#[derive(Default)]
pub struct Families<'a> {
    families: Vec<Vec<Member<'a>>>,
    index_by_row: HashMap<Row, usize>,
}

impl<'a> Families<'a> {
    /// Fails if the derivations cannot be read from `store`.
    pub fn load(catalogue: &'a Catalogue, store: &Store) -> Result<Self> {
        let mut result = Self::default();
        if !catalogue.records().any(contains_secret) {
            return Ok(result);
        }
        let lineage = store.lineage()?;
        let mut edges: Vec<(&str, &str)> = lineage.iter().map(|(id, original)| (&**id, &**original)).collect();
        let mut members_by_id = HashMap::<&str, Vec<Member<'a>>>::default();
        for shelf in &catalogue.shelves {
            for record in &shelf.records {
                let Some(summary) = record.summary() else { continue };
                members_by_id.entry(&summary.id).or_default().push((shelf, record));
                let parent_ids = summary.parent.iter().map(|parent| &parent.id).chain(&record.added.original);
                edges.extend(parent_ids.filter(|id| !id.is_empty()).map(|id| (&*summary.id, &**id)));
            }
        }
        let mut neighbors = HashMap::<&str, Vec<&str>>::default();
        for (child, parent) in edges {
            neighbors.entry(child).or_default().push(parent);
            neighbors.entry(parent).or_default().push(child);
        }
        for summary in catalogue.records().filter(|record| contains_secret(record)).filter_map(Record::summary) {
            let mut family = Vec::new();
            let mut pending_ids = vec![summary.id.as_str()];
            while let Some(id) = pending_ids.pop() {
                family.extend(members_by_id.remove(id).unwrap_or_default());
                pending_ids.extend(neighbors.remove(id).unwrap_or_default());
            }
            if family.len() > 1 {
                result.index_by_row.extend(family.iter().map(|(_, record)| (record.row, result.families.len())));
                result.families.push(family);
            }
        }
        Ok(result)
    }

    pub fn iter(&self) -> impl Iterator<Item = &[Member<'a>]> {
        self.families.iter().map(Vec::as_slice)
    }

    /// Returns the family of the session in `row`, itself included, or nothing if it has no such family.
    pub fn get_members(&self, row: Row) -> &[Member<'a>] {
        self.index_by_row.get(&row).map_or(&[], |&index| &self.families[index])
    }
}

pub fn contains_secret(record: &Record) -> bool {
    record.summary().is_some_and(|summary| !summary.secret_lengths.is_empty())
}
