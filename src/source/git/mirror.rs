//! The bare repository that caches one URL.
//!
//! A commit counts as cached once it has a file under `refs/kept/`. That file is written last, so a
//! killed fetch leaves nothing that is trusted. git only ever adds objects here: the refs and locks
//! of a fetch are in a scratch repository, so a git that outlives its run is in nobody's way.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use anyhow::{Context, Result};
use git2::{ErrorCode, ObjectFormat, Oid, Repository, RepositoryInitOptions};
use tempfile::TempDir;

use super::error::{Cause, GitError};
use super::{Git, GitCall, checksums};
use crate::model::error::Failure;
use crate::security::credentials;
use crate::source::refs::{self, Refs, Tip};
use crate::source::{Gone, RemoteAddress, cache};
use crate::sys::memo::Memo;
use crate::sys::{atomic, platform, progress};

const KEPT: &str = "refs/kept";
const INCOMING: &str = "refs/incoming";
const EVERYTHING: [&str; 2] = ["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"];
/// Starts the names of scratch repositories, and of git's unfinished packs.
const TEMPORARY: &str = "tmp_";

/// What one run knows of a mirror. Several sources are often folders of one repository.
#[derive(Default)]
pub struct Shared {
    advertised: OnceLock<Result<Refs, Failure>>,
    is_verified: AtomicBool,
    /// A dead remote is waited for once, however many entries and assistants want the commit.
    fetched: Memo<Oid, Result<(), Failure>>,
    turn: Mutex<()>,
}

pub struct Mirror<'a> {
    pub git: &'a Git,
    pub address: &'a RemoteAddress,
    pub dir: PathBuf,
    pub shared: Arc<Shared>,
}

/// The right to write, among processes and among threads.
type WriteLock<'a> = (File, MutexGuard<'a, ()>);

impl Mirror<'_> {
    pub fn advertised(&self) -> Result<&Refs, Failure> {
        let list = || {
            let listing = self.git.call(&GitCall {
                address: self.address,
                git_dir: &self.dir,
                objects: None,
                verb: &["ls-remote"],
                refspecs: &["HEAD", "refs/heads/*", "refs/tags/*"],
            });
            Ok(Refs::from_listing(&listing.map_err(|error| error.explain(self.address))?))
        };
        self.shared.advertised.get_or_init(list).as_ref().map_err(Failure::clone)
    }

    pub fn has(&self, commit: Oid) -> bool {
        self.dir.join(KEPT).join(commit.to_string()).exists()
            && self.open().is_some_and(|repository| repository.find_commit(commit).is_ok())
    }

    /// Fetches a ref, which must still be at the commit that the remote advertised.
    pub fn fetch_tip(&self, tip: &Tip) -> Result<()> {
        let Some(_lock) = self.lock_unless_cached(tip.commit)? else { return Ok(()) };
        let scratch =
            self.fetch_one(&tip.reference).map_err(|error| error.explain(self.address))?;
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
        self.keep(fetched)
    }

    pub fn fetch_commit(&self, commit: Oid) -> Result<()> {
        let Some(_lock) = self.lock_unless_cached(commit)? else { return Ok(()) };
        self.shared.fetched.get(commit, || {
            let fetched = match self.fetch_one(&commit.to_string()) {
                // Some servers hand out only what has a name.
                Err(error) if error.cause == Cause::Other => self.fetch(&[], &EVERYTHING, &[]),
                outcome => outcome,
            };
            fetched.map(drop).map_err(|error| error.explain(self.address))
        })?;
        if Repository::open_bare(&self.dir)?.find_commit(commit).is_err() {
            let failure = Failure::environment(format!("{} has no commit {commit}", self.address));
            return Err(Gone::because(failure.hint(
                "the history may have been rewritten; `rigger update` moves on (in a project, \
                 with --scope project), and an entry that is pinned to this commit can be removed",
            )));
        }
        self.keep(commit)
    }

    /// The commit whose id starts with `prefix`. A server cannot be asked that, so it takes the
    /// whole history.
    pub fn find_in_history(&self, prefix: &str, format: ObjectFormat) -> Result<Option<Oid>> {
        let find = |repository: Repository| Ok(repository.find_commit_by_prefix(prefix)?.id());
        let cached: Option<Result<Oid, git2::Error>> = self.open().map(find);
        if let Some(commit) = cached.and_then(Result::ok).filter(|commit| self.has(*commit)) {
            return Ok(Some(commit));
        }
        let _lock = self.lock()?;
        self.prepare(format)?;
        self.fetch(&[], &EVERYTHING, &[]).map_err(|error| error.explain(self.address))?;
        match find(Repository::open_bare(&self.dir)?) {
            Ok(commit) => self.keep(commit).map(|()| Some(commit)),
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
        let _lock = self.lock()?;
        self.prepare(commit.object_format())?;
        let refspec = format!("+{}:{INCOMING}", tip.reference);
        self.fetch(&[], &[&refspec], &[commit]).map_err(|error| error.explain(self.address))?;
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

    fn kept(&self) -> Vec<Oid> {
        let files = std::fs::read_dir(self.dir.join(KEPT)).into_iter().flatten().flatten();
        files.filter_map(|file| refs::full_id(file.file_name().to_str()?)).collect()
    }

    fn keep(&self, commit: Oid) -> Result<()> {
        checksums::extend(&self.dir)?;
        cache::create_dir(&self.dir.join(KEPT))?;
        Ok(fs_err::write(self.dir.join(KEPT).join(commit.to_string()), format!("{commit}\n"))?)
    }

    fn fetch_one(&self, name: &str) -> Result<TempDir, GitError> {
        self.fetch(&["--depth=1"], &[&format!("+{name}:{INCOMING}")], &self.kept())
    }

    /// The server leaves out the files of the `known` commits. Returns the scratch repository.
    fn fetch(&self, depth: &[&str], refspecs: &[&str], known: &[Oid]) -> Result<TempDir, GitError> {
        let scratch = self.scratch(known)?;
        // Progress is how a slow fetch is told from a stalled one.
        let verb = ["fetch", "--progress", "--no-tags", "--no-recurse-submodules"];
        let fetched = self.git.call(&GitCall {
            address: self.address,
            git_dir: scratch.path(),
            objects: Some(&self.dir.join("objects")),
            verb: &[&verb, depth, &["--update-shallow"]].concat(),
            refspecs,
        });
        let is_shallow = !(depth.is_empty() && known.is_empty());
        match fetched {
            Err(error) if error.cause == Cause::NotShallow && is_shallow => {
                self.fetch(&[], refspecs, &[])
            }
            outcome => outcome.map(|_| scratch),
        }
    }

    /// A repository that has the `known` commits, and none of their history.
    fn scratch(&self, known: &[Oid]) -> io::Result<TempDir> {
        let scratch = TempDir::with_prefix_in(TEMPORARY, &self.dir)?;
        let path = |name| scratch.path().join(name);
        for folder in ["objects", "refs"] {
            fs_err::create_dir(path(folder))?;
        }
        for file in ["HEAD", "config"] {
            fs_err::copy(self.dir.join(file), path(file))?;
        }
        for commit in known {
            let append = |name| File::options().create(true).append(true).open(path(name));
            writeln!(append("shallow")?, "{commit}")?;
            writeln!(append("packed-refs")?, "{commit} {KEPT}/{commit}")?;
        }
        Ok(scratch)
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

    fn lock(&self) -> Result<WriteLock<'_>> {
        let turn = self.shared.turn.lock().unwrap_or_else(PoisonError::into_inner);
        cache::create_dir(self.dir.parent().unwrap_or(&self.dir))?;
        let mut options = fs_err::OpenOptions::new();
        options.read(true).write(true).create(true);
        let file = options.open(self.dir.with_extension("lock"))?.into_file();
        let waiting = format!("another rigger is fetching {}; waiting for it", self.address);
        match platform::lock(&file, || progress::announce(&credentials::mask(&waiting))) {
            Err(error) if error.kind() != ErrorKind::Unsupported => {
                Err(error).with_context(|| format!("cannot lock {}", self.dir.display()))
            }
            _ => Ok((file, turn)),
        }
    }

    /// Clears what a killed fetch left, or starts again if the mirror is damaged. Needs the lock.
    fn prepare(&self, format: ObjectFormat) -> Result<()> {
        let is_whole = |repository: Repository| {
            repository.object_format() == format
                && self.kept().into_iter().all(|commit| repository.find_commit(commit).is_ok())
        };
        if self.open().is_some_and(is_whole) {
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
    let (mut pending, mut seen) = (vec![tip.commit], HashSet::from([tip.commit]));
    while let Some(id) = pending.pop().filter(|_| !seen.contains(&wanted)) {
        if let Ok(commit) = repository.find_commit(id) {
            pending.extend(commit.parent_ids().filter(|parent| seen.insert(*parent)));
        }
    }
    seen.contains(&wanted)
}
