//! Checks what authors publish, from the working tree, with no assistant and no network.

pub mod bundle;
pub mod catalog;
mod claude;
pub mod client;
mod document;
mod frontmatter;
mod opencode;
pub mod report;

use std::path::Path;

use crate::model::error::Failure;
use report::{FileReport, Report};

/// Gives the files it examined, its manifest first, or none if the path is not of its kind.
type Check = fn(&Path) -> anyhow::Result<Vec<FileReport>>;

/// A path gets every check that recognises it. The first to do so supplies the manifest.
const CHECKS: &[Check] = &[catalog::check, claude::check, opencode::check, bundle::check_if_bundle];

pub fn check(path: &Path) -> anyhow::Result<Report> {
    fs_err::metadata(path)?;
    let mut files = Vec::new();
    for check in CHECKS {
        files.extend(check(path)?);
    }
    Report::of(files).ok_or_else(|| {
        let hint = "name a catalog, a Claude Code plugin or marketplace, a bundle, \
                    an .mcp.json or an opencode.json";
        Failure::environment(format!("nothing to validate in {}", path.display())).hint(hint).into()
    })
}
