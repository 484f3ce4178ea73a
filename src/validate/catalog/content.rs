//! What an entry's files hold: the scan that `install` runs, and frontmatter.

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use foldhash::HashSet;

use super::path_at;
use crate::catalog::entry::Entry;
use crate::formats::shape::NodeAt;
use crate::model::diagnostic::Diagnostic;
use crate::model::names::Nature;
use crate::security::scan::{self, FindingKind, TextFinding};
use crate::sys::blob::{Blob, Files};
use crate::sys::parallel::locked;
use crate::validate::report::{FileKind, FileReport};
use crate::validate::samples::Samples;
use crate::validate::{document, frontmatter};

pub struct ContentCheck<'a> {
    pub root: &'a Path,
    /// A catalog gives an entry its name, and its plugins have a check of their own.
    is_catalog: bool,
    /// Hooks share files.
    seen: Mutex<HashSet<String>>,
}

impl<'a> ContentCheck<'a> {
    pub fn new(root: &'a Path, is_catalog: bool) -> Self {
        Self { root, is_catalog, seen: Mutex::default() }
    }

    /// Reports on those of `files` that have something wrong.
    pub fn check(&self, entry: &Entry, files: Files) -> Vec<FileReport> {
        let main = main_file(entry, &files);
        let mut seen = locked(&self.seen);
        let unseen: Vec<_> =
            files.iter().filter(|(path, _)| seen.insert((*path).clone())).collect();
        drop(seen);
        let samples = Samples::among(&files);
        let check = |(path, blob): (&String, &Blob)| {
            let kind = main.as_ref().filter(|(main, _)| main == path).map(|(_, kind)| *kind);
            let is_skill = !self.is_catalog && Path::new(path).ends_with("SKILL.md");
            let kind = kind.or(is_skill.then_some(FileKind::Skill));
            let name = self.is_catalog.then(|| entry.name());
            let mut report = check_file(name, document::below(self.root, path), kind, blob)?;
            let is_published = !self.is_catalog || entry.nature() == Nature::Plugin;
            if is_published && samples.contains(path) {
                report.diagnostics.retain(|found| found.code != "embedded-credential");
            }
            Some(report)
        };
        unseen.into_iter().filter_map(check).collect()
    }
}

/// The file whose frontmatter describes the entry.
fn main_file(entry: &Entry, files: &Files) -> Option<(String, FileKind)> {
    let (kind, ending) = match entry.nature() {
        Nature::Skill => (FileKind::Skill, "/SKILL.md"),
        Nature::Agent => (FileKind::Agent, ".md"),
        Nature::Command => (FileKind::Command, ".md"),
        _ => return None,
    };
    let path = files.keys().filter(|path| path.ends_with(ending)).min_by_key(|path| path.len())?;
    Some((path.clone(), kind))
}

/// `main` is the kind of the file whose frontmatter describes the entry.
fn check_file(
    installed_as: Option<&str>,
    path: PathBuf,
    main: Option<FileKind>,
    blob: &Blob,
) -> Option<FileReport> {
    let kind = main.unwrap_or(FileKind::Content);
    let findings = match blob.reader().and_then(scan::stream) {
        Ok(findings) if findings.is_empty() && main.is_none() => return None,
        Ok(findings) => findings,
        Err(error) => return Some(FileReport::unreadable(path, kind, error)),
    };
    let text = blob.text().unwrap_or_default();
    let mut out: Vec<_> = findings.into_iter().map(|found| blocked(found, "content")).collect();
    if main.is_some() && (!text.is_empty() || blob.size() == 0) {
        let mut found = frontmatter::check(&text, kind, installed_as);
        // A command is complete without a description.
        found.retain(|found| kind != FileKind::Command || found.code != "missing-description");
        document::soften(&mut found);
        out.append(&mut found);
    }
    (!out.is_empty()).then_some(FileReport { path, kind, text, diagnostics: out })
}

pub fn scan_manifest(file: &NodeAt, text: &str, out: &mut Vec<Diagnostic>) {
    for found in scan::content(text.as_bytes()) {
        let path = path_at(file, found.span.start);
        out.push(blocked(found, if path.is_empty() { "root" } else { &path }));
    }
}

fn blocked(TextFinding { line, span, kind }: TextFinding, path: &str) -> Diagnostic {
    let message = format!("line {line} holds {kind}, so `rigger install` refuses it");
    match kind {
        FindingKind::Credential(_) => Diagnostic::error("embedded-credential", path, span, message)
            .fix("remove it, and revoke it if it was ever committed"),
        FindingKind::HiddenText(_) => Diagnostic::error("hidden-text", path, span, message)
            .fix("remove it: a model reads this text, and a reviewer does not see it"),
    }
}
