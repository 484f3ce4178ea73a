//! A read-once view of the files that a plan depends on.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::Result;
use foldhash::HashMap;
use indexmap::IndexMap;
use serde_json::Value;

use super::checkout::Checkout;
use super::{Address, Document, QuirksId};
use crate::formats::blocks::{self, BlockEdit};
use crate::formats::document::{self, Format, Scaffold};
use crate::formats::merge::{self, Hunk};
use crate::formats::{frontmatter, whole_file_text};
use crate::model::error::Failure;
use crate::model::names::Site;
use crate::sys::blob;
use crate::sys::machine::{Machine, real_path};
use crate::sys::memo::Memo;
use crate::sys::parallel::locked;

/// Marks the error for a file that cannot be read because a merge is unfinished.
#[derive(Debug, thiserror::Error)]
#[error("{} holds git's conflict markers", .0.display())]
pub struct Conflicted(PathBuf);

/// A conflicted file, and the text that a plan starts from in its place.
#[derive(Debug, Clone)]
pub struct ResolvedConflict {
    /// With its links resolved.
    pub file: PathBuf,
    pub conflicted: Arc<str>,
    /// Empty for no file.
    pub text: String,
    /// Whether rigger owns only parts of it.
    pub is_shared: bool,
}

/// Mapping and planning see each shared file once, so they agree on what it holds.
pub struct Disk<'a> {
    pub machine: &'a Machine,
    /// A plan must write these files, whatever else it changes.
    pub resolutions: Vec<ResolvedConflict>,
    texts: Memo<PathBuf, Option<Arc<str>>>,
    values: Memo<(PathBuf, Format), Arc<Value>>,
    blocks: Memo<PathBuf, Arc<IndexMap<String, String>>>,
    unmarked: Memo<PathBuf, Arc<str>>,
    names: Memo<PathBuf, Arc<HashMap<String, PathBuf>>>,
    real_paths: Memo<PathBuf, PathBuf>,
    existing: Memo<PathBuf, bool>,
    checkouts: Memo<PathBuf, Arc<Checkout>>,
    unreadable: Mutex<Vec<(PathBuf, Option<Document>)>>,
}

impl<'a> Disk<'a> {
    pub fn new(machine: &'a Machine) -> Self {
        Self {
            machine,
            resolutions: Vec::new(),
            texts: Memo::default(),
            values: Memo::default(),
            blocks: Memo::default(),
            unmarked: Memo::default(),
            names: Memo::default(),
            real_paths: Memo::default(),
            existing: Memo::default(),
            checkouts: Memo::default(),
            unreadable: Mutex::default(),
        }
    }

    /// Reads `file` as `text`, which is empty for no file.
    #[must_use]
    pub fn assuming(self, file: &Path, text: &str) -> Self {
        self.texts.get(self.real(file), || (!text.is_empty()).then(|| text.into()));
        self
    }

    /// Reads each file as it was resolved, unless it has changed since.
    #[must_use]
    pub fn resolving(mut self, resolutions: &[ResolvedConflict]) -> Self {
        for resolution @ ResolvedConflict { file, conflicted, text, .. } in resolutions {
            if blob::read_text(file).is_ok_and(|now| now.as_deref() == Some(conflicted)) {
                self.resolutions.push(resolution.clone());
                self = self.assuming(file, text);
            }
        }
        self
    }

    /// The documents and Markdown files that have failed to parse.
    pub fn unreadable(&self) -> Vec<(PathBuf, Option<Document>)> {
        locked(&self.unreadable).clone()
    }

    /// The files that were read, and the paths that were looked for.
    pub fn consulted(&self) -> Vec<PathBuf> {
        let read = self.texts.entries().into_iter().map(|(file, _)| file);
        let linked = self.real_paths.entries().into_iter().filter(|(path, real)| path != real);
        let probed = self.existing.entries().into_iter().map(|(path, _)| path);
        read.chain(linked.map(|(path, _)| path)).chain(probed).collect()
    }

    pub fn exists(&self, path: &Path) -> bool {
        self.existing.get(path.to_owned(), || path.exists())
    }

    pub fn real(&self, path: &Path) -> PathBuf {
        self.real_paths.get(path.to_owned(), || real_path(path))
    }

    pub fn checkout(&self, root: &Path) -> Arc<Checkout> {
        self.checkouts.get(root.to_owned(), || Arc::new(Checkout::of(root)))
    }

    /// The real file or folder of `address`, if it is one of the project's at `root`. A project may
    /// hold the home, and the state that rigger and Claude Code keep there is still the user's.
    pub fn in_project(&self, address: &Address, root: &Path) -> Option<PathBuf> {
        let is_state = address.document().is_some_and(|document| {
            document.format == Format::Exclude || document.quirks == Some(QuirksId::ClaudeState)
        });
        let path = self.resolve(address, &Site::User).ok()?.file().to_owned();
        let is_own = address.file().starts_with(self.machine.own_dir());
        (path.starts_with(root) && !is_state && !is_own).then_some(path)
    }

    pub fn text(&self, file: &Path) -> Result<Option<Arc<str>>> {
        self.texts.try_get(self.real(file), || Ok(blob::read_saved_text(file)?.map(Arc::from)))
    }

    /// The text of a manifest or a lock, which must not be in the middle of a merge.
    pub fn merged_text(&self, file: &Path) -> Result<Option<Arc<str>>> {
        let Some(text) = self.text(file)? else { return Ok(None) };
        refuse_conflicts(file, &text, &merge::hunks(&text)).map(|()| Some(text))
    }

    /// What the document holds; a missing or blank file is an empty object.
    pub fn value(&self, document: &Document) -> Result<Arc<Value>> {
        self.values.try_get((document.file.clone(), document.format), || {
            let text = self.text(&document.file)?.unwrap_or_default();
            document::read(document.format, &text).map(Arc::new).or_else(|error| {
                locked(&self.unreadable).push((document.file.clone(), Some(document.clone())));
                refuse_conflicts(&document.file, &text, &merge::hunks(&text))?;
                Err(broken(&document.file, &error))
            })
        })
    }

    pub fn blocks(&self, file: &Path) -> Result<Arc<IndexMap<String, String>>> {
        self.blocks.try_get(file.to_owned(), || {
            let text = self.text(file)?.unwrap_or_default();
            refuse_conflicts(file, &text, &blocks::conflicts(&text))
                .and_then(|()| blocks::read(&text).map_err(|error| broken(file, &error)))
                .inspect_err(|_| locked(&self.unreadable).push((file.to_owned(), None)))
                .map(Arc::new)
        })
    }

    /// The body of one block, marked or not.
    pub fn block(&self, file: &Path, id: &str) -> Result<Option<String>> {
        if whole_file_text::is_id(id) {
            return Ok(self.text(file)?.and_then(|text| whole_file_text::read(&text, id)));
        }
        Ok(self.blocks(file)?.get(id).cloned())
    }

    pub fn text_outside_blocks(&self, file: &Path) -> Result<Arc<str>> {
        self.unmarked.try_get(file.to_owned(), || {
            let remove = |id: &String| BlockEdit { id: id.clone(), body: None, before: None };
            let edits: Vec<_> = self.blocks(file)?.keys().map(remove).collect();
            let text =
                blocks::splice(self.text(file)?.as_deref(), &edits, &mut Scaffold::default())?;
            Ok(text.unwrap_or_default().into())
        })
    }

    /// The Markdown files below `folder`, or only each `SKILL.md`, by their frontmatter's `name`,
    /// else by their own. Links are not followed, and what cannot be read is passed over.
    pub fn named_files(&self, folder: &Path, only_skills: bool) -> Arc<HashMap<String, PathBuf>> {
        let is_wanted = |path: &PathBuf| {
            if only_skills {
                path.ends_with("SKILL.md")
            } else {
                path.extension().is_some_and(|ending| ending == "md")
            }
        };
        let named = |path: PathBuf| {
            let text = blob::read_text(&path).ok()??;
            let declared = frontmatter::parse(&text)
                .fields
                .get("name")
                .and_then(Value::as_str)
                .map(str::to_owned);
            Some((declared.or_else(|| Some(path.file_stem()?.to_str()?.to_owned()))?, path))
        };
        self.names.get(folder.to_owned(), || {
            let entries = walkdir::WalkDir::new(folder)
                .max_depth(3)
                .sort_by_file_name()
                .into_iter()
                .flatten();
            let files = entries
                .filter(|entry| entry.file_type().is_file())
                .map(walkdir::DirEntry::into_path);
            Arc::new(files.filter(is_wanted).filter_map(named).collect())
        })
    }

    /// Refuses a path in a project that a link leads out of it, or into `.git`.
    pub fn confine(&self, path: &Path, site: &Site) -> Result<PathBuf> {
        let real = self.real(path);
        let Some(root) = site.project().filter(|root| path.starts_with(root)) else {
            return Ok(real);
        };
        let is_gits = |inside: &Path| inside.iter().any(|name| name.eq_ignore_ascii_case(".git"));
        // A project may be the home itself, or hold it; rigger's own folder is still the user's.
        if real.strip_prefix(root).is_ok_and(|inside| !is_gits(inside))
            || path.starts_with(self.machine.own_dir())
            || (real == path && path == self.checkout(root).list())
        {
            return Ok(real);
        }
        let message =
            format!("{} is a link that leads outside the project's files", path.display());
        Err(Failure::request(message).hint("replace the link with a real file or folder").into())
    }

    /// The address with links resolved, so that two names for one place compare equal. A document
    /// is edited through its link; a link in place of a file or folder is a thing of its own.
    pub fn resolve(&self, address: &Address, site: &Site) -> Result<Address> {
        let file = address.file();
        let mut resolved = address.clone();
        *resolved.file_mut() = match (address, file.parent(), file.file_name()) {
            (Address::Path(_), Some(parent), Some(name)) => self.confine(parent, site)?.join(name),
            _ => self.confine(file, site)?,
        };
        Ok(resolved)
    }
}

fn refuse_conflicts(file: &Path, text: &str, hunks: &[Hunk<'_>]) -> Result<()> {
    if hunks.is_empty() {
        return Ok(());
    }
    let failure = Failure::request(format!("see {}", merge::places(text, hunks)))
        .hint("`rigger sync` resolves the conflicts between entries, and names any other");
    Err(anyhow::Error::new(failure).context(Conflicted(file.to_owned())))
}

fn broken(file: &Path, error: &impl std::fmt::Display) -> anyhow::Error {
    Failure::request(format!("{} is invalid at {error}", file.display()))
        .hint("fix the file, then run the command again; rigger has not changed it")
        .into()
}

/// The value that `keys` lead to.
pub fn lookup<'v>(value: &'v Value, keys: &[impl AsRef<str>]) -> Option<&'v Value> {
    keys.iter().try_fold(value, |value, key| value.get(key.as_ref()))
}
