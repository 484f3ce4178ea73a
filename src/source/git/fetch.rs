//! The calls of `git fetch` that fill a mirror. Each needs the mirror's lock.
//!
//! git only ever adds objects to the mirror. The refs, locks and settings of a fetch are in a scratch
//! repository, so a git that outlives its run is in nobody's way, and the mirror never becomes a
//! partial clone, which libgit2 would not open.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use git2::Oid;
use tempfile::TempDir;

use super::error::{GitError, GitFault};
use super::{GitCall, Mirror};
use crate::model::error::Failure;

pub const INCOMING: &str = "refs/incoming";
pub const EVERYTHING: [&str; 2] = ["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"];
/// Starts the names of scratch repositories, and of git's unfinished packs.
pub const TEMPORARY: &str = "tmp_";

/// How much of a commit is asked for. A server without filters sends all of it either way.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    Folders,
    Whole,
}

impl Extent {
    pub fn options(self) -> &'static [&'static str] {
        match self {
            Self::Folders => &["--filter=blob:none"],
            Self::Whole => &[],
        }
    }
}

impl Mirror {
    /// Asks for more than `extent` where the server refuses that, and returns what it got.
    pub(super) fn fetch_id(&self, commit: Oid, extent: Extent) -> Result<Extent, Failure> {
        let fetched = match self.fetch_one(&commit.to_string(), extent) {
            Err(error) if error.cause == GitFault::Other && extent == Extent::Folders => {
                return self.fetch_id(commit, Extent::Whole);
            }
            // Some servers hand out only what has a name. The commit may not be among that, and
            // yet be in the mirror without its files.
            Err(error) if error.cause == GitFault::Other => {
                self.fetch(&[], &EVERYTHING, &[]).map(|_| Extent::Folders)
            }
            outcome => outcome.map(|_| extent),
        };
        fetched.map_err(|error| error.explain(&self.address))
    }

    /// A server sends files as changes to those of the commits that it is told of, so only a fetch
    /// without files may name commits that lack theirs.
    pub(super) fn fetch_one(&self, name: &str, extent: Extent) -> Result<TempDir, GitError> {
        let options = [&["--depth=1"], extent.options()].concat();
        self.fetch(&options, &[&format!("+{name}:{INCOMING}")], &Vec::from_iter(self.kept(extent)))
    }

    /// The server leaves out what the `known` commits have. Returns the scratch repository.
    pub(super) fn fetch(
        &self,
        options: &[&str],
        refspecs: &[&str],
        known: &[Oid],
    ) -> Result<TempDir, GitError> {
        let scratch = self.scratch(known)?;
        let is_shallow = !(options.is_empty() && known.is_empty());
        match self.call(&scratch, options, refspecs, None) {
            Err(error) if error.cause == GitFault::NotShallow && is_shallow => {
                self.fetch(&[], refspecs, &[])
            }
            outcome => outcome.map(|()| scratch),
        }
    }

    /// `spare` is a commit or a folder, and the size below which its files come along. A server that
    /// meets one of `ids` in such a folder first holds it to that size too, and the fetch fails.
    pub(super) fn fetch_objects(
        &self,
        ids: &[Oid],
        spare: Option<(Oid, usize)>,
    ) -> Result<(), GitError> {
        let scratch = self.scratch(&[])?;
        let (list, (top, size)) = (scratch.path().join("wanted"), spare.unzip());
        fs_err::write(
            &list,
            String::from_iter(ids.iter().chain(&top).map(|id| format!("{id}\n"))),
        )?;
        let limit = size.map(|size| format!("--filter=blob:limit={size}"));
        let mut options = vec!["--stdin", "--no-write-fetch-head"];
        match &limit {
            Some(limit) => options.extend(["--depth=1", limit.as_str()]),
            None => options.push("--filter=blob:none"),
        }
        self.call(&scratch, &options, &[], Some(&list))
    }

    fn call(
        &self,
        scratch: &TempDir,
        options: &[&str],
        refspecs: &[&str],
        input: Option<&Path>,
    ) -> Result<(), GitError> {
        // Progress is how a slow fetch is told from a stalled one.
        let verb = ["fetch", "--progress", "--no-tags", "--no-recurse-submodules"];
        let call = GitCall {
            address: &self.address,
            git_dir: scratch.path(),
            objects: Some(&self.dir.join("objects")),
            verb: &[&verb, options, &["--update-shallow"]].concat(),
            refspecs,
            input,
        };
        self.git.call(&call).map(drop)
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
            writeln!(append("packed-refs")?, "{commit} refs/kept/{commit}")?;
        }
        Ok(scratch)
    }
}
