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

impl FileReport {
    /// A problem with the file as a whole.
    pub fn whole(path: PathBuf, kind: FileKind, problem: Diagnostic) -> Self {
        Self { path, kind, text: String::new(), diagnostics: vec![problem] }
    }

    pub fn unreadable(path: PathBuf, kind: FileKind, error: impl Into<anyhow::Error>) -> Self {
        let Failure { message, details, hint, .. } = Failure::describe(&error.into());
        let error = Diagnostic::error(
            "unreadable",
            "file",
            0..0,
            [vec![message], details].concat().join("; "),
        );
        Self::whole(path, kind, Diagnostic { fix: hint, ..error })
    }
}

#[derive(Debug, Clone)]
pub struct ValidationReport {
    /// The file that says what the target is.
    pub manifest: FileReport,
    /// The other files. Those without diagnostics are not shown.
    pub contents: Vec<FileReport>,
}

impl ValidationReport {
    /// The first of `files` is the manifest. A path that could not be checked gets a report too.
    pub fn of(path: &Path, files: anyhow::Result<Vec<FileReport>>) -> Self {
        let unreadable = |error| FileReport::unreadable(path.to_owned(), FileKind::Content, error);
        let mut files = files.unwrap_or_else(|error| vec![unreadable(error)]).into_iter();
        let manifest = files.next().unwrap_or_else(|| {
            unreadable(anyhow::anyhow!("nothing to validate in {}", path.display()))
        });
        Self { manifest, contents: files.collect() }
    }

    pub fn files(&self) -> impl Iterator<Item = &FileReport> {
        [&self.manifest].into_iter().chain(&self.contents)
    }

    pub fn count(&self, severity: Severity) -> usize {
        let diagnostics = self.files().flat_map(|file| &file.diagnostics);
        diagnostics.filter(|diagnostic| diagnostic.severity == severity).count()
    }

    pub fn passes(&self, strict: bool) -> bool {
        self.count(Severity::Error) == 0 && !(strict && self.count(Severity::Warning) > 0)
    }
}
