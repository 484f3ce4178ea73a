//! The files that rigger shares with the user, after a merge.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;
use indexmap::IndexMap;

use super::{ConflictedFile, Resolver};
use crate::engine::candidates;
use crate::engine::session::Session;
use crate::engine::team::records_from_lock::readable;
use crate::engine::team::sync;
use crate::formats::{blocks, merge};
use crate::plan::unmerged::Unmerged;
use crate::plan::{self, Desired, Plan, local_edits};
use crate::resource::disk::Disk;
use crate::resource::{Address, Document};
use crate::source::Unfinished;
use crate::store::lockfile::Lock;
use crate::store::record::Claim;

impl Resolver<'_> {
    pub(super) fn shared_files(&mut self, former_locks: &[Lock]) -> Result<()> {
        let session = self.session;
        let (state, site) = (session.settled_state()?, &session.site);
        let lock = plan::lock::read_at(&session.disk(), site)?.unwrap_or_default();
        let wanted = sync::read(session, &state, site, &lock)?;
        let former = former_locks.iter().filter(|_| site.team().is_some()).flat_map(|side| {
            readable(session, &state, side, |key, locked, _| {
                lock.entries.get(&(key.id.clone(), key.assistant)) != Some(locked)
            })
        });
        let former: Vec<_> = former.collect();

        // What an entry writes depends on these files, so one side stands in for each at first.
        let mut files: IndexMap<PathBuf, (ConflictedFile, Option<Document>)> = IndexMap::new();
        let (wanted, former) = loop {
            let mut disk = session.disk();
            for (file, document) in files.values().filter(|(file, _)| !file.readings.is_empty()) {
                let unmerged = Unmerged::new(&session.machine, &file.path, document.as_ref());
                disk = disk.assuming(&file.path, unmerged.stand_in(&file.readings));
            }
            let desire = |entries| candidates::desire(&disk, entries, &mut Vec::new());
            let (rendered, known) = ([&wanted, &former].map(|it| desire(it)), files.len());
            let claims = rendered.iter().flatten().flat_map(|entries| claims(entries));
            let shared = claims.chain(state.at(site).flat_map(|record| &record.claims));
            let shared =
                shared.map(|claim| &claim.address).filter(|it| !matches!(it, Address::Path(_)));
            let shared = shared.map(|it| (it.file().to_owned(), it.document().cloned()));
            for (path, document) in shared.chain(disk.unreadable()) {
                if !files.contains_key(&disk.real(&path)) {
                    let find = if document.is_some() { merge::hunks } else { blocks::conflicts };
                    files.insert(disk.real(&path), (self.read(&path, find)?, document));
                }
            }
            if files.len() == known {
                let [wanted, former] = rendered;
                break (wanted?, former.unwrap_or_default());
            }
        };

        let disk = session.disk();
        for (file, document) in files.values().filter(|(file, _)| !file.readings.is_empty()) {
            let mut unmerged = Unmerged::new(&session.machine, &file.path, document.as_ref());
            let recorded = state.at(site).flat_map(|record| &record.claims);
            let others = claims(&former).chain(recorded).map(|claim| (claim, false));
            for (claim, is_wanted) in claims(&wanted).map(|claim| (claim, true)).chain(others) {
                let address = disk.resolve(&claim.address, site)?;
                if address.file() == file.path && !claim.preexisting {
                    unmerged.know(address, &claim.fingerprint, is_wanted);
                }
            }
            match file.readings.iter().find_map(|sides| unmerged.resolve(sides)) {
                Some(text) => self.settle(file, text, true),
                None => self.leave(file, "both sides changed text that rigger did not write"),
            }
        }
        self.merge.originals = local_edits::originals(&former);
        Ok(())
    }
}

fn claims(entries: &[Desired]) -> impl Iterator<Item = &Claim> {
    entries.iter().flat_map(|desired| &desired.resources).map(|(claim, _)| claim)
}

/// A line for each Markdown file whose own text stays conflicted, though its blocks are in order.
pub fn left_in_own_text(
    session: &Session<'_>,
    disk: &Disk<'_>,
    plan: &Plan,
) -> Result<Vec<String>> {
    let claims = plan.items.iter().flat_map(|item| &item.after).flat_map(|record| &record.claims);
    let blocks = claims.filter(|claim| matches!(claim.address, Address::Block { .. }));
    let mut lines = Vec::new();
    for file in BTreeSet::from_iter(blocks.map(|claim| claim.address.file())) {
        let has_markers = |text: &str| !merge::hunks(text).is_empty();
        // Markers may be an example, unless git agrees.
        if has_markers(&disk.text(file)?.unwrap_or_default())
            && has_markers(&disk.text_outside_blocks(file)?)
            && Unfinished::around(&session.root)
                .is_some_and(|git| git.is_conflicted(&disk.real(file)))
        {
            let file = session.machine.show(file, &session.site);
            lines.push(format!("{file} has a conflict in your own text; resolve that by hand"));
        }
    }
    Ok(lines)
}
