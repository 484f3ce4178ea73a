//! Keeps what a local site puts in its project out of git.

use anyhow::Result;

use super::output::Output;
use crate::model::error::skip;
use crate::model::names::Site;
use crate::resource::Content;

/// Adds the exclusion of each resource from `first` on; a `Skip` if git would see one anyway.
pub fn keep_out_of_git(out: &mut Output<'_>, first: usize) -> Result<()> {
    let Site::Local(root) = out.site else { return Ok(()) };
    let checkout = out.disk.checkout(root);
    for index in first..out.mapped.resources.len() {
        let resource = &out.mapped.resources[index];
        let Some(path) = out.disk.in_project(&resource.address, root) else { continue };
        let name = out.machine.show(&path, out.site);
        if checkout.tracks(&path)? {
            return skip(format!(
                "git tracks {name}, and {} has no personal place for this",
                out.title()
            ));
        }
        let is_folder = matches!(resource.content, Content::Tree(_));
        if let Some(file) = checkout.reincluded_by(&path, is_folder) {
            let file = out.machine.show(&file, out.site);
            return skip(format!("a \"!\" line in {file} would let git see {name}"));
        }
        let exclusion = checkout.exclusion(&path);
        if out.mapped.resources.iter().all(|other| other.address != exclusion.address) {
            out.add(exclusion);
        }
    }
    Ok(())
}
