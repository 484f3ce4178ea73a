//! Who holds what, by the real address of each resource.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use foldhash::HashMap;
use indexmap::IndexMap;

use super::edits::Ranks;
use crate::assistants::quirks::{self, Held};
use crate::model::names::{AssistantId, QualifiedId, Site};
use crate::resource::disk::Disk;
use crate::resource::{Address, Document};
use crate::store::record::{Claim, Record};

/// A claim, at the real address of its resource.
pub struct ResolvedClaim<'a> {
    pub address: Address,
    pub claim: &'a Claim,
    /// The index of its entry, in the list that the caller resolved.
    pub owner: usize,
    pub id: &'a QualifiedId,
    /// Its place among its entry's claims.
    pub position: usize,
}

/// Resolves the claims of one entry; one that leads out of `site` is an error.
pub fn resolve<'a>(
    disk: &Disk<'_>,
    site: &Site,
    (owner, id): (usize, &'a QualifiedId),
    claims: impl IntoIterator<Item = &'a Claim>,
) -> Result<Vec<ResolvedClaim<'a>>> {
    let resolve = |(position, claim): (usize, &'a Claim)| {
        let address = disk.resolve(&claim.address, site)?;
        Ok(ResolvedClaim { address, claim, owner, id, position })
    };
    claims.into_iter().enumerate().map(resolve).collect()
}

/// For records that are not acted on: another project's stray link must not stop this run.
pub fn resolve_unconfined<'a>(
    disk: &Disk<'_>,
    records: impl IntoIterator<Item = &'a Arc<Record>>,
) -> Result<Vec<ResolvedClaim<'a>>> {
    let mut all = Vec::new();
    for (owner, record) in records.into_iter().enumerate() {
        all.append(&mut resolve(disk, &Site::User, (owner, &record.id), &record.claims)?);
    }
    Ok(all)
}

/// The rank of every key, member and block, by file.
pub fn ranks<'a>(
    claims: impl IntoIterator<Item = &'a ResolvedClaim<'a>>,
) -> HashMap<&'a Path, Ranks<'a>> {
    let mut ranks: HashMap<&Path, Ranks<'_>> = HashMap::default();
    for ResolvedClaim { address, claim, id, position, .. } in claims {
        if !matches!(address, Address::Path(_)) && !claim.preexisting {
            let rank = (*id, *position);
            let known = ranks.entry(address.file()).or_default().entry(address).or_insert(rank);
            *known = rank.min(*known);
        }
    }
    ranks
}

/// The claims that would not work as written, and why, given what each document will hold. `reader`
/// gives an owner's assistant, and the sites whose settings count, the strongest first.
pub fn overridden<'c, 'a, 's>(
    disk: &Disk<'_>,
    claims: impl IntoIterator<Item = &'c ResolvedClaim<'a>>,
    reader: impl Fn(usize) -> (AssistantId, Vec<&'s Site>),
    value_of: impl Fn(&Document) -> Result<Arc<serde_json::Value>>,
) -> Result<Vec<(&'c ResolvedClaim<'a>, String)>> {
    let mut by_document: IndexMap<&Document, Vec<&ResolvedClaim<'_>>> = IndexMap::new();
    let mut found = Vec::new();
    for claim in claims {
        if claim.address.keys().first().is_some_and(|key| key == "hooks") {
            let (assistant, sites) = reader(claim.owner);
            let why = quirks::why_hooks_are_off(disk, assistant, &sites, &value_of);
            found.extend(why.map(|why| (claim, why)));
        }
        if let Some(document) = claim.address.document()
            && quirks::of(document).can_be_overridden()
        {
            by_document.entry(document).or_default().push(claim);
        }
    }
    for (document, claims) in by_document {
        let held: Vec<_> =
            claims.iter().map(|claim| Held { address: &claim.address, owner: claim.id }).collect();
        let reasons = quirks::of(document).overridden(disk, document, &value_of, &held)?;
        found.extend(reasons.into_iter().filter_map(|(at, why)| Some((*claims.get(at)?, why))));
    }
    Ok(found)
}
