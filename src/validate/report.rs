//! What a validation found, file by file.

use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::model::diagnostic::{Diagnostic, Severity};
use crate::model::error::Failure;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum FileKind {
    Plugin,
    Marketplace,
    Mcp,
    Hooks,
    Skill,
    Agent,
    Command,
    Opencode,
    Catalog,
    Content,
    Bundle,
}

#[derive(Debug, Clone)]
pub struct FileReport {
    pub path: PathBuf,
    pub kind: FileKind,
    /// What the spans point into. Where it is empty, diagnostics are shown without a snippet.
    pub text: String,
    pub diagnostics: Vec<Diagnostic>,
}

#[derive(Debug, Clone)]
pub struct Report {
    pub target: PathBuf,
    /// The file that says what the target is.
    pub manifest: Option<FileReport>,
    /// The other files. Those without diagnostics are not shown.
    pub contents: Vec<FileReport>,
}

impl Report {
    /// The first of `files` is the manifest, and names the target.
    pub fn of(files: Vec<FileReport>) -> Option<Self> {
        let mut files = files.into_iter();
        let manifest = files.next()?;
        let target = manifest.path.clone();
        Some(Self { target, manifest: Some(manifest), contents: files.collect() })
    }

    /// The report on a path that could not be checked at all.
    pub fn unreadable(path: &Path, failure: Failure) -> Self {
        let message = [vec![failure.message], failure.details].concat().join("; ");
        let error = Diagnostic::error("unreadable", "file", 0..0, message);
        let manifest = FileReport {
            path: path.to_owned(),
            kind: FileKind::Content,
            text: String::new(),
            diagnostics: vec![Diagnostic { fix: failure.hint, ..error }],
        };
        Self { target: path.to_owned(), manifest: Some(manifest), contents: Vec::new() }
    }

    pub fn files(&self) -> impl Iterator<Item = &FileReport> {
        self.manifest.iter().chain(&self.contents)
    }

    pub fn count(&self, severity: Severity) -> usize {
        let diagnostics = self.files().flat_map(|file| &file.diagnostics);
        diagnostics.filter(|diagnostic| diagnostic.severity == severity).count()
    }

    pub fn passes(&self, strict: bool) -> bool {
        self.count(Severity::Error) == 0 && !(strict && self.count(Severity::Warning) > 0)
    }
}
