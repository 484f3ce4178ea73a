//! Reading sources, through the library: folders, repositories, URLs and downloads.

mod access;
mod checkouts;
mod damage;
mod downloads;
mod local;
mod partial;
mod remote;
mod trees;

use std::path::{Path, PathBuf};

use rigger::testing::{Failure, Locator, Snapshot, SourceContent, Sources, Tree, Want};

use crate::support::sandbox::{Sandbox, write};

/// A sandbox with a folder to publish.
struct World {
    sandbox: Sandbox,
    /// What a server serves.
    site: PathBuf,
    /// `catalog` in the site.
    catalog: PathBuf,
}

impl World {
    fn new() -> Self {
        let sandbox = Sandbox::new();
        let site = sandbox.root.join("site");
        let catalog = site.join("catalog");
        std::fs::create_dir_all(&catalog).unwrap();
        Self { sandbox, site, catalog }
    }

    fn git(&self, line: &str) -> String {
        self.sandbox.git(&self.catalog, line)
    }

    /// Commits `note.txt` with this text, and returns the commit.
    fn publish(&self, note: &str) -> String {
        write(self.catalog.join("note.txt"), note);
        self.sandbox.commit(&self.catalog)
    }

    /// As `publish`, with the note as an annotated tag.
    fn release(&self, tag: &str) -> String {
        let commit = self.publish(tag);
        self.git(&format!("tag -f -a -m release {tag}"));
        commit
    }

    fn cache(&self) -> PathBuf {
        self.sandbox.home.join("cache")
    }

    fn sources(&self, offline: bool) -> Sources {
        Sources::new(self.cache(), offline, false).with_env(&self.sandbox.env)
    }

    /// Relative paths start in the site.
    fn locator(&self, text: &str) -> Locator {
        Locator::parse(text, &self.site, &self.sandbox.home).unwrap()
    }

    /// Each call is a new run.
    fn open(&self, text: &str, want: Want) -> anyhow::Result<Snapshot> {
        self.sources(false).open(&self.locator(text), &want)
    }

    fn open_offline(&self, text: &str, want: Want) -> anyhow::Result<Snapshot> {
        self.sources(true).open(&self.locator(text), &want)
    }
}

#[track_caller]
fn tree(opened: anyhow::Result<Snapshot>) -> Tree {
    match opened.map_err(|error| Failure::describe(&error)).unwrap().content {
        SourceContent::Tree(tree) => tree,
        SourceContent::File(path) => panic!("{} is a file", path.display()),
    }
}

#[track_caller]
fn note(opened: anyhow::Result<Snapshot>) -> String {
    tree(opened).text("note.txt").unwrap().unwrap()
}

/// Asserts that the message, the details or the hint hold each of `words`.
#[track_caller]
fn fails<T: std::fmt::Debug>(result: anyhow::Result<T>, words: &[&str]) -> Failure {
    let failure = Failure::describe(&result.unwrap_err());
    let hint = failure.hint.as_deref().unwrap_or_default();
    let shown = format!("{}\n{}\n{hint}", failure.message, failure.details.join("\n"));
    for word in words {
        assert!(shown.contains(word), "{word:?} is missing from:\n{shown}");
    }
    failure
}

fn file_url(path: &Path) -> String {
    url::Url::from_file_path(path).unwrap().into()
}
