//! Some clients know a skill or agent by its frontmatter's `name`, wherever its file lies. One of
//! that name elsewhere would be shadowed, so its place is the one to ask for: that is a conflict.

use std::path::PathBuf;

use anyhow::Result;

use crate::assistants::output::Output;

/// `usual`, unless that is free and a Markdown file below `folders` has `name`. For a skill, `usual`
/// and the result are its folder.
pub fn place(
    out: &Output<'_>,
    usual: PathBuf,
    name: &str,
    folders: &[PathBuf],
    is_skill: bool,
) -> Result<PathBuf> {
    for folder in folders {
        if !out.exists(folder)? || usual.symlink_metadata().is_ok() {
            continue;
        }
        if let Some(file) = out.disk.named_files(folder, is_skill).get(name) {
            let place = file.parent().filter(|_| is_skill).unwrap_or(file);
            // A skill that is the folder itself holds every other skill too.
            if place != folder {
                return Ok(place.to_owned());
            }
        }
    }
    Ok(usual)
}
