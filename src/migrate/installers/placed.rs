//! The files that another installer put in place, and whether somebody has edited them since.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use git2::{ObjectType, Oid};

use crate::model::names::Site;
use crate::model::text;
use crate::plan::observe;
use crate::resource::disk::Disk;
use crate::sys::blob::{Blob, Files};
use crate::sys::digest::{self, Digest};
use crate::sys::machine::slashed;

/// The order in which JavaScript's `localeCompare` has the signs, all before digits and letters.
const SIGNS: &str = " _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$";

/// A file, a skill's folder, or a link to either.
pub struct PlacedFile {
    pub path: PathBuf,
    seal: Seal,
}

/// What the installer's lock says of the content.
#[derive(Clone)]
pub(super) enum Seal {
    /// Git's id of the folder, or a SHA-256 over its paths and bytes.
    Folder(Option<String>),
    /// A SHA-256 for each file.
    Files(Arc<HashMap<PathBuf, String>>),
}

/// The files that sources have. A copy of one of these is nobody's work.
pub struct PublishedFiles(HashSet<Digest>);

impl PublishedFiles {
    pub fn of<'a>(files: impl IntoIterator<Item = &'a Blob>) -> Self {
        Self(files.into_iter().filter_map(|blob| Digest::of_blob(blob).ok()).collect())
    }

    fn has(&self, blob: &Blob) -> bool {
        Digest::of_blob(blob).is_ok_and(|digest| self.0.contains(&digest))
    }
}

impl PlacedFile {
    pub(super) fn at(path: PathBuf, seal: Seal) -> Option<Self> {
        path.symlink_metadata().is_ok().then_some(Self { path, seal })
    }

    /// Whether nothing is lost by replacing it. A link counts as what it leads to.
    pub fn is_unedited(&self, disk: &Disk<'_>, site: &Site, published: &PublishedFiles) -> bool {
        let check = || {
            let files = files_at(&disk.confine(&self.path, site)?)?;
            anyhow::Ok(match &self.seal {
                _ if files.values().all(|blob| published.has(blob)) => true,
                Seal::Folder(None) => false,
                Seal::Folder(Some(hash)) if text::is_hex(hash, 40) => {
                    git_id(&files)?.to_string() == *hash
                }
                Seal::Folder(Some(hash)) => {
                    folder_hash(&files, false)? == *hash || folder_hash(&files, true)? == *hash
                }
                Seal::Files(hashes) => files.iter().all(|(name, blob)| {
                    let hash = hashes.get(&self.path.join(name));
                    hash.is_some_and(|hash| has_hash(blob, hash)) || published.has(blob)
                }),
            })
        };
        check().unwrap_or(false)
    }
}

/// A single file has the empty name.
fn files_at(path: &Path) -> Result<Files> {
    let mut files = Files::new();
    let entries = walkdir::WalkDir::new(path).into_iter();
    let entries = entries.filter_entry(|entry| !observe::is_disposable(entry.path()));
    for entry in entries.take_while(|_| path.exists()) {
        let entry = entry?;
        anyhow::ensure!(!entry.path_is_symlink(), "neither installer makes a link in a folder");
        if !entry.file_type().is_dir() {
            files.insert(slashed(entry.path().strip_prefix(path)?), Blob::open(entry.path())?);
        }
    }
    Ok(files)
}

/// apm hashes text with LF, and earlier versions of it as it is.
fn has_hash(blob: &Blob, hash: &str) -> bool {
    blob.bytes().is_ok_and(|bytes| digest::sha256(bytes) == hash)
        || blob.text().is_ok_and(|text| digest::sha256(text.replace("\r\n", "\n")) == hash)
}

/// A lock that was written on Windows has the hash of a checkout with CRLF.
fn folder_hash(files: &Files, as_crlf: bool) -> Result<String> {
    let rank = |c: char| SIGNS.find(c).unwrap_or(SIGNS.len() + c as usize);
    let mut files = Vec::from_iter(files);
    files.sort_by_cached_key(|(name, _)| Vec::from_iter(name.to_lowercase().chars().map(rank)));
    let mut all = Vec::new();
    for (name, blob) in files {
        all.extend(name.bytes());
        match blob.text().ok().filter(|_| as_crlf) {
            Some(text) => all.extend(text.replace("\r\n", "\n").replace('\n', "\r\n").bytes()),
            None => blob.write_to(&mut all)?,
        }
    }
    Ok(digest::sha256(all))
}

fn git_id(files: &Files) -> Result<Oid> {
    // Git sorts a folder as if its name ended in a slash.
    let mut members = BTreeMap::<_, Files>::new();
    for (path, blob) in files {
        let (name, rest) = path.split_at(path.find('/').map_or(path.len(), |at| at + 1));
        members.entry(name).or_default().insert(rest.to_owned(), blob.clone());
    }
    let mut tree = Vec::new();
    for (name, inner) in members {
        let (mode, id) = match inner.get("") {
            Some(blob) => (
                if blob.executable { "100755" } else { "100644" },
                Oid::hash_object(ObjectType::Blob, &blob.bytes()?)?,
            ),
            None => ("40000", git_id(&inner)?),
        };
        tree.extend(format!("{mode} {}\0", name.trim_end_matches('/')).bytes());
        tree.extend(id.as_bytes());
    }
    Ok(Oid::hash_object(ObjectType::Tree, &tree)?)
}
