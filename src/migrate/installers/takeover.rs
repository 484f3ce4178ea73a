//! A sync takes over the unedited files of the installer that `import` moved from.

use foldhash::HashSet;

use super::PublishedFiles;
use crate::model::names::Site;
use crate::model::text;
use crate::plan::Request;
use crate::resource::disk::Disk;
use crate::resource::{Address, Content};
use crate::store::record::RecordKey;

/// Makes leftovers of those files where an entry that is new to the lock wants their place.
pub fn take_over(
    disk: &Disk<'_>,
    site: &Site,
    as_locked: &HashSet<RecordKey>,
    request: &mut Request,
) {
    let first = request.put.iter().find(|it| !as_locked.contains(&it.spec.key));
    let Some(first) = first.filter(|_| !site.is_local()) else { return };
    // A file that cannot be read vouches for nothing, and what it installed stays a conflict.
    let files = super::find(disk.machine, site);
    let setups = files.iter().filter_map(|file| super::read(disk, site, file).ok());
    let placed: Vec<_> = setups.flat_map(|it| it.dependencies).flat_map(|it| it.placed).collect();
    if placed.is_empty() {
        return;
    }
    let resources = request.put.iter().flat_map(|it| &it.resources);
    let published =
        PublishedFiles::of(resources.flat_map(|(_, resource)| match &resource.content {
            Content::File(blob) => vec![blob],
            Content::Tree(files) => files.values().collect(),
            _ => Vec::new(),
        }));
    let claims = request
        .put
        .iter()
        .flat_map(|it| it.resources.iter().map(|(claim, _)| (claim, &it.spec.key)));
    let resolved =
        claims.filter_map(|(claim, key)| Some((disk.resolve(&claim.address, site).ok()?, key)));
    let (old, new): (Vec<_>, Vec<_>) = resolved.partition(|(_, key)| as_locked.contains(key));
    let mut others = Vec::new();
    for placed in placed.iter().filter(|it| it.is_unedited(disk, site, &published)) {
        let Ok(address) = disk.resolve(&Address::Path(placed.path.clone()), site) else { continue };
        if new.iter().any(|(wanted, _)| *wanted == address) {
            request.delete.push(address.file().to_owned());
        } else if old.iter().all(|(wanted, _)| *wanted != address) {
            others.push(disk.machine.show(&placed.path, site));
        }
    }
    if !others.is_empty() {
        let text = format!(
            "another installer's files stay where rigger writes none; delete those that an \
             assistant now has twice: {}",
            text::join(others, ", ")
        );
        request.cautions.push((first.spec.key.clone(), text));
    }
}
