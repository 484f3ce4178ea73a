//! Reading a JSON file into a report.

use std::path::{Component, Path, PathBuf};

use super::report::{FileKind, FileReport};
use crate::formats::json::{self, JsonDialect, Node};
use crate::model::diagnostic::{Diagnostic, Severity};
use crate::sys::blob::{self, Blob};

/// The file at `path`, or a report of why it cannot be read.
pub fn open(path: PathBuf, kind: FileKind) -> FileReport {
    match Blob::open(&path).and_then(|blob| blob.text()) {
        Ok(text) => FileReport { path, kind, text, diagnostics: Vec::new() },
        Err(error) => FileReport::unreadable(path, kind, error),
    }
}

/// The file `relative` below `root`, if there is one. No link is followed out of `root`: what is
/// being checked may come from anyone, and its lines are printed.
pub fn open_below(root: &Path, relative: &str, kind: FileKind) -> Option<FileReport> {
    let path = below(root, relative);
    match path.metadata() {
        Err(error) if blob::is_absent(&error) && !path.is_symlink() => None,
        _ if passes_link(root, relative) && !stays_within(root, &path) => {
            Some(skipped(path, kind, "is a link that leaves the folder"))
        }
        Ok(metadata) if !metadata.is_file() => Some(skipped(path, kind, "is not a regular file")),
        _ => Some(open(path, kind)),
    }
}

pub fn skipped(path: PathBuf, kind: FileKind, reason: &str) -> FileReport {
    let message = format!("this file {reason}, so it was not checked");
    FileReport::whole(path, kind, Diagnostic::warning("skipped-file", "directory", 0..0, message))
}

fn names(relative: &str) -> impl Iterator<Item = Component<'_>> {
    Path::new(relative).components().filter(|name| matches!(name, Component::Normal(_)))
}

/// `root/relative` without `.` parts. It never leaves `root`.
pub fn below(root: &Path, relative: &str) -> PathBuf {
    let mut path: PathBuf = root.components().collect();
    path.extend(names(relative));
    path
}

pub fn passes_link(root: &Path, relative: &str) -> bool {
    let mut path = root.to_owned();
    names(relative).any(|name| {
        path.push(name);
        path.is_symlink()
    })
}

fn stays_within(root: &Path, path: &Path) -> bool {
    matches!((root.canonicalize(), path.canonicalize()), (Ok(root), Ok(path)) if path.starts_with(&root))
}

/// The root value. `out` holds the file's diagnostics so far: any means that it was not read.
pub fn parse<'a>(
    text: &'a str,
    dialect: JsonDialect,
    outcome: &str,
    out: &mut Vec<Diagnostic>,
) -> Option<Node<'a>> {
    if !out.is_empty() {
        return None;
    }
    let (offset, cause) = match json::parse(text, dialect) {
        Ok(Some(root)) => return Some(root),
        Ok(None) => (0, "the file holds no value".to_owned()),
        Err(error) => (error.offset, error.message),
    };
    let message = format!("invalid JSON ({cause}); {outcome}");
    out.push(Diagnostic::error("invalid-json", "json", offset..offset + 1, message));
    None
}

/// Turns errors into warnings, for what `claude plugin validate` lets pass.
pub fn soften<'a>(diagnostics: impl IntoIterator<Item = &'a mut Diagnostic>) {
    diagnostics.into_iter().for_each(|diagnostic| diagnostic.severity = Severity::Warning);
}

/// [`parse`] for the files of a plugin that Claude Code reads as strict JSON, refusing a BOM.
pub fn parse_without_bom<'a>(
    text: &'a str,
    outcome: &str,
    out: &mut Vec<Diagnostic>,
) -> Option<Node<'a>> {
    let root = parse(text, JsonDialect::Strict, outcome, out);
    if text.starts_with('\u{feff}') {
        let message = format!("the file starts with a byte order mark; {outcome}");
        let error = Diagnostic::error("invalid-json", "json", 0..0, message);
        out.push(error.fix("save it as UTF-8 without a BOM"));
    }
    root
}
