//! The manifest and the lock, after a merge.

use std::collections::BTreeSet;

use anyhow::Result;
use foldhash::HashMap;

use super::{ConflictedFile, Resolver};
use crate::engine::manifest::declaration::Basis;
use crate::formats::merge::{self, Sides};
use crate::model::error::Failure;
use crate::model::text;
use crate::resource::disk::Disk;
use crate::store::lockfile::{self, Lock};
use crate::store::manifest::{self, Manifest};
use crate::store::record::Origin;

impl Resolver<'_> {
    /// Returns the locks from before the merge.
    pub(super) fn manifest_and_lock(&mut self) -> Result<Vec<Lock>> {
        let (machine, site) = (&self.session.machine, &self.session.site);
        let mut manifest = self.read(&manifest::path(machine, site), merge::hunks)?;
        let lock = self.read(&lockfile::path(machine, site), merge::hunks)?;
        manifest.readings.splice(..0, self.with_implied_manifests(&manifest, &lock));
        if let Some(sides) = manifest.readings.first() {
            let empty = Manifest::empty(&manifest.path);
            let parse = |text: &str| Manifest::parse(&manifest.path, text);
            match Manifest::merge(parse_sides(&manifest, sides, &empty, parse)?.each_ref()) {
                Ok(text) => self.settle(&manifest, text, false),
                Err(contested) => self.leave_contested(&manifest, contested),
            }
        }

        let parse = |text: &str| Lock::parse(&lock.path, text);
        let versions = self.git.as_ref().and_then(|git| git.versions(&lock.path));
        let mut former: Vec<_> = versions.iter().flatten().flat_map(|text| parse(text)).collect();
        if let Some(sides) = lock.readings.first() {
            let sides = parse_sides(&lock, sides, &Lock::default(), parse)?;
            let (merged, contested) = self.merge_locks(sides.each_ref());
            // A sync brings the lock in line with the manifest, where there is one.
            if contested.is_empty() || !manifest.text.is_empty() {
                let text = if merged.is_empty() { String::new() } else { merged.render() };
                self.settle(&lock, text, false);
            } else {
                self.leave_contested(&lock, contested);
            }
            former.extend(
                sides.into_iter().filter(|side| !former.contains(side)).collect::<Vec<_>>(),
            );
        }
        Ok(former)
    }

    /// The manifest's sides, if one has only a lock: that stands for the manifest that it implies.
    fn with_implied_manifests(
        &self,
        manifest: &ConflictedFile,
        lock: &ConflictedFile,
    ) -> Option<Sides> {
        let (git, session) = (self.git.as_ref()?, self.session);
        let (written, locks) = (git.versions(&manifest.path)?, git.versions(&lock.path)?);
        let model = written.iter().find(|text| !text.is_empty())?;
        let usual = Manifest::parse(&manifest.path, model).ok()?.assistants;
        let mut texts = written.clone();
        for (text, locked) in texts.iter_mut().zip(locks).filter(|(text, _)| text.is_empty()) {
            let disk = Disk::new(&session.machine)
                .assuming(&manifest.path, "")
                .assuming(&lock.path, &locked);
            let basis = Basis::read(session, &disk, None, &session.site).ok()?;
            let mut implied = basis.manifest;
            implied.assistants.clone_from(&usual);
            for line in implied.lines.values_mut() {
                line.assistants.take_if(|assistants| *assistants == usual);
            }
            *text = implied.text_after(&basis.file).ok()?.unwrap_or_default();
        }
        let is_needed = texts != written && git.is_untouched(&manifest.path, &manifest.text);
        let [base, ours, theirs] = texts.map(|text| merge::styled_like(&text, &manifest.text));
        is_needed.then_some(Sides { base, ours, theirs })
    }

    fn leave_contested(&mut self, file: &ConflictedFile, keys: BTreeSet<String>) {
        self.leave(file, &format!("both sides changed {}", text::join(keys, ", ")));
    }

    fn merge_locks(
        &mut self,
        sides @ [base, ours, theirs]: [&Lock; 3],
    ) -> (Lock, BTreeSet<String>) {
        let (session, remarks, mut known) =
            (self.session, &mut self.merge.remarks, HashMap::default());
        let mut compare = |name: &str, one: &Origin, other: &Origin| {
            let source = lockfile::resolve(one, &session.root, &session.machine).ok()?;
            let mut revisions = [&one.revision, &other.revision];
            let order =
                session.sources.compare(&source.locator(&session.machine).ok()?, revisions)?;
            revisions.rotate_left(order.is_lt().into());
            let [newer, older] = revisions.map(|it| {
                let commit = it.commit.as_deref().and_then(|id| id.get(..7)).unwrap_or_default();
                if one.revision.version == other.revision.version {
                    commit.into()
                } else {
                    it.to_string()
                }
            });
            remarks.push(format!(
                "both sides moved {name}; this takes the newer, {newer}, over {older}"
            ));
            Some(order)
        };
        let merged = Lock::merge(sides, |name, one, other| {
            *known.entry((one.clone(), other.clone())).or_insert_with(|| compare(name, one, other))
        });
        let ids = |lock: &Lock| BTreeSet::from_iter(lock.entries.keys().map(|key| key.0.clone()));
        for (name, side) in [("our", ours), ("their", theirs)] {
            for (verb, ids) in
                [("added", &ids(side) - &ids(base)), ("removed", &ids(base) - &ids(side))]
            {
                if !ids.is_empty() {
                    let ids = text::some_of(&Vec::from_iter(ids));
                    remarks.push(format!("taken from {name} side: {verb} {ids}"));
                }
            }
        }
        merged
    }
}

/// The base, ours and theirs. A base that cannot be read counts as `empty`.
fn parse_sides<T: Clone>(
    file: &ConflictedFile,
    Sides { base, ours, theirs }: &Sides,
    empty: &T,
    parse: impl Fn(&str) -> Result<T>,
) -> Result<[T; 3]> {
    let parse = |text: &str| if text.is_empty() { Ok(empty.clone()) } else { parse(text) };
    let side = |text, other: &str| {
        parse(text).map_err(|error| {
            let hint =
                format!("fix that side, or take the other with `git checkout --{other} <file>`");
            let message =
                format!("one side of the conflict in {} cannot be read", file.path.display());
            Failure::request(message).details([format!("{error:#}")]).hint(hint)
        })
    };
    Ok([
        parse(base).unwrap_or_else(|_| empty.clone()),
        side(ours, "theirs")?,
        side(theirs, "ours")?,
    ])
}
