//! The bare repository that caches one URL.
//!
//! A commit counts as cached once it has a file under `refs/kept/`, or under `refs/partial/` if it
//! came with its folders and without its files. That file is written last, so a killed fetch leaves
//! nothing that is trusted.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use anyhow::{Context, Result};
use foldhash::HashSet;
use git2::{ErrorCode, ObjectFormat, Oid, Repository, RepositoryInitOptions};

use super::error::GitFault;
use super::fetch::{EVERYTHING, Extent, INCOMING, TEMPORARY};
use super::{Git, GitCall, checksums};
use crate::model::error::Failure;
use crate::security::credentials;
use crate::source::refs::{self, Refs, Tip};
use crate::source::{Gone, RemoteAddress, cache};
use crate::sys::memo::Memo;
use crate::sys::parallel::locked;
use crate::sys::{atomic, platform, progress};

const WHOLE: &str = "refs/kept";
const PARTIAL: &str = "refs/partial";

/// What one run knows of a mirror. Several sources are often folders of one repository.
#[derive(Default)]
pub struct Shared {
    advertised: OnceLock<Result<Refs, Failure>>,
    is_verified: AtomicBool,
    /// A dead remote is waited for once, however many entries and assistants want the commit.
    fetched: Memo<Oid, Result<Extent, Failure>>,
    turn: Mutex<()>,
}

#[derive(Clone)]
pub struct Mirror {
    pub git: Git,
    pub address: RemoteAddress,
    pub dir: PathBuf,
    pub shared: Arc<Shared>,
}

/// The right to write, among processes and among threads.
struct WriteLock<'a> {
    file: File,
    _turn: MutexGuard<'a, ()>,
}

impl Drop for WriteLock<'_> {
    /// Closing is not enough: a program that another thread is just starting has the file open too.
    fn drop(&mut self) {
        self.file.unlock().ok();
    }
}

impl Mirror {
    pub fn advertised(&self) -> Result<&Refs, Failure> {
        let list = || {
            let listing = self.git.call(&GitCall {
                address: &self.address,
                git_dir: &self.dir,
                objects: None,
                verb: &["ls-remote"],
                refspecs: &["HEAD", "refs/heads/*", "refs/tags/*"],
                input: None,
            });
            let listing = listing.map_err(|error| error.explain(&self.address))?;
            Ok(Refs::from_listing(&self.address.host_and_name().1, &listing))
        };
        self.shared.advertised.get_or_init(list).as_ref().map_err(Failure::clone)
    }

    pub fn has(&self, commit: Oid) -> bool {
        (self.is_whole(commit) || self.dir.join(PARTIAL).join(commit.to_string()).exists())
            && self.open().is_some_and(|repository| repository.find_commit(commit).is_ok())
    }

    /// Whether a commit that is cached has all its files.
    pub fn is_whole(&self, commit: Oid) -> bool {
        self.dir.join(WHOLE).join(commit.to_string()).exists()
    }

    /// The note only saves later runs work, so a cache that cannot be written does without.
    pub fn note_whole(&self, commit: Oid) {
        let _ = self.mark(commit, Extent::Whole);
    }

    /// Fetches the commit that the remote advertised for a ref.
    pub fn fetch_tip(&self, tip: &Tip) -> Result<()> {
        let Some(_lock) = self.lock_unless_cached(tip.commit)? else { return Ok(()) };
        // By its id, the commit takes one request less, since the refs are not listed again.
        let extent = self.usual_extent();
        let (scratch, extent) = match self.fetch_one(&tip.commit.to_string(), extent) {
            Err(error) if error.cause == GitFault::Other => {
                (self.fetch_one(&tip.reference, Extent::Whole), Extent::Whole)
            }
            outcome => (outcome, extent),
        };
        let scratch = scratch.map_err(|error| error.explain(&self.address))?;
        let fetched = Repository::open_bare(&scratch)?.refname_to_id(INCOMING)?;
        let place = format!("{} of {}", tip.reference, self.address);
        let repository = Repository::open_bare(&self.dir)?;
        let fetched = repository.find_object(fetched, None).and_then(|tip| tip.peel_to_commit());
        let fetched = fetched.with_context(|| format!("{place} is not a commit"))?.id();
        if fetched != tip.commit {
            return Err(Failure::request(format!("{place} changed while it was fetched"))
                .details([format!("advertised: {}", tip.commit), format!("fetched:    {fetched}")])
                .hint("run the command again; if this repeats, do not trust the server")
                .into());
        }
        self.keep(fetched, extent)
    }

    pub fn fetch_commit(&self, commit: Oid) -> Result<()> {
        let Some(_lock) = self.lock_unless_cached(commit)? else { return Ok(()) };
        let extent =
            self.shared.fetched.get(commit, || self.fetch_id(commit, self.usual_extent()))?;
        self.keep_if_found(commit, extent)
    }

    /// Fetches files of a cached `commit` by their ids, and the small ones of `spare`. Where that
    /// would take another password, it fetches all.
    pub fn fetch_files(&self, commit: Oid, ids: &[Oid], spare: Option<(Oid, usize)>) -> Result<()> {
        let lock = self.lock_for(commit.object_format())?;
        let absent = || -> Result<Vec<Oid>> {
            let repository = Repository::open_bare(&self.dir)?;
            let objects = repository.odb()?;
            Ok(ids.iter().copied().filter(|id| !objects.exists(*id)).collect())
        };
        for spare in spare.map(Some).into_iter().chain([None]) {
            // Another run may have fetched them while this one waited.
            let ids = absent()?;
            if ids.is_empty() || self.git.has_prompted.load(Ordering::Relaxed) {
                break;
            }
            match self.fetch_objects(&ids, spare) {
                Err(error)
                    if error.cause != GitFault::Other && error.cause != GitFault::NotShallow =>
                {
                    return Err(error.explain(&self.address).into());
                }
                _ => checksums::extend(&self.dir)?,
            }
        }
        drop(lock);
        // Some servers leave files out, and then refuse to hand out single ones.
        if absent()?.is_empty() { Ok(()) } else { self.complete(commit) }
    }

    /// Fetches all the files of a cached commit.
    pub fn complete(&self, commit: Oid) -> Result<()> {
        let _lock = self.lock_for(commit.object_format())?;
        if self.is_whole(commit) {
            return Ok(());
        }
        self.keep_if_found(commit, self.fetch_id(commit, Extent::Whole)?)
    }

    /// Beside a whole commit, another costs only what has changed, and one call. Nor is a person
    /// asked for a password once for each batch.
    fn usual_extent(&self) -> Extent {
        let is_lean =
            self.kept(Extent::Whole).is_empty() && !self.git.has_prompted.load(Ordering::Relaxed);
        if is_lean { Extent::Folders } else { Extent::Whole }
    }

    fn keep_if_found(&self, commit: Oid, extent: Extent) -> Result<()> {
        if Repository::open_bare(&self.dir)?.find_commit(commit).is_err() {
            let failure = Failure::environment(format!("{} has no commit {commit}", self.address));
            return Err(Gone::because(failure.hint(
                "the history may have been rewritten; `rigger update` moves on (in a project, \
                 with --scope project), and an entry that is pinned to this commit can be removed",
            )));
        }
        self.keep(commit, extent)
    }

    /// The commit whose id starts with `prefix`. A server cannot be asked that, so it takes the
    /// whole history.
    pub fn find_in_history(&self, prefix: &str, format: ObjectFormat) -> Result<Option<Oid>> {
        let find = |repository: Repository| Ok(repository.find_commit_by_prefix(prefix)?.id());
        let cached: Option<Result<Oid, git2::Error>> = self.open().map(find);
        if let Some(commit) = cached.and_then(Result::ok).filter(|commit| self.has(*commit)) {
            return Ok(Some(commit));
        }
        let _lock = self.lock_for(format)?;
        self.fetch(&[], &EVERYTHING, &[]).map_err(|error| error.explain(&self.address))?;
        match find(Repository::open_bare(&self.dir)?) {
            Ok(commit) => self.keep(commit, Extent::Folders).map(|()| Some(commit)),
            Err(error) if error.code() == ErrorCode::Ambiguous => {
                let message = format!("several commits of {} start with {prefix}", self.address);
                Err(Failure::request(message).hint("give more digits").into())
            }
            Err(_) => Ok(None),
        }
    }

    /// Whether `commit` is `tip`, or in its history.
    pub fn leads_to(&self, commit: Oid, tip: &Tip) -> Result<bool> {
        let is_found = || self.open().is_some_and(|repository| reaches(&repository, tip, commit));
        if is_found() {
            return Ok(true);
        }
        self.fetch_commit(commit)?;
        let refspec = format!("+{}:{INCOMING}", tip.reference);
        let fetch = |extent: Extent| {
            let _lock = self.lock_for(commit.object_format())?;
            let fetched = self.fetch(extent.options(), &[&refspec], &[commit]);
            anyhow::Ok(fetched.map_err(|error| error.explain(&self.address))?)
        };
        // With a filter, git fetches no history for a tip that it has, so only a yes is final.
        if !self.is_whole(commit) && fetch(Extent::Folders).is_ok() && is_found() {
            return Ok(true);
        }
        self.complete(commit)?;
        fetch(Extent::Whole)?;
        Ok(is_found())
    }

    /// `None` if the mirror is absent or damaged.
    fn open(&self) -> Option<Repository> {
        let verified = &self.shared.is_verified;
        if !verified.load(Ordering::Relaxed) && !checksums::verify(&self.dir) {
            return None;
        }
        verified.store(true, Ordering::Relaxed);
        Repository::open_bare(&self.dir).ok()
    }

    /// The commits that are cached to at least this extent.
    pub(super) fn kept(&self, extent: Extent) -> BTreeSet<Oid> {
        let folders = [WHOLE].into_iter().chain((extent == Extent::Folders).then_some(PARTIAL));
        let files = folders.flat_map(|it| std::fs::read_dir(self.dir.join(it))).flatten().flatten();
        files.filter_map(|file| refs::full_id(file.file_name().to_str()?)).collect()
    }

    fn keep(&self, commit: Oid, extent: Extent) -> Result<()> {
        checksums::extend(&self.dir)?;
        self.mark(commit, extent)
    }

    fn mark(&self, commit: Oid, extent: Extent) -> Result<()> {
        let folder = self.dir.join(if extent == Extent::Whole { WHOLE } else { PARTIAL });
        cache::create_dir(&folder)?;
        Ok(fs_err::write(folder.join(commit.to_string()), format!("{commit}\n"))?)
    }

    fn lock_unless_cached(&self, commit: Oid) -> Result<Option<WriteLock<'_>>> {
        if self.has(commit) {
            return Ok(None);
        }
        let lock = self.lock()?;
        // Another run may have fetched it while this one waited.
        if self.has(commit) {
            return Ok(None);
        }
        self.prepare(commit.object_format())?;
        Ok(Some(lock))
    }

    /// Takes the lock, and makes the mirror ready for objects of `format`.
    fn lock_for(&self, format: ObjectFormat) -> Result<WriteLock<'_>> {
        let lock = self.lock()?;
        self.prepare(format).map(|()| lock)
    }

    fn lock(&self) -> Result<WriteLock<'_>> {
        let turn = locked(&self.shared.turn);
        cache::create_dir(self.dir.parent().unwrap_or(&self.dir))?;
        let mut options = fs_err::OpenOptions::new();
        options.read(true).write(true).create(true);
        let file = options.open(self.dir.with_extension("lock"))?.into_file();
        let waiting = format!("another rigger is fetching {}; waiting for it", self.address);
        match platform::lock(&file, || progress::announce(&credentials::mask(&waiting))) {
            Err(error) if error.kind() != ErrorKind::Unsupported => {
                Err(error).with_context(|| format!("cannot lock {}", self.dir.display()))
            }
            _ => Ok(WriteLock { file, _turn: turn }),
        }
    }

    /// Clears what a killed fetch left, or starts again if the mirror is damaged. Needs the lock.
    fn prepare(&self, format: ObjectFormat) -> Result<()> {
        let is_intact = |repository: Repository| {
            let has = |commit| repository.find_commit(commit).is_ok();
            repository.object_format() == format && self.kept(Extent::Folders).into_iter().all(has)
        };
        if self.open().is_some_and(is_intact) {
            // This file would hide the parents of commits whose history is fetched later.
            let _ = std::fs::remove_file(self.dir.join("shallow"));
            let folders = [self.dir.clone(), self.dir.join("objects/pack")];
            for entry in folders.iter().flat_map(std::fs::read_dir).flatten().flatten() {
                let (name, path) = (entry.file_name(), entry.path());
                if name.to_string_lossy().starts_with(TEMPORARY) {
                    // Windows keeps what a surviving git has open; a later fetch takes that.
                    let _ = atomic::remove(&path);
                }
            }
            return Ok(());
        }
        atomic::remove(&self.dir)?;
        let mut options = RepositoryInitOptions::new();
        options.bare(true).external_template(false).object_format(format);
        Repository::init_opts(&self.dir, &options)
            .with_context(|| format!("cannot create the cache {}", self.dir.display()))?;
        Ok(())
    }
}

/// Walks by hand, because libgit2 gives up at the first commit whose parents were not fetched.
fn reaches(repository: &Repository, tip: &Tip, wanted: Oid) -> bool {
    let (mut pending, mut seen) = (vec![tip.commit], HashSet::from_iter([tip.commit]));
    while let Some(id) = pending.pop().filter(|_| !seen.contains(&wanted)) {
        if let Ok(commit) = repository.find_commit(id) {
            pending.extend(commit.parent_ids().filter(|parent| seen.insert(*parent)));
        }
    }
    seen.contains(&wanted)
}
