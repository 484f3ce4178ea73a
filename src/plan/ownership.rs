//! Who holds what, by the real address of each resource.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;

use super::edits::Ranks;
use crate::assistants::quirks::{self, Held};
use crate::model::names::Site;
use crate::resource::disk::Disk;
use crate::resource::{Address, Document};
use crate::store::record::{Claim, Record};

/// One record's claim on a resource.
pub struct Holding<'a> {
    pub address: Address,
    pub record: &'a Record,
    pub index: usize,
}

impl<'a> Holding<'a> {
    pub fn claim(&self) -> &'a Claim {
        &self.record.claims[self.index]
    }
}

/// The claims of `record`. One that is to be acted on is `confined` to its project; another
/// project's stray link must not stop this run.
pub fn holdings<'a>(
    disk: &Disk<'_>,
    record: &'a Record,
    confined: bool,
) -> Result<Vec<Holding<'a>>> {
    let site = if confined { &record.site } else { &Site::User };
    let hold = |(index, claim): (usize, &Claim)| {
        Ok(Holding { address: disk.resolve(&claim.address, site)?, record, index })
    };
    record.claims.iter().enumerate().map(hold).collect()
}

pub fn all_holdings<'a>(
    disk: &Disk<'_>,
    records: impl IntoIterator<Item = &'a Arc<Record>>,
) -> Result<Vec<Holding<'a>>> {
    let mut all = Vec::new();
    for record in records {
        all.append(&mut holdings(disk, record, false)?);
    }
    Ok(all)
}

/// The rank of every key, member and block, by file.
pub fn ranks<'a>(
    holdings: impl IntoIterator<Item = &'a Holding<'a>>,
) -> HashMap<&'a Path, Ranks<'a>> {
    let mut ranks: HashMap<&Path, Ranks<'_>> = HashMap::new();
    let is_ranked = |holding: &&Holding<'_>| {
        !matches!(holding.address, Address::Path(_)) && !holding.claim().preexisting
    };
    for holding in holdings.into_iter().filter(is_ranked) {
        let rank = (&holding.record.id, holding.index);
        let known = ranks
            .entry(holding.address.file())
            .or_default()
            .entry(&holding.address)
            .or_insert(rank);
        *known = rank.min(*known);
    }
    ranks
}

/// The holdings that would not work as written, and why, given what each document will hold.
pub fn ineffective<'h, 'a>(
    disk: &Disk<'_>,
    holdings: impl IntoIterator<Item = &'h Holding<'a>>,
    value_of: impl Fn(&Document) -> Result<Arc<serde_json::Value>>,
) -> Result<Vec<(&'h Holding<'a>, String)>> {
    let mut by_document: indexmap::IndexMap<&Document, Vec<&Holding<'_>>> =
        indexmap::IndexMap::new();
    for holding in holdings {
        if let Some(document) = holding
            .address
            .document()
            .filter(|document| quirks::of(document).can_defeat(&holding.address))
        {
            by_document.entry(document).or_default().push(holding);
        }
    }
    let mut found = Vec::new();
    for (document, holdings) in by_document {
        let held: Vec<_> = holdings
            .iter()
            .map(|holding| Held { address: &holding.address, owner: &holding.record.id })
            .collect();
        let reasons = quirks::of(document).ineffective(disk, document, &value_of, &held)?;
        found.extend(
            reasons.into_iter().filter_map(|(index, why)| Some((*holdings.get(index)?, why))),
        );
    }
    Ok(found)
}
