//! The bare repository that caches one URL.
//!
//! A commit counts as cached once it has a ref under `refs/kept/`. That ref is written last, so a
//! killed fetch leaves nothing that is trusted, and never removed, so old locks work offline.

use std::fs::File;
use std::io::ErrorKind;
use std::path::PathBuf;

use anyhow::Context;
use git2::{ErrorCode, ObjectFormat, Oid, Repository, RepositoryInitOptions};

use super::trouble::{Cause, Trouble};
use super::{Call, Git};
use crate::error::Failure;
use crate::source::refs::{Refs, Tip};
use crate::source::{Address, cache};

const INCOMING: &str = "refs/incoming";
const EVERYTHING: [&str; 2] = ["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"];

pub struct Mirror<'a> {
    git: &'a Git,
    pub address: &'a Address,
    pub dir: PathBuf,
}

impl<'a> Mirror<'a> {
    pub fn new(git: &'a Git, address: &'a Address, dir: PathBuf) -> Self {
        Self { git, address, dir }
    }

    pub fn advertised(&self) -> Result<Refs, Failure> {
        let patterns = ["HEAD", "refs/heads/*", "refs/tags/*"];
        let listing = self.call(&["ls-remote"], &patterns, None);
        Ok(Refs::from_listing(&listing.map_err(|trouble| trouble.explain(self.address))?))
    }

    pub fn has(&self, commit: Oid) -> bool {
        Repository::open_bare(&self.dir).is_ok_and(|repository| {
            repository.refname_to_id(&kept(commit)).is_ok()
                && repository.find_commit(commit).is_ok()
        })
    }

    /// Fetches a ref, which must still be at the commit that the remote advertised.
    pub fn fetch_tip(&self, tip: &Tip) -> anyhow::Result<()> {
        let Some(lock) = self.lock_unless_cached(tip.commit)? else { return Ok(()) };
        self.fetch_one(&tip.reference, &lock).map_err(|trouble| trouble.explain(self.address))?;
        let repository = Repository::open_bare(&self.dir)?;
        let fetched = repository.find_reference(INCOMING).and_then(|tip| tip.peel_to_commit());
        let place = format!("{} of {}", tip.reference, self.address);
        let fetched = fetched.with_context(|| format!("{place} is not a commit"))?.id();
        if fetched != tip.commit {
            return Err(Failure::request(format!("{place} changed while it was fetched"))
                .details([format!("advertised: {}", tip.commit), format!("fetched:    {fetched}")])
                .hint("run the command again; if this repeats, do not trust the server")
                .into());
        }
        keep(&repository, fetched)
    }

    pub fn fetch_commit(&self, commit: Oid) -> anyhow::Result<()> {
        let Some(lock) = self.lock_unless_cached(commit)? else { return Ok(()) };
        match self.fetch_one(&commit.to_string(), &lock) {
            // Some servers hand out only what has a name.
            Err(trouble) if trouble.cause == Cause::Other => self.fetch_history(&lock)?,
            outcome => outcome.map_err(|trouble| trouble.explain(self.address))?,
        }
        let repository = Repository::open_bare(&self.dir)?;
        if repository.find_commit(commit).is_err() {
            return Err(Failure::environment(format!("{} has no commit {commit}", self.address))
                .hint("its history may have been rewritten; `rigger update` moves on from it")
                .into());
        }
        keep(&repository, commit)
    }

    /// The commit whose id starts with `prefix`. A server cannot be asked that, so it takes the
    /// whole history.
    pub fn find_in_history(
        &self,
        prefix: &str,
        format: ObjectFormat,
    ) -> anyhow::Result<Option<Oid>> {
        let find =
            || Repository::open_bare(&self.dir)?.find_commit_by_prefix(prefix).map(|c| c.id());
        if let Some(commit) = find().ok().filter(|commit| self.has(*commit)) {
            return Ok(Some(commit));
        }
        let lock = self.lock()?;
        self.prepare(format)?;
        self.fetch_history(&lock)?;
        match find() {
            Ok(commit) => keep(&Repository::open_bare(&self.dir)?, commit).map(|()| Some(commit)),
            Err(error) if error.code() == ErrorCode::Ambiguous => {
                let message = format!("several commits of {} start with {prefix}", self.address);
                Err(Failure::request(message).hint("give more digits").into())
            }
            Err(_) => Ok(None),
        }
    }

    fn fetch_one(&self, name: &str, lock: &File) -> Result<(), Trouble> {
        let refspec = format!("+{name}:{INCOMING}");
        match self.fetch(&["--depth=1"], &[&refspec], lock) {
            Err(trouble) if trouble.cause == Cause::NotShallow => {
                self.fetch(&[], &[&refspec], lock)
            }
            outcome => outcome,
        }
    }

    fn fetch_history(&self, lock: &File) -> Result<(), Failure> {
        let is_shallow = self.dir.join("shallow").exists();
        let options: &[&str] = if is_shallow { &["--prune", "--unshallow"] } else { &["--prune"] };
        self.fetch(options, &EVERYTHING, lock).map_err(|trouble| trouble.explain(self.address))
    }

    fn fetch(&self, options: &[&str], refspecs: &[&str], lock: &File) -> Result<(), Trouble> {
        // Progress is how a slow fetch is told from a stalled one.
        let verb = ["fetch", "--progress", "--no-tags", "--no-recurse-submodules"];
        self.call(&[&verb, options].concat(), refspecs, Some(lock)).map(drop)
    }

    fn call(
        &self,
        verb: &[&str],
        refspecs: &[&str],
        lock: Option<&File>,
    ) -> Result<String, Trouble> {
        self.git.call(&Call { address: self.address, git_dir: &self.dir, verb, refspecs, lock })
    }

    fn lock_unless_cached(&self, commit: Oid) -> anyhow::Result<Option<File>> {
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

    fn lock(&self) -> anyhow::Result<File> {
        cache::create_dir(self.dir.parent().unwrap_or(&self.dir))?;
        let mut options = fs_err::OpenOptions::new();
        options.read(true).write(true).create(true);
        let file = options.open(self.dir.with_extension("lock"))?.into_file();
        match file.lock() {
            Err(error) if error.kind() != ErrorKind::Unsupported => {
                Err(error).with_context(|| format!("cannot lock {}", self.dir.display()))
            }
            _ => Ok(file),
        }
    }

    /// Creates the repository, or clears what a killed fetch left in it. Needs the lock.
    fn prepare(&self, format: ObjectFormat) -> anyhow::Result<()> {
        if Repository::open_bare(&self.dir).is_ok() {
            for entry in walkdir::WalkDir::new(&self.dir).into_iter().flatten() {
                let name = entry.file_name().to_string_lossy();
                let is_debris = name.ends_with(".lock") || name.starts_with("tmp_pack_");
                if is_debris && entry.file_type().is_file() {
                    fs_err::remove_file(entry.path())?;
                }
            }
            return Ok(());
        }
        if self.dir.exists() {
            fs_err::remove_dir_all(&self.dir)?;
        }
        let mut options = RepositoryInitOptions::new();
        options.bare(true).external_template(false).object_format(format);
        Repository::init_opts(&self.dir, &options)
            .with_context(|| format!("cannot create the cache {}", self.dir.display()))?;
        Ok(())
    }
}

fn kept(commit: Oid) -> String {
    format!("refs/kept/{commit}")
}

fn keep(repository: &Repository, commit: Oid) -> anyhow::Result<()> {
    repository.reference(&kept(commit), commit, true, "fetched")?;
    Ok(())
}
