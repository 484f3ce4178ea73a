//! Scans what is about to be installed, and blocks on findings.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use foldhash::HashMap;
use indexmap::IndexSet;

use super::scanners::{self, ScannerFinding};
use crate::catalog::CatalogText;
use crate::engine::candidates::Candidate;
use crate::engine::checks::triage::{self, Triage};
use crate::engine::session::Session;
use crate::model::error::Failure;
use crate::model::names::Nature;
use crate::model::text;
use crate::resolve::literals;
use crate::security::scan::{self, FindingKind};
use crate::sys::blob::Blob;
use crate::sys::{parallel, progress};
use crate::validate::samples::Samples;

const SHOWN: usize = 30;
const PARALLEL_FROM: usize = 64;

pub fn check(session: &Session<'_>, candidates: &[&Candidate], triage: &mut Triage) -> Result<()> {
    let (findings, mut failures) = run_scanners(session, candidates)?;
    let (mut blocked, mut forced, mut excused) = (Vec::new(), IndexSet::new(), IndexSet::new());
    let mut unplaced: BTreeSet<_> = (0..findings.len()).collect();
    let literals: Vec<_> = parallel::map(candidates, PARALLEL_FROM, |it| literal_credentials(it));
    for (candidate, literals) in candidates.iter().zip(literals) {
        let (mut lines, samples) =
            (Vec::new(), LazyCell::new(|| Samples::among(&candidate.package.read)));
        for (index, finding) in findings.iter().enumerate() {
            let Some(path) = path_in(candidate, finding) else { continue };
            unplaced.remove(&index);
            // A catalog's own entries are the team's, where a key in any file is a leak.
            let is_published =
                candidate.spec.nature == Nature::Plugin || !triage::is_curated(&candidate.found);
            if finding.is_secret
                && is_published
                && !candidate.package.copies(path)
                && samples.contains(path)
            {
                excused.insert(&finding.file);
            } else {
                lines.push(describe(finding));
            }
        }
        if lines.is_empty() {
            lines = literals;
        }
        if session.options.forces(&candidate.spec.key.id) {
            forced.extend(lines);
        } else if !lines.is_empty() {
            blocked.push((&candidate.spec.key, lines));
        }
    }
    // What cannot be traced to one entry counts against all.
    failures.extend(unplaced.into_iter().map(|index| describe(&findings[index])));
    if !failures.is_empty() && !candidates.iter().all(|it| session.options.forces(&it.spec.key.id))
    {
        let hint = match findings.is_empty() && blocked.is_empty() {
            true => "fix the scanner or its settings; --force installs without its verdict",
            false => "tell the catalog's author; --force installs it anyway",
        };
        let lines = blocked.into_iter().flat_map(|(_, lines)| lines).chain(failures);
        return Err(refusal(lines).hint(hint).into());
    }
    for line in text::first_lines(forced.into_iter().chain(failures), SHOWN) {
        session.dialog.warn(&format!("installing despite the scan: {line}"));
    }
    if !excused.is_empty() {
        let files = text::some_of(&Vec::from_iter(excused));
        session.dialog.warn(&format!("the scan passes over a key in what will not run: {files}"));
    }
    triage.faults(
        blocked,
        |key, lines| {
            format!(
                "the scan found {}; --force={} installs it anyway",
                text::some_of(lines),
                key.id
            )
        },
        |blocked| {
            let ids: IndexSet<_> = blocked.iter().map(|(key, _)| &key.id).collect();
            let flags = text::join(ids.iter().take(SHOWN).map(|id| format!("--force={id}")), " ");
            refusal(blocked.iter().flat_map(|(_, lines)| lines.clone()))
                .hint(format!("tell the catalog's author; {flags} installs it anyway"))
        },
    )
}

/// The findings of all scanners, and a line for each scanner that failed.
fn run_scanners(
    session: &Session<'_>,
    candidates: &[&Candidate],
) -> Result<(Vec<ScannerFinding>, Vec<String>)> {
    let _progress = (!candidates.is_empty()).then(|| progress::spinner("Scanning"));
    let excerpts = excerpts(candidates);
    let mut read = HashMap::default();
    for Candidate { found, package, .. } in candidates {
        read.extend(package.read.iter().map(|(path, blob)| ((&found.catalog.name, path), blob)));
    }
    let mut files: BTreeMap<String, &Blob> =
        excerpts.iter().map(|(path, blob)| (path.clone(), blob)).collect();
    files.extend(read.into_iter().map(|((name, path), blob)| (format!("{name}/{path}"), blob)));
    let (mut findings, mut failures) = (built_in(&files)?, Vec::new());
    for verdict in scanners::scan(&session.machine, &files)? {
        match verdict {
            Ok(found) => findings.extend(found),
            Err(failure) => failures.push(failure),
        }
    }
    Ok((findings, failures))
}

/// The finding's path in the source, if it is in one of the entry's files or in its declaration.
fn path_in<'f>(
    Candidate { found, package, .. }: &Candidate,
    finding: &'f ScannerFinding,
) -> Option<&'f str> {
    let path = finding.file.strip_prefix(&found.catalog.name)?.strip_prefix('/')?;
    let declares = |manifest: &CatalogText| {
        let span = &found.entry().span;
        let line_of = |offset| text::position(&manifest.text, offset).0;
        manifest.path == path
            && finding.line.is_none_or(|it| (line_of(span.start)..=line_of(span.end)).contains(&it))
    };
    (package.read.contains_key(path) || found.catalog.manifest.as_ref().is_some_and(declares))
        .then_some(path)
}

fn describe(ScannerFinding { file, line, what, .. }: &ScannerFinding) -> String {
    let line = line.map(|line| format!(":{line}")).unwrap_or_default();
    format!("{file}{line}: {what}")
}

fn refusal(lines: impl Iterator<Item = String>) -> Failure {
    Failure::environment("Security scan blocked installation.")
        .details(text::first_lines(lines, SHOWN))
}

/// In a server, a password is known by where it stands, though it has no vendor's shape.
fn literal_credentials(Candidate { found, package, .. }: &Candidate) -> Vec<String> {
    let places = literals::credential_paths(package, None);
    let file = || match &found.catalog.manifest {
        Some(CatalogText { path, text }) => format!(
            "{}/{path}:{}",
            found.catalog.name,
            text::position(text, found.entry().span.start).0
        ),
        None => found.id().to_string(),
    };
    places.iter().map(|place| format!("{}: a literal credential at {place}", file())).collect()
}

/// Each catalog's own file with nothing but the selected entries in it, on their own lines.
fn excerpts(candidates: &[&Candidate]) -> BTreeMap<String, Blob> {
    let mut selected: BTreeMap<String, (&str, BTreeSet<_>)> = BTreeMap::new();
    for Candidate { found, .. } in candidates {
        if let Some(CatalogText { path, text }) = &found.catalog.manifest {
            let (path, span) = (format!("{}/{path}", found.catalog.name), &found.entry().span);
            selected
                .entry(path)
                .or_insert((text, BTreeSet::new()))
                .1
                .insert((span.start, span.end));
        }
    }
    let excerpt = |text: &str, spans: BTreeSet<(usize, usize)>| {
        let (mut kept, mut done) = (String::new(), 0);
        for (start, end) in spans {
            kept.extend(text.get(done..start).unwrap_or_default().matches('\n'));
            kept.push_str(text.get(start.max(done)..end).unwrap_or_default());
            done = end.max(done);
        }
        Blob::from_text(&kept)
    };
    selected.into_iter().map(|(path, (text, spans))| (path, excerpt(text, spans))).collect()
}

fn built_in(files: &BTreeMap<String, &Blob>) -> Result<Vec<ScannerFinding>> {
    let scan_one = |(path, blob): (&String, &&Blob)| {
        let finding = |scan::TextFinding { line, kind, .. }| ScannerFinding {
            file: path.clone(),
            line: Some(line),
            what: kind.to_string(),
            is_secret: matches!(kind, FindingKind::Credential(_)),
        };
        Ok(scan::stream(blob.reader()?)?.into_iter().map(finding).collect())
    };
    let findings: Result<Vec<Vec<_>>> =
        parallel::map(&Vec::from_iter(files), PARALLEL_FROM, |file| scan_one(*file));
    Ok(findings?.into_iter().flatten().collect())
}
