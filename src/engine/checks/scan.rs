//! Scans what is about to be installed, and blocks on findings.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use indexmap::IndexSet;

use super::scanners;
use crate::catalog::Manifest;
use crate::engine::candidates::Candidate;
use crate::engine::session::Session;
use crate::model::error::Failure;
use crate::model::text;
use crate::resolve::literals;
use crate::security::scan;
use crate::sys::blob::Blob;
use crate::sys::parallel;

const SHOWN: usize = 30;

pub fn check(session: &Session<'_>, candidates: &[&Candidate]) -> Result<()> {
    let excerpts = excerpts(candidates);
    let mut files: BTreeMap<String, &Blob> =
        excerpts.iter().map(|(path, blob)| (path.clone(), blob)).collect();
    for Candidate { found, package, .. } in candidates {
        let name = &found.catalog.name;
        files.extend(package.read.iter().map(|(path, blob)| (format!("{name}/{path}"), blob)));
    }
    let mut findings: IndexSet<_> = built_in(&files)?.into_iter().collect();
    if findings.is_empty() {
        findings.extend(candidates.iter().flat_map(|candidate| literal_credentials(candidate)));
    }
    let verdicts = scanners::scan(&session.machine, &files)?;
    findings.extend(verdicts.iter().flatten().flatten().cloned());
    let hint = match findings.is_empty() {
        true => "fix the scanner or its settings; --force installs without its verdict",
        false => "tell the catalog's author; --force installs it anyway",
    };
    findings.extend(verdicts.into_iter().filter_map(Result::err));
    if findings.is_empty() {
        return Ok(());
    }
    let more = (findings.len() > SHOWN).then(|| format!("and {} more", findings.len() - SHOWN));
    let lines = findings.into_iter().take(SHOWN).chain(more);
    if session.options.force {
        lines.for_each(|line| session.dialog.warn(&format!("installing despite the scan: {line}")));
        return Ok(());
    }
    Err(Failure::environment("Security scan blocked installation.")
        .details(lines)
        .hint(hint)
        .into())
}

/// In a server, a password is known by where it stands, though it has no vendor's shape.
fn literal_credentials(Candidate { found, package, .. }: &Candidate) -> Vec<String> {
    let places = literals::credential_paths(package, None);
    let file = || match &found.catalog.manifest {
        Some(Manifest { path, text }) => format!(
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
        if let Some(Manifest { path, text }) = &found.catalog.manifest {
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

fn built_in(files: &BTreeMap<String, &Blob>) -> Result<Vec<String>> {
    let scan_one = |(path, blob): (&String, &&Blob)| {
        Ok(scan::stream(blob.reader()?)?
            .iter()
            .map(|finding| format!("{path}:{}: {}", finding.line, finding.kind))
            .collect())
    };
    let findings: Result<Vec<Vec<String>>> =
        parallel::map(&Vec::from_iter(files), 64, |file| scan_one(*file));
    Ok(findings?.concat())
}
