//! Personal entries follow their project's folder when that is renamed.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;

use crate::model::names::Site;
use crate::plan::observe::Observer;
use crate::resource::disk::Disk;
use crate::store::record::Record;
use crate::store::relocation::Move;
use crate::store::state::State;

/// A project without personal records takes over those of a vanished one whose files lie in it.
pub fn follow_move(disk: &Disk<'_>, state: &mut State, root: &Path) -> Result<()> {
    let (site, checkout) = (Site::Local(root.to_owned()), disk.checkout(root));
    if !checkout.lists_anything() || state.at(&site).next().is_some() {
        return Ok(());
    }
    state.open_if(disk.machine, |project| !project.root.exists())?;
    let observer = Observer::new(disk);
    // No clone has a file that git does not track.
    let lies_here = |record: &Record, old: &Path| {
        let mut record = record.clone();
        Move::of_project(old, root).record(&mut record);
        record.claims.iter().any(|claim| {
            let path = disk.in_project(&claim.address, root);
            path.is_some_and(|path| !checkout.tracks(&path).unwrap_or(true))
                && observer.finds(claim, &site)
        })
    };
    let former = state.records.values().find_map(|record| match &record.site {
        Site::Local(old) if !old.exists() && lies_here(record, old) => Some(old.clone()),
        _ => None,
    });
    let Some(old) = former else { return Ok(()) };
    let (moved, old) = (Move::of_project(&old, root), Site::Local(old));
    let records = Vec::from_iter(state.records.extract_if(.., |key, _| key.site == old));
    for (_, mut record) in records {
        moved.record(Arc::make_mut(&mut record));
        // It may be another project after all, so what this person confirmed is not taken along.
        Arc::make_mut(&mut record).launches.clear();
        state.insert(record);
    }
    moved.surroundings(state);
    state.unsaved = true;
    Ok(())
}
