//! Finds the files that go into a bundle.

use std::fs::DirEntry;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, ensure};
use rayon::prelude::*;

use crate::bundle::check::BundleFolder;
use crate::bundle::dependency::{is_dependency_folder, is_package_record};
use crate::bundle::entry;
use crate::bundle::exclusions::IGNORE_FILE;
use crate::model::error::Failure;
use crate::model::limits;
use crate::sys::parallel::locked;
use crate::sys::{interrupt, platform};

#[derive(Debug, Clone)]
pub struct FileToPack {
    /// Relative, with `/` between names.
    pub name: String,
    pub size: u64,
    pub executable: bool,
    /// Put there by a package manager, so published already.
    pub in_dependency: bool,
}

/// The files by name, and how many files and folders were excluded. Links are followed.
pub fn select(folder: &BundleFolder, output: &Path) -> anyhow::Result<(Vec<FileToPack>, usize)> {
    let walk = PackWalk {
        folder,
        output: dunce::canonicalize(output).ok(),
        files: Mutex::default(),
        file_count: AtomicUsize::new(0),
        folder_count: AtomicUsize::new(0),
        excluded: AtomicUsize::new(0),
    };
    walk.folder(&OpenFolder { name: "", real: &folder.root, in_dependency: false, parent: None })?;
    let mut files = walk.files.into_inner().unwrap_or_else(PoisonError::into_inner);
    files.sort_unstable_by(|a, b| a.name.cmp(&b.name));
    let limit = limits::ARCHIVE_BYTES;
    let size = files.iter().fold(0u64, |size, file| size.saturating_add(file.size));
    ensure!(size <= limit, "the files add up to more than the limit of {} MiB", limit >> 20);
    Ok((files, walk.excluded.into_inner()))
}

struct PackWalk<'a> {
    folder: &'a BundleFolder,
    output: Option<PathBuf>,
    files: Mutex<Vec<FileToPack>>,
    file_count: AtomicUsize,
    folder_count: AtomicUsize,
    excluded: AtomicUsize,
}

/// A folder being read, by its name in the bundle and its real path.
struct OpenFolder<'a> {
    name: &'a str,
    real: &'a Path,
    in_dependency: bool,
    parent: Option<&'a OpenFolder<'a>>,
}

impl PackWalk<'_> {
    fn folder(&self, visit: &OpenFolder) -> anyhow::Result<()> {
        interrupt::check()?;
        count(&self.folder_count, "folders")?;
        let items = (std::fs::read_dir(visit.real)
            .and_then(Iterator::collect::<io::Result<Vec<_>>>))
        .with_context(|| format!("cannot read {}", visit.real.display()))?;
        let holds_packages =
            visit.parent.is_some() && items.iter().any(|item| is_package_record(&item.file_name()));
        let visit = OpenFolder { in_dependency: visit.in_dependency || holds_packages, ..*visit };
        items.par_iter().try_for_each(|item| self.item(&visit, item))
    }

    fn item(&self, parent: &OpenFolder, item: &DirEntry) -> anyhow::Result<()> {
        let (mut real, kind, own_name) = (item.path(), item.file_type()?, item.file_name());
        let name = match parent.name {
            "" => own_name.to_string_lossy().into_owned(),
            folder => format!("{folder}/{}", own_name.to_string_lossy()),
        };
        let is_folder = if kind.is_symlink() { real.is_dir() } else { kind.is_dir() };
        if self.folder.exclusions.names(&name, is_folder, parent.in_dependency)
            || self.output.as_ref() == Some(&real)
        {
            self.excluded.fetch_add(1, Ordering::Relaxed);
            return Ok(());
        }
        let normal = entry::normal_name(&name).map_err(|why| refusal(&name, why))?;
        if own_name.to_str().is_none() || normal != name {
            return Err(refusal(&name, "has a name that a bundle cannot hold").into());
        }
        let mut in_dependency = parent.in_dependency || is_dependency_folder(&own_name);
        let metadata = if kind.is_symlink() {
            real = self.follow(&name, &real, parent)?;
            // A workspace links the author's own packages into node_modules.
            in_dependency &= real.strip_prefix(&self.folder.root)?.iter().any(is_dependency_folder);
            real.metadata()
        } else {
            item.metadata()
        };
        let metadata = metadata.with_context(|| format!("cannot read {}", real.display()))?;
        if metadata.is_dir() {
            return self.folder(&OpenFolder {
                name: &name,
                real: &real,
                in_dependency,
                parent: Some(parent),
            });
        }
        ensure!(metadata.is_file(), refusal(&name, "is not a regular file"));
        count(&self.file_count, "files")?;
        let executable = platform::is_executable(&metadata);
        let file = FileToPack { name: normal, size: metadata.len(), executable, in_dependency };
        locked(&self.files).push(file);
        Ok(())
    }

    fn follow(&self, name: &str, link: &Path, parent: &OpenFolder) -> Result<PathBuf, Failure> {
        let real = dunce::canonicalize(link).map_err(|_| refusal(name, "is a link to nothing"))?;
        if !real.starts_with(&self.folder.root) {
            let why = format!("is a link out of the folder, to {}", real.display());
            return Err(refusal(name, &why));
        }
        if std::iter::successors(Some(parent), |it| it.parent).any(|above| above.real == real) {
            return Err(refusal(name, "is a link to a folder that it is in"));
        }
        Ok(real)
    }
}

fn count(counter: &AtomicUsize, what: &str) -> anyhow::Result<()> {
    let limit = limits::TREE_FILES;
    let before = counter.fetch_add(1, Ordering::Relaxed);
    ensure!(before < limit, "there are more {what} than the limit of {limit}");
    Ok(())
}

fn refusal(name: &str, why: &str) -> Failure {
    Failure::environment(format!("{name} {why}"))
        .hint(format!("put a plain file or folder in its place, or list it in {IGNORE_FILE}"))
}
