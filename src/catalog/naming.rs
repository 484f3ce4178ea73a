//! The names that parts are installed under. They follow from the source alone, never from what is
//! selected or installed, so they are the same on every machine.

use std::collections::BTreeMap;

use foldhash::HashSet;

use crate::model::names::{self, Nature};
use crate::sys::digest::Digest;

/// A part as its author named it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct AuthorsName {
    /// Its plugin, or the folder that sets it apart; empty if there is none.
    pub owner: String,
    pub nature: Nature,
    pub name: String,
}

/// Equal for two names that some client, or some file system, takes for one.
pub fn key(nature: Nature, name: &str) -> (Nature, String) {
    (nature, name.to_lowercase().replace('_', "-"))
}

fn by_name(offers: &[AuthorsName]) -> BTreeMap<(Nature, String), Vec<usize>> {
    let mut groups: BTreeMap<_, Vec<usize>> = BTreeMap::new();
    for (index, offer) in offers.iter().enumerate() {
        groups.entry(key(offer.nature, &offer.name)).or_default().push(index);
    }
    groups
}

/// The offers whose names meet. They are found only once the first is asked for.
pub fn namesakes(offers: &[AuthorsName]) -> impl Iterator<Item = usize> {
    [offers].into_iter().flat_map(by_name).map(|it| it.1).filter(|it| it.len() > 1).flatten()
}

/// The final name of each offer. Those that clash get their owner's name in front, and identical
/// ones share a name. `fingerprint` is asked only about the offers whose names meet.
pub fn decide(offers: &[AuthorsName], fingerprint: impl Fn(usize) -> Digest) -> Vec<String> {
    let groups = by_name(offers);
    let mut taken: HashSet<_> = groups.keys().cloned().collect();
    let mut names: Vec<_> = offers.iter().map(|offer| offer.name.clone()).collect();
    for (plain, mut group) in groups.into_iter().filter(|(_, group)| group.len() > 1) {
        group.sort_by_key(|index| &offers[*index]);
        let prints: Vec<_> = group.iter().map(|index| fingerprint(*index)).collect();
        if prints.iter().all(|print| *print == prints[0]) {
            continue;
        }
        taken.remove(&plain);
        for (index, print) in group.iter().zip(&prints) {
            let first = group[prints.iter().position(|other| other == print).unwrap_or_default()];
            names[*index] = match first == *index {
                true => unused(&offers[first], &mut taken),
                false => names[first].clone(),
            };
        }
    }
    names
}

fn unused(
    AuthorsName { owner, nature, name }: &AuthorsName,
    taken: &mut HashSet<(Nature, String)>,
) -> String {
    let begins_with_owner = format!("{name}-").starts_with(&format!("{owner}-"));
    let wanted = if begins_with_owner { name.clone() } else { prefixed(owner, name) };
    let (mut name, mut number) = (wanted.clone(), 1);
    while !taken.insert(key(*nature, &name)) {
        number += 1;
        // Cut, so that the number fits in the longest name.
        name = format!("{wanted:.58}-{number}");
    }
    name
}

pub fn prefixed(owner: &str, name: &str) -> String {
    names::slug(&format!("{owner}-{name}"))
}
