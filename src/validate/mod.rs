//! Checks what authors publish, from the working tree, with no assistant and no network.

pub mod bundle;
pub mod catalog;
pub mod claude;
pub mod client;
mod document;
mod frontmatter;
mod opencode;
pub mod report;

use std::path::Path;

use report::{FileReport, Report};

pub fn check(path: &Path) -> Report {
    Report::of(path, check_files(path))
}

/// Each check gives the files that it examined, its manifest first, or none if the path is not of
/// its kind.
fn check_files(path: &Path) -> anyhow::Result<Vec<FileReport>> {
    fs_err::metadata(path)?;
    let mut files = catalog::check(path)?;
    files.extend(claude::check(path));
    files.extend(opencode::check(path));
    files.extend(bundle::check_if_bundle(path)?);
    Ok(files)
}
