//! Merges the locks of two branches, entry by entry.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use super::{Lock, LockedEntry, Resolution};
use crate::formats::merge::{by_key, by_member, choose};
use crate::store::record::Origin;

impl Lock {
    /// Both sides' changes to the base, and the ids that they changed in different ways, of which
    /// it has one side's. `order` tells which of two versions of a source is the newer.
    pub fn merge(
        sides @ [_, ours, theirs]: [&Self; 3],
        mut order: impl FnMut(&str, &Origin, &Origin) -> Option<Ordering>,
    ) -> (Self, BTreeSet<String>) {
        let mut contested = BTreeSet::new();
        let entries = by_key(sides.map(|it| &it.entries), |(id, _), base, ours, theirs| {
            let order = |one: &Origin, other: &Origin| order(&id.catalog, one, other);
            let merged = ours.zip(theirs).and_then(|sides| entry(base, sides, order));
            contested.extend(merged.is_none().then(|| id.to_string()));
            merged.or(ours.or(theirs).cloned())
        });
        let requests = by_key(sides.map(|it| &it.requests), |pattern, base, ours, theirs| {
            let merged = ours.zip(theirs).and_then(|sides| request(base, sides));
            contested.extend(merged.is_none().then(|| pattern.to_string()));
            merged.or(ours.or(theirs).cloned())
        });
        // Either side's approval will do: the next test shows what differs from it.
        let tools =
            by_key(sides.map(|it| &it.tools), |_, _, ours, theirs| ours.or(theirs).cloned());
        let mut merged = Self { entries, requests, tools, ..theirs.clone() };
        merged.written.extend(ours.written.clone());
        merged.unknown_in_blocks.extend(ours.unknown_in_blocks.clone());
        merged.unknown = choose(sides.map(|it| &it.unknown)).unwrap_or(&ours.unknown).clone();
        merged.move_assistants_together(sides[0]);
        (merged, contested)
    }

    /// An assistant that one side added follows the other side's update, as they may share files.
    fn move_assistants_together(&mut self, base: &Self) {
        for ((id, assistant), former) in &base.entries {
            let Some(now) = self.entries.get(&(id.clone(), *assistant)).cloned() else { continue };
            for key in self.assistants_of(id).into_iter().map(|other| (id.clone(), other)) {
                if let Some(added) = self.entries.get_mut(&key)
                    && !base.entries.contains_key(&key)
                    && added.source == former.source
                    && now.source != former.source
                {
                    (added.source, added.content) = (now.source.clone(), None);
                }
            }
        }
    }
}

/// The version comes from one side, with what follows from it; the answers may come from the other.
fn entry(
    base: Option<&LockedEntry>,
    (ours, theirs): (&LockedEntry, &LockedEntry),
    order: impl FnOnce(&Origin, &Origin) -> Option<Ordering>,
) -> Option<LockedEntry> {
    let sides = [base, Some(ours), Some(theirs)];
    let wish = |it: &LockedEntry| (it.source.location.clone(), it.source.pin.clone());
    let is_ours = if let Some(source) = choose(sides.map(|it| it.map(|it| &it.source))) {
        source == Some(&ours.source)
    } else if wish(ours) != wish(theirs) {
        choose(sides.map(|it| it.map(wish)))? == Some(wish(ours))
    } else {
        order(&ours.source, &theirs.source)?.is_gt()
    };
    let mut is_contested = false;
    let none = Default::default();
    let bindings = by_key(sides.map(|it| it.map_or(&none, |it| &it.bindings)), |_, _, _, _| {
        is_contested = true;
        None
    });
    let none = Default::default();
    let pins = by_key(sides.map(|it| it.map_or(&none, |it| &it.pins)), |_, _, ours, theirs| {
        // Both are within the same request, so either will do where neither is plainly newer.
        ours.into_iter()
            .chain(theirs)
            .max_by_key(|it| (semver::Version::parse(it).ok(), *it))
            .cloned()
    });
    let disabled = choose(sides.map(|it| it.map(|it| it.disabled)))??;
    let version = if is_ours { ours } else { theirs };
    (!is_contested).then(|| LockedEntry { bindings, pins, disabled, ..version.clone() })
}

fn request(
    base: Option<&Resolution>,
    (ours, theirs): (&Resolution, &Resolution),
) -> Option<Resolution> {
    let base = base.cloned().unwrap_or_default();
    let sides = [&base, ours, theirs];
    Some(Resolution {
        assistants: choose(sides.map(|it| &it.assistants))?.clone(),
        except: by_member(sides.map(|it| &it.except)),
        members: by_member(sides.map(|it| &it.members)),
    })
}
