//! Validates a bundle in any of its three forms: a manifest, a folder or a packed file.

use std::path::{Path, PathBuf};

use super::report::{FileKind, FileReport};
use crate::bundle::check::{self, BundleFolder};
use crate::bundle::signature::{Authorities, Signature};
use crate::bundle::{Archive, MANIFEST_FILE};
use crate::formats::paths;
use crate::model::diagnostic::Diagnostic;
use crate::model::error::Failure;
use crate::sys::blob;

/// Like [`check`], but gives nothing for a path that does not look like a bundle.
pub fn check_if_bundle(path: &Path) -> anyhow::Result<Vec<FileReport>> {
    let manifest = manifest_path(path);
    let is_manifest = || {
        manifest.extension().is_some_and(|extension| extension == "json")
            && matches!(blob::read_text(&manifest), Ok(Some(text)) if check::is_bundle_manifest(&text))
    };
    if is_packed(path) || is_manifest() { check(path) } else { Ok(Vec::new()) }
}

/// The manifest's report comes first.
pub fn check(path: &Path) -> anyhow::Result<Vec<FileReport>> {
    if is_packed(path) {
        return check_packed(path);
    }
    let manifest = manifest_path(path);
    let text = blob::read_text(&manifest)?.ok_or_else(|| {
        Failure::environment(format!("{} does not exist", manifest.display()))
            .hint("name a manifest, its folder or a bundle; `rigger bundle init` writes a manifest")
    })?;
    let diagnostics =
        check::manifest(&text, &BundleFolder::open(manifest.parent().unwrap_or(path))?);
    Ok(vec![report(manifest, text, diagnostics)])
}

pub fn report(path: PathBuf, text: String, diagnostics: Vec<Diagnostic>) -> FileReport {
    FileReport { path, kind: FileKind::Bundle, text, diagnostics }
}

fn is_packed(path: &Path) -> bool {
    path.is_file() && (paths::is_bundle(path) || path.extension().is_some_and(|it| it == "zip"))
}

fn manifest_path(path: &Path) -> PathBuf {
    if path.is_dir() { path.join(MANIFEST_FILE) } else { path.to_owned() }
}

pub(super) fn check_packed(path: &Path) -> anyhow::Result<Vec<FileReport>> {
    let archive = Archive::open(path)?;
    let text = archive.manifest_text()?;
    let diagnostics = check::manifest(&text, &archive);
    let mut problems = Vec::new();
    if let Err(error) = archive.check_content() {
        problems.push(Diagnostic::error("bundle-damaged", "file", 0..0, format!("{error:#}")));
    }
    if let Signature::Broken { reason } = archive.signature(&Authorities::default())? {
        problems.push(Diagnostic::error("bundle-signature", "file", 0..0, reason));
    }
    Ok(vec![
        report(path.join(MANIFEST_FILE), text, diagnostics),
        report(path.to_owned(), String::new(), problems),
    ])
}
