//! Checks what authors publish, from the working tree, with no assistant and no network.

pub mod bundle;
pub mod catalog;
pub mod claude;
pub mod client;
mod document;
mod frontmatter;
mod named;
mod opencode;
pub mod report;
pub mod samples;

use std::path::Path;

use anyhow::Context;

use crate::model::names::Nature;
use crate::source::Locator;
use report::{FileKind, FileReport, ValidationReport};

pub fn check(path: &Path) -> ValidationReport {
    ValidationReport::of(path, check_files(path))
}

/// Each check gives the files that it examined, its manifest first, or none if the path is not of
/// its kind.
fn check_files(path: &Path) -> anyhow::Result<Vec<FileReport>> {
    fs_err::metadata(path)?;
    let path = subject(path);
    let mut files = catalog::check(path)?;
    files.extend(claude::check(path));
    files.extend(opencode::check(path));
    files.extend(bundle::check_if_bundle(path)?);
    let is_config = |file: &FileReport| matches!(file.kind, FileKind::Mcp | FileKind::Opencode);
    if !(files.iter().all(is_config) && (path.is_dir() || files.is_empty())) {
        return Ok(files);
    }
    let detected = match catalog::detected::check(path) {
        Ok(detected)
            if files.is_empty() || detected.natures.iter().any(|it| *it != Nature::Mcp) =>
        {
            detected
        }
        Err(error) if files.is_empty() => {
            return Err(error)
                .with_context(|| format!("nothing to validate in {}", path.display()));
        }
        _ => return Ok(files),
    };
    // A plugin's servers follow its own format, and not the rules for a project.
    files
        .retain(|file| !(detected.natures.contains(&Nature::Plugin) && file.kind == FileKind::Mcp));
    files.extend(detected.files);
    for stricter in claude::check_without_manifest(path) {
        match files.iter_mut().find(|file| file.path == stricter.path) {
            Some(FileReport { diagnostics, .. }) => {
                diagnostics
                    .retain(|old| stricter.diagnostics.iter().all(|new| new.code != old.code));
                diagnostics.extend(stricter.diagnostics);
            }
            None => files.push(stricter),
        }
    }
    Ok(files)
}

/// The folder that a manifest or a `SKILL.md` describes, unless the file has a check of its own.
fn subject(path: &Path) -> &Path {
    let folder = Locator::described_folder(path).filter(|_| path.is_file());
    let has_own_check = path.ends_with(crate::catalog::CATALOG_FILE)
        || path.parent().is_some_and(|parent| parent.ends_with(".claude-plugin"))
        || (path.ends_with("plugin.json") && path.parent() == folder);
    match folder.filter(|_| !has_own_check) {
        Some(folder) if folder.as_os_str().is_empty() => Path::new("."),
        folder => folder.unwrap_or(path),
    }
}
