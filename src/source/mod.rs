//! Gives a read-only file tree for a git commit, a folder or a site, or the path of a single file.
//! This room knows nothing of entries.

mod address;
mod cache;
mod download;
mod git;
mod local;
mod locator;
mod order;
mod refs;
mod remote;
mod revision;
mod site;
mod tree;
mod unmerged;

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

pub use address::RemoteAddress;
pub use git::AuthMethod;
pub use locator::{Locator, SourcePlace, spelling};
pub use revision::{Gone, Revision, Want};
pub use tree::{EntryKind, Tree};
pub use unmerged::Unfinished;

use crate::model::error::Failure;
use crate::model::text;
use crate::security::credentials;
use crate::sys::memo::Memo;
use crate::sys::{parallel, progress};
use cache::Cache;
use git::{Git, Mirror, Shared};

/// Fetching waits on the network, not on cores, but servers limit connections per client.
pub const PARALLEL_FETCHES: usize = 8;

/// A source at one revision.
#[derive(Debug, Clone)]
pub struct Snapshot {
    pub locator: Locator,
    pub revision: Revision,
    pub content: SourceContent,
    pub warnings: Vec<String>,
}

impl Snapshot {
    /// See [`Tree::check_fetched`].
    pub fn check_fetched(&self) -> Result<(), Failure> {
        match &self.content {
            SourceContent::Tree(tree) => tree.check_fetched(),
            SourceContent::File(_) => Ok(()),
        }
    }
}

#[derive(Debug, Clone)]
pub enum SourceContent {
    Tree(Tree),
    /// A local file, or a download in the cache.
    File(PathBuf),
}

/// Opens sources for one run: each remote is asked once what it has, so the run sees one state.
pub struct Sources {
    cache: Cache,
    git: Git,
    mirrors: Memo<RemoteAddress, Arc<Shared>>,
    asked_remote: AtomicBool,
    is_outline: fn(&str) -> bool,
}

impl Sources {
    /// `interactive` lets git ask for credentials on the terminal.
    pub fn new(cache_dir: PathBuf, offline: bool, interactive: bool) -> Self {
        let cache = Cache { dir: cache_dir, offline, gate: Arc::new(|_| Ok(())) };
        Self {
            cache,
            git: Git { interactive, ..Git::default() },
            mirrors: Memo::default(),
            asked_remote: AtomicBool::new(false),
            is_outline: |_| false,
        }
    }

    #[must_use]
    pub fn with_auth(mut self, method: AuthMethod) -> Self {
        self.git.auth = method;
        self
    }

    /// A repository's files are fetched when they are needed. `is_outline` picks, by their path,
    /// those that are needed as soon as it is opened.
    #[must_use]
    pub fn with_outline(mut self, is_outline: fn(&str) -> bool) -> Self {
        self.is_outline = is_outline;
        self
    }

    /// `gate` is asked before each request, and fails for an address that must not get one.
    #[must_use]
    pub fn with_gate(
        mut self,
        gate: impl Fn(&str) -> Result<(), Failure> + Send + Sync + 'static,
    ) -> Self {
        self.cache.gate = Arc::new(gate);
        self
    }

    /// A folder passes, since reading it asks nobody. The transaction judges what comes from it.
    fn admit(&self, locator: &Locator) -> Result<(), Failure> {
        match locator.place {
            SourcePlace::Path(_) => Ok(()),
            _ => (self.cache.gate)(&locator.address()),
        }
    }

    /// As `open`, except that a version in the cache is read whatever the gate says: rigger must
    /// know what is installed to take it out.
    fn open_catalog(
        &self,
        locator: &Locator,
        want: &Want,
        open: impl FnOnce() -> anyhow::Result<Snapshot>,
    ) -> anyhow::Result<Snapshot> {
        match self.admit(locator) {
            Err(refusal) if matches!(want, Want::Exact(_)) => {
                let mut cached = Self::new(self.cache.dir.clone(), true, false);
                cached.cache.gate = self.cache.gate.clone();
                cached.read(locator, want).or(Err(refusal.into()))
            }
            _ => open(),
        }
    }

    /// Gives the `git` program exactly this environment instead of the process's own.
    #[must_use]
    pub fn with_env(
        mut self,
        variables: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>,
    ) -> Self {
        let variables = variables.into_iter().map(|(name, value)| (name.into(), value.into()));
        self.git.environment = Some(variables.collect());
        self
    }

    pub fn open(&self, locator: &Locator, want: &Want) -> anyhow::Result<Snapshot> {
        let _progress =
            matches!(locator.place, SourcePlace::Git(_) | SourcePlace::Skills(_)).then(|| {
                progress::spinner(format!("Fetching {}", credentials::mask(&locator.location())))
            });
        self.open_quietly(locator, want)
    }

    /// Opens sources in parallel. The results are in the order of the requests.
    pub fn open_all(&self, requests: &[(Locator, Want)]) -> Vec<anyhow::Result<Snapshot>> {
        if requests.len() < 2 {
            let open = |(it, want): &(_, _)| self.open_catalog(it, want, || self.open(it, want));
            return requests.iter().map(open).collect();
        }
        let message = format!("Fetching {}", text::count(requests.len(), "source"));
        let progress = progress::bar(requests.len() as u64, message);
        parallel::on_threads(requests, PARALLEL_FETCHES, |(locator, want)| {
            let snapshot = self.open_catalog(locator, want, || self.open_quietly(locator, want));
            progress.inc(1);
            snapshot
        })
    }

    /// The newest release whatever the pin says, without fetching a repository's content.
    /// A download has no version to ask for, so it is downloaded.
    pub fn newest(&self, locator: &Locator) -> anyhow::Result<Revision> {
        self.admit(locator)?;
        match &locator.place {
            SourcePlace::Path(path) => local::newest(&self.git, locator, path),
            SourcePlace::Git(address) => remote::newest(&self.cache, &self.mirror(address)),
            SourcePlace::Download(_) | SourcePlace::Skills(_) => {
                Ok(self.open(locator, &Want::Latest)?.revision)
            }
        }
    }

    /// Why `revision` is not what its version names in the source now, if it is not.
    pub fn mismatch(
        &self,
        locator: &Locator,
        revision: &Revision,
    ) -> anyhow::Result<Option<String>> {
        let pin = locator.pin.as_deref();
        if let (Some(version), Some(commit)) = (&revision.version, &revision.commit)
            && !refs::allows(pin, version, commit)
        {
            return Ok(Some(match pin {
                Some(pin) => format!("the version {version} is not within the ref {pin}"),
                None => format!("the version {version} is not a release, and no ref names it"),
            }));
        }
        match &locator.place {
            SourcePlace::Git(address) if !self.cache.offline && self.admit(locator).is_ok() => {
                remote::mismatch(&self.mirror(address), pin, revision)
            }
            SourcePlace::Path(path) => local::mismatch(&self.git, locator, path, revision),
            _ => Ok(None),
        }
    }

    /// In a page's address, only the remote can tell where a ref with slashes ends and the folder
    /// starts. If it cannot be asked, the refs that were fetched before count.
    pub fn settle(&self, locator: &Locator) -> Locator {
        let (SourcePlace::Git(address), Some(pin), Some(_)) =
            (&locator.place, &locator.pin, &locator.subdir)
        else {
            return locator.clone();
        };
        let mirror = self.mirror(address);
        let may_ask =
            !self.cache.offline && refs::full_id(pin).is_none() && self.admit(locator).is_ok();
        let refs = may_ask.then(|| mirror.advertised().ok()).flatten();
        let is_ref = |pin: &str| match refs {
            Some(refs) => refs.has(pin),
            None => self.cache.last(address, Some(pin)).is_some(),
        };
        let mut readings = std::iter::successors(Some(locator.clone()), Locator::with_longer_pin);
        readings.find(|it| it.pin.as_deref().is_some_and(is_ref)).unwrap_or_else(|| locator.clone())
    }

    /// Asks side by side what [`Self::find_index`] would ask one source after another.
    pub fn look_ahead(&self, locators: &[Locator]) {
        let admitted = locators.iter().filter(|it| !self.cache.offline && self.admit(it).is_ok());
        let addresses = Vec::from_iter(admitted.filter_map(Locator::possible_site));
        if addresses.len() > 1 {
            let _progress = progress::spinner(format!("Fetching {} sources", addresses.len()));
            parallel::on_threads(&addresses, PARALLEL_FETCHES, |it| {
                self.mirror(it).advertised().is_ok()
            });
        }
    }

    /// The index of skills that a web address stands for, if the address is no repository.
    pub fn find_index(&self, locator: &Locator) -> Option<Locator> {
        let address = locator.possible_site()?;
        let is_repository = match self.cache.offline {
            true => self.cache.repository(address).exists(),
            false if self.admit(locator).is_err() => false,
            false => {
                let _progress =
                    progress::spinner(format!("Fetching {}", credentials::mask(address.as_str())));
                self.mirror(address).advertised().is_ok_and(refs::Refs::has_branches)
            }
        };
        let index = (!is_repository)
            .then(|| site::discover(&self.cache, address, locator.subdir.as_deref()))??;
        Some(Locator { place: SourcePlace::Skills(index), ..locator.clone() })
    }

    /// Whether anything but a path was opened, with success or without.
    pub fn has_asked_remote(&self) -> bool {
        self.asked_remote.load(Ordering::Relaxed)
    }

    fn mirror(&self, address: &RemoteAddress) -> Mirror {
        let shared = self.mirrors.get(address.clone(), Arc::default);
        let dir = self.cache.repository(address);
        Mirror { git: self.git.clone(), address: address.clone(), dir, shared }
    }

    fn open_quietly(&self, locator: &Locator, want: &Want) -> anyhow::Result<Snapshot> {
        self.admit(locator)?;
        self.read(locator, want)
    }

    fn read(&self, locator: &Locator, want: &Want) -> anyhow::Result<Snapshot> {
        self.asked_remote
            .fetch_or(!matches!(locator.place, SourcePlace::Path(_)), Ordering::Relaxed);
        let want = want.normalized()?;
        let locator = &if want.is_fresh() { self.settle(locator) } else { locator.clone() };
        let mut warnings = Vec::new();
        let (revision, content) = match &locator.place {
            SourcePlace::Path(path) => return local::open(&self.git, locator, path, want),
            SourcePlace::Git(address) => {
                let mirror = self.mirror(address);
                let (revision, root) =
                    remote::open(&self.cache, &mirror, locator, want, self.is_outline)?;
                (revision, SourceContent::Tree(root.subtree(locator.folder())?))
            }
            SourcePlace::Download(address) => {
                let (revision, path) = download::open(&self.cache, address, want)?;
                (revision, SourceContent::File(path))
            }
            SourcePlace::Skills(address) => {
                let only = locator.subdir.as_deref();
                let (revision, tree, left_out) = site::open(&self.cache, address, only, want)?;
                warnings = left_out;
                (revision, SourceContent::Tree(tree))
            }
        };
        if *want == Want::Worktree {
            warnings
                .push(format!("{} has no working tree; reading {revision}", locator.location()));
        }
        Ok(Snapshot { locator: locator.clone(), revision, content, warnings })
    }
}
