//! Scans what is about to be installed, and blocks on findings.

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;
use rayon::prelude::*;

use super::candidates::Candidate;
use super::session::Session;
use crate::blob::Blob;
use crate::error::Failure;
use crate::plan::Plan;
use crate::store::record::RecordKey;
use crate::{scan, text};

const SHOWN: usize = 30;

/// Remembers what has passed, since a plan may be made more than once.
#[derive(Default)]
pub struct Screening(HashSet<RecordKey>);

impl Screening {
    pub fn check(
        &mut self,
        session: &Session<'_>,
        plan: &Plan,
        candidates: &[Candidate],
    ) -> Result<()> {
        let fresh: HashSet<_> =
            plan.changed().map(|item| &item.key).filter(|key| !self.0.contains(key)).collect();
        let is_fresh = |candidate: &&Candidate| fresh.contains(&candidate.record.key());
        super::runtimes::check(session, candidates.iter().filter(is_fresh))?;
        let mut files: BTreeMap<String, &Blob> = BTreeMap::new();
        let mut findings = indexmap::IndexSet::new();
        for Candidate { found, package, .. } in
            candidates.iter().filter(|candidate| fresh.contains(&candidate.record.key()))
        {
            let catalog = &found.catalog;
            files.extend(
                package.read.iter().map(|(path, blob)| (format!("{}/{path}", catalog.name), blob)),
            );
            if let Some(manifest) = &catalog.manifest {
                let span = found.entry().span.clone();
                for finding in
                    scan::content(manifest.text.get(span.clone()).unwrap_or_default().as_bytes())
                {
                    let (line, _) = text::position(&manifest.text, span.start + finding.span.start);
                    findings.insert(format!(
                        "{}/{}:{line}: {}",
                        catalog.name, manifest.path, finding.kind
                    ));
                }
            }
        }
        findings.extend(built_in(&files)?);
        self.0.extend(fresh.into_iter().cloned());
        if findings.is_empty() {
            return Ok(());
        }
        let more = (findings.len() > SHOWN).then(|| format!("and {} more", findings.len() - SHOWN));
        let lines = findings.into_iter().take(SHOWN).chain(more);
        if session.options.force {
            lines.for_each(|line| {
                session.dialog.warn(&format!("installing despite the scan: {line}"))
            });
            return Ok(());
        }
        Err(Failure::environment("Security scan blocked installation.")
            .details(lines)
            .hint("tell the catalog's author; --force installs it anyway")
            .into())
    }
}

fn built_in(files: &BTreeMap<String, &Blob>) -> Result<Vec<String>> {
    let scan_one = |(path, blob): (&String, &&Blob)| {
        Ok(scan::blob(blob)?
            .iter()
            .map(|finding| format!("{path}:{}: {}", finding.line, finding.kind))
            .collect())
    };
    let findings: Result<Vec<Vec<String>>> = if files.len() < 64 {
        files.iter().map(scan_one).collect()
    } else {
        files.par_iter().map(scan_one).collect()
    };
    Ok(findings?.concat())
}
