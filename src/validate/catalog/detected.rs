//! A source without a catalog, in any format: whatever `install` reads, as it would install it.

use std::path::{self, Path};

use anyhow::Result;
use foldhash::HashSet;

use super::PARALLEL_ENTRIES;
use super::content::ContentCheck;
use super::render::{self, Renderer};
use crate::catalog::Catalog;
use crate::catalog::entry::Entry;
use crate::model::diagnostic::Diagnostic;
use crate::model::names::Nature;
use crate::resource::disk::Disk;
use crate::source::{Locator, SourcePlace, Sources, Want};
use crate::sys::parallel;
use crate::validate::document;
use crate::validate::report::{FileKind, FileReport};

pub struct Detected {
    /// The report on the source as a whole comes first.
    pub files: Vec<FileReport>,
    pub natures: HashSet<Nature>,
}

/// `root` is a folder, or a file that is a source of its own.
pub fn check(root: &Path) -> Result<Detected> {
    let machine = render::empty_machine()?;
    let locator =
        Locator { place: SourcePlace::Path(path::absolute(root)?), subdir: None, pin: None };
    let sources = Sources::new(machine.cache_dir(), true, false);
    let catalog = Catalog::read("source", sources.open(&locator, &Want::Worktree)?)?;
    let mut entries: Vec<_> = catalog.entries.values().collect();
    // The others are samples, or parts that are checked with their plugin.
    let is_usual = |entry: &&Entry| !catalog.on_request.contains(&entry.id);
    if entries.iter().any(is_usual) {
        entries.retain(is_usual);
    }
    let disk = Disk::new(&machine);
    let folder = if root.is_dir() { root } else { root.parent().unwrap_or(root) };
    let (renderer, content) = (Renderer::new(&catalog, &disk), ContentCheck::new(folder, false));
    let check_one = |entry: &&Entry| {
        let (read, mut problems) = renderer.check(entry);
        // `install` goes on past an entry that no assistant can take.
        document::soften(problems.iter_mut().filter(|it| it.code == "installs-nowhere"));
        problems.retain(|it| it.code != "skipped-target");
        let named = |it: Diagnostic| Diagnostic {
            path: entry.id.clone(),
            message: format!("{}: {}", entry.id, it.message),
            // The usual fixes are about a catalog's keys.
            fix: it.fix.filter(|_| it.code == "install-fails"),
            ..it
        };
        (Vec::from_iter(problems.into_iter().map(named)), content.check(entry, read))
    };
    let results: Vec<_> = parallel::map(&entries, PARALLEL_ENTRIES, check_one);
    let (problems, files): (Vec<_>, Vec<_>) = results.into_iter().unzip();
    let unread = |warning| Diagnostic::warning("left-out", "directory", 0..0, warning);
    let diagnostics =
        catalog.snapshot.warnings.iter().map(unread).chain(problems.concat()).collect();
    let (path, mut files) = (root.to_owned(), files.concat());
    files.sort_by(|a, b| a.path.cmp(&b.path));
    files.insert(0, FileReport { path, kind: FileKind::Content, text: String::new(), diagnostics });
    Ok(Detected { files, natures: entries.iter().map(|entry| entry.nature()).collect() })
}
