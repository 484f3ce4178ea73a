//! Sources on this machine: a file, a plain folder, or a repository read without the `git` program.

use std::ffi::OsStr;
use std::path::Path;

use git2::{ErrorCode, Index, Oid, Repository, RepositoryOpenFlags, Status, StatusOptions};

use super::git::Git;
use super::refs::{self, Pinned, Refs};
use super::{Gone, Locator, Revision, Snapshot, SourceContent, Tree, Want, download};
use crate::formats::paths;
use crate::model::error::Failure;
use crate::model::text;
use crate::sys::blob;

pub fn open(git: &Git, locator: &Locator, path: &Path, want: &Want) -> anyhow::Result<Snapshot> {
    let snapshot = |revision, content, warnings| Snapshot {
        locator: locator.clone(),
        revision,
        content,
        warnings,
    };
    if is_file(path)? {
        refuse_history(locator, want)?;
        return Ok(snapshot(
            file_revision(path, want)?,
            SourceContent::File(path.to_owned()),
            vec![],
        ));
    }
    if *want != Want::Worktree {
        if let Some(tracked) = Tracked::find(git, path, locator.folder(), want)? {
            let revision = tracked.resolve(locator.pin.as_deref(), want)?;
            let tree = tracked.tree(&revision)?;
            // Looking for uncommitted changes reads the whole folder; only a fresh read is worth it.
            let warning = if want.is_fresh() { tracked.uncommitted(&revision) } else { None };
            return Ok(snapshot(
                revision,
                SourceContent::Tree(tree),
                warning.into_iter().collect(),
            ));
        }
        refuse_history(locator, want)?;
    }
    let tree = Tree::folder(path)?.subtree(locator.folder())?;
    Ok(snapshot(Revision::default(), SourceContent::Tree(tree), vec![]))
}

pub fn newest(git: &Git, locator: &Locator, path: &Path) -> anyhow::Result<Revision> {
    if is_file(path)? {
        return file_revision(path, &Want::Latest);
    }
    match Tracked::find(git, path, locator.folder(), &Want::Released)? {
        Some(tracked) => tracked.resolve(None, &Want::Released),
        None => Ok(Revision::default()),
    }
}

/// Only a tag counts: branches differ from clone to clone.
pub fn mismatch(
    git: &Git,
    locator: &Locator,
    path: &Path,
    revision: &Revision,
) -> anyhow::Result<Option<String>> {
    let (Some(version), Some(commit)) = (&revision.version, refs::commit_of(revision)) else {
        return Ok(None);
    };
    let tracked = Tracked::find(git, path, locator.folder(), &Want::Exact(revision.clone()))?;
    Ok(match tracked.as_ref().map(|tracked| tracked.refs.pinned(version, "")) {
        Some(Ok(Pinned::Named(tip))) => tip.mismatch(commit),
        _ => None,
    })
}

fn is_file(path: &Path) -> anyhow::Result<bool> {
    match fs_err::metadata(path) {
        Ok(metadata) if metadata.is_file() || metadata.is_dir() => Ok(metadata.is_file()),
        Ok(_) => {
            Err(Failure::request(format!("{} is not a file or folder", path.display())).into())
        }
        Err(error) if blob::is_absent(&error) => {
            let failure = Failure::environment(format!("{} does not exist", path.display()));
            Err(failure.hint("check the path; a remote source needs its URL").into())
        }
        Err(error) => Err(error.into()),
    }
}

fn file_revision(path: &Path, want: &Want) -> anyhow::Result<Revision> {
    if !paths::is_bundle(path) {
        return Ok(Revision::default());
    }
    let found = download::hash_file(path)?;
    if let Want::Exact(Revision { sha256: Some(expected), .. }) = want
        && !expected.eq_ignore_ascii_case(&found)
    {
        return Err(download::changed(path.display(), expected, &found));
    }
    Ok(Revision::of_archive(found))
}

/// Something outside git has one state only, which must not pass for the one that was asked for.
fn refuse_history(locator: &Locator, want: &Want) -> Result<(), Failure> {
    let wanted = match want {
        Want::Exact(revision) => &revision.commit,
        _ => &locator.pin,
    };
    let Some(wanted) = wanted else { return Ok(()) };
    let location = locator.location();
    Err(Failure::request(format!("cannot read {location} at {wanted}: git does not track it"))
        .hint("use a clone of its repository, or install it again as it is now"))
}

/// A folder of a repository, or all of it.
struct Tracked {
    repository: Repository,
    refs: Refs,
    /// The top of the repository, for messages.
    top: String,
    /// From the top, with `/` between names.
    folder: String,
}

impl Tracked {
    fn find(git: &Git, path: &Path, subdir: &str, want: &Want) -> anyhow::Result<Option<Self>> {
        let place = dunce::canonicalize(path)?;
        // The subfolder may be a repository of its own, or be in git only.
        let inner = dunce::canonicalize(place.join(subdir)).ok().filter(|d| d.starts_with(&place));
        let (start, rest) = inner.as_deref().map_or((place.as_path(), subdir), |dir| (dir, ""));
        let Some(repository) = discover(git, start)? else { return Ok(None) };
        let git_dir = dunce::canonicalize(repository.path())?;
        let top = match repository.workdir() {
            Some(workdir) if start != git_dir => dunce::canonicalize(workdir)?,
            _ => git_dir,
        };
        let Ok(below) = start.strip_prefix(&top) else { return Ok(None) };
        let names = below.iter().map(OsStr::to_string_lossy).chain([rest.into()]);
        let folder = text::join(names.filter(|name| !name.is_empty()), "/");
        let refs = Refs::from_repository(
            &top.file_name().unwrap_or_default().to_string_lossy(),
            &repository,
        )?;
        let found = Self { repository, refs, top: top.display().to_string(), folder };
        let holds = |commit: Option<Oid>| commit.is_some_and(|commit| found.holds_folder(commit));
        let is_tracked = start == top
            || holds(found.refs.head().map(|head| head.commit))
            || matches!(want, Want::Exact(revision) if holds(refs::commit_of(revision)));
        Ok(is_tracked.then_some(found))
    }

    fn holds_folder(&self, commit: Oid) -> bool {
        let tree = self.repository.find_commit(commit).and_then(|commit| commit.tree());
        self.folder.is_empty()
            || tree.and_then(|tree| tree.get_path(Path::new(&self.folder))).is_ok()
    }

    fn resolve(&self, pin: Option<&str>, want: &Want) -> anyhow::Result<Revision> {
        let tip = match (want, pin) {
            (Want::Exact(revision), _) => return Ok(revision.clone()),
            (_, Some(pin)) => return Ok(self.resolve_pin(pin)?),
            (Want::Latest, None) => self.refs.head(),
            // The tags may be those of a project that is older than the catalog inside it.
            (_, None) => {
                let released = self.refs.released().filter(|tip| self.holds_folder(tip.commit));
                released.or_else(|| self.refs.head())
            }
        };
        let empty = || {
            Failure::environment(format!("the repository {} has no commit yet", self.top))
                .hint("commit the files, or pass --worktree to read them as they are")
        };
        Ok(tip.ok_or_else(empty)?.revision())
    }

    fn resolve_pin(&self, pin: &str) -> Result<Revision, Failure> {
        let found = match self.refs.pinned(pin, &self.top) {
            Ok(Pinned::Named(tip)) => return Ok(tip.revision()),
            Ok(Pinned::Commit(prefix)) => self.repository.find_commit_by_prefix(prefix),
            // A clone has most branches only as its remote's.
            Err(_) => self
                .repository
                .find_reference(&format!("refs/remotes/origin/{pin}"))
                .and_then(|branch| branch.peel_to_commit()),
        };
        let commit = found.map_err(|_| self.refs.no_match(pin, &self.top))?.id();
        Ok(Revision::of_commit(commit, self.refs.version_of(commit)))
    }

    fn tree(&self, revision: &Revision) -> anyhow::Result<Tree> {
        let commit =
            refs::commit_of(revision).filter(|id| self.repository.find_commit(*id).is_ok());
        let commit = commit.ok_or_else(|| {
            let id = revision.commit.as_deref().unwrap_or_default();
            let failure = Failure::environment(format!("{} has no commit {id}", self.top));
            Gone::because(failure.hint(
                "run `git fetch` there, with --unshallow if it is a shallow clone; if its history \
                 was rewritten, `rigger update` moves on (in a project, with --scope project)",
            ))
        })?;
        let label = format!("{}/", self.top);
        let remedy = format!(
            "if it is a partial clone, `git -C {} fetch --refetch --no-filter` gets what it lacks",
            text::shell_word(&self.top)
        );
        Tree::commit(self.repository.commondir(), commit, label, remedy)?.subtree(&self.folder)
    }

    /// The warning is a courtesy: a status that cannot be read must not stop the run.
    fn uncommitted(&self, revision: &Revision) -> Option<String> {
        let mut options = StatusOptions::new();
        options.include_untracked(true).exclude_submodules(true);
        if !self.folder.is_empty() {
            options.pathspec(&self.folder).ok()?.disable_pathspec_match(true);
        }
        if self.repository.index().is_err() {
            // libgit2 cannot read a sparse or a split index, so the files are compared with HEAD.
            let mut index = Index::new_ext(self.repository.object_format()).ok()?;
            index.read_tree(&self.repository.head().ok()?.peel_to_tree().ok()?).ok()?;
            self.repository.set_index(&mut index).ok()?;
        }
        let is_sparse = self.repository.config().ok()?.get_bool("core.sparseCheckout") == Ok(true);
        let statuses = self.repository.statuses(Some(&mut options)).ok()?;
        let changes = statuses.iter().filter(|it| !is_sparse || it.status() != Status::WT_DELETED);
        let names: Vec<_> =
            changes.map(|it| String::from_utf8_lossy(it.path_bytes()).into_owned()).collect();
        (!names.is_empty()).then(|| {
            format!(
                "{} is read at {revision}, without its uncommitted changes ({}); \
                 commit them, or pass --worktree",
                self.top,
                text::some_of(&names)
            )
        })
    }
}

fn discover(git: &Git, start: &Path) -> Result<Option<Repository>, Failure> {
    // Starting libgit2 costs more than reading a small plain folder.
    let looks_like_git = |dir: &Path| dir.join(".git").exists() || dir.join("HEAD").is_file();
    if !start.ancestors().any(looks_like_git) {
        return Ok(None);
    }
    let opened = Repository::open_ext(start, RepositoryOpenFlags::empty(), [] as [&OsStr; 0]);
    // libgit2 reads `safe.directory` from fewer places than git does, so git has the last word.
    let opened = opened.or_else(|error| {
        let trusted = (error.code() == ErrorCode::Owner).then(|| git.locate(start)).flatten();
        let (git_dir, workdir) = trusted.ok_or(error)?;
        let mut repository = Repository::open_bare(git_dir)?;
        workdir.map_or(Ok(()), |dir| repository.set_workdir(&dir, false)).map(|()| repository)
    });
    match opened {
        Ok(repository) => Ok(Some(repository)),
        Err(error) if error.code() == ErrorCode::NotFound && !start.join(".git").exists() => {
            Ok(None)
        }
        Err(error) => {
            let (place, cause) = (start.display(), error.message());
            Err(Failure::environment(format!("cannot open the repository at {place}: {cause}"))
                .hint(match error.code() {
                    ErrorCode::Owner => "add it to git's safe.directory, or pass --worktree",
                    _ => "pass --worktree to read the files as they are",
                }))
        }
    }
}
