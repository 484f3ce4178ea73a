//! Reads what is really at an address.

use std::collections::{BTreeMap, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use foldhash::HashMap;
use serde::Deserialize;
use serde_json::Value;

use crate::assistants::added_keys::{self, Split};
use crate::assistants::quirks;
use crate::model::names::Site;
use crate::resource::disk::{Disk, lookup};
use crate::resource::{Address, Content, DISPOSABLE, Document, FileHash, Fingerprint};
use crate::store::record::Claim;
use crate::sys::blob::{self, Blob};
use crate::sys::digest::Digest;
use crate::sys::machine::slashed;
use crate::sys::memo::Memo;

#[derive(Debug, Clone, PartialEq)]
pub struct Observed {
    /// Of a folder, only the files that were asked about; of a value, the claim that it meets.
    pub fingerprint: Fingerprint,
    /// What a key, member or block holds.
    pub value: Option<Value>,
    /// The parts of that value, where it meets a claim that was asked about.
    pub split: Option<Split>,
    /// What else a folder holds, which the user added. A folder of theirs counts as one thing.
    pub extras: Vec<PathBuf>,
    /// The folders in it that lead to files that were asked about, outer ones first.
    pub folders: Vec<PathBuf>,
}

/// Where in its list a member is.
#[derive(Debug, Clone)]
pub struct Spot {
    pub index: usize,
    /// Where the member is a group with a list of its own, as hooks are: that list's key, the
    /// place in it, and its length.
    pub inner: Option<(String, usize, usize)>,
}

type Spots = HashMap<String, Spot>;

pub struct Observer<'a> {
    pub disk: &'a Disk<'a>,
    spots: Memo<(PathBuf, Vec<String>), Arc<Spots>>,
}

impl<'a> Observer<'a> {
    pub fn new(disk: &'a Disk<'a>) -> Self {
        Self { disk, spots: Memo::default() }
    }

    /// `of_interest` names the files of a folder that are worth hashing.
    pub fn observe(
        &self,
        address: &Address,
        of_interest: &[&Fingerprint],
    ) -> Result<Option<Observed>> {
        let value = match address {
            Address::Path(path) => return observe_path(path, of_interest, &[]),
            Address::Key { document, path } => self.key(document, path)?,
            Address::Member { document, path, mark } => self.member(document, path, mark)?,
            Address::Block { file, id } => self.disk.block(file, id)?.map(Value::from),
        };
        Ok(value.map(|value| Observed::of_value(address, value, of_interest)))
    }

    /// Whether what `claim` describes is there.
    pub fn finds(&self, claim: &Claim, site: &Site) -> bool {
        let address = self.disk.resolve(&claim.address, site);
        let found = address.and_then(|address| self.observe(&address, &[&claim.fingerprint]));
        found.is_ok_and(|found| found.is_some_and(|found| found.is(&claim.fingerprint)))
    }

    fn key(&self, document: &Document, path: &[String]) -> Result<Option<Value>> {
        let root = self.disk.value(document)?;
        let shorthand = || {
            let (last, parents) = path.split_last()?;
            lookup(&root, parents).filter(|parent| {
                parent.is_string() && quirks::of(document).seed().scalar_key.as_ref() == Some(last)
            })
        };
        Ok(lookup(&root, path).or_else(shorthand).cloned())
    }

    /// A group that others share is seen as if it held only our part.
    fn member(&self, document: &Document, path: &[String], mark: &str) -> Result<Option<Value>> {
        let Some(spot) = self.spot(document, path, mark)? else { return Ok(None) };
        let mut member =
            lookup(&*self.disk.value(document)?, path).map(|list| list[spot.index].clone());
        if let (Some(member), Some((key, index, _))) = (&mut member, spot.inner) {
            member[&key] = Value::Array(vec![member[&key][index].take()]);
        }
        Ok(member)
    }

    pub fn spot(&self, document: &Document, path: &[String], mark: &str) -> Result<Option<Spot>> {
        let root = self.disk.value(document)?;
        let spots = self
            .spots
            .get((document.file.clone(), path.to_vec()), || Arc::new(spots(lookup(&root, path))));
        Ok(spots.get(mark).cloned())
    }
}

/// Every string that marks a member of `list`: each that it holds, or all of them, ordered by key.
fn spots(list: Option<&Value>) -> Spots {
    fn strings(value: &Value) -> impl Iterator<Item = &str> {
        value
            .as_object()
            .into_iter()
            .flat_map(|fields| fields.values())
            .chain([value])
            .filter_map(Value::as_str)
    }
    let mut spots = Spots::default();
    for (index, member) in list.and_then(Value::as_array).into_iter().flatten().enumerate() {
        let mut add = |value, inner: Option<(String, usize, usize)>| {
            for mark in strings(value) {
                spots
                    .entry(mark.to_owned())
                    .or_insert_with(|| Spot { index, inner: inner.clone() });
            }
        };
        add(member, None);
        for (key, field) in member.as_object().into_iter().flatten() {
            let items = field.as_array().map(Vec::as_slice).unwrap_or_default();
            for (at, item) in items.iter().enumerate().filter(|(_, item)| item.is_object()) {
                add(item, Some((key.clone(), at, items.len())));
            }
        }
        if let Ok(fields) = BTreeMap::<&str, &str>::deserialize(member) {
            let mark = crate::model::text::join(fields.values(), " ");
            spots.entry(mark).or_insert(Spot { index, inner: None });
        }
    }
    spots
}

pub fn of_content(address: &Address, content: &Content) -> Result<Fingerprint> {
    Ok(match content {
        Content::File(blob) => Fingerprint::File(FileHash::of(blob)?),
        Content::Tree(files) => Fingerprint::of_tree(files)?,
        Content::Value(value) => added_keys::fingerprint(address, value),
        Content::Saved(path) => {
            anyhow::bail!("{} is known only by its logged hash", path.display())
        }
    })
}

/// Whether `path` holds what was seen there earlier.
pub fn is_still(path: &Path, seen: Option<&Observed>) -> Result<bool> {
    let of_interest = Vec::from_iter(seen.map(|seen| &seen.fingerprint));
    let folders = seen.map(|seen| seen.folders.as_slice()).unwrap_or_default();
    Ok(observe_path(path, &of_interest, folders)?.as_ref() == seen)
}

/// Follows no link, and enters only `entered` and the folders that lead to a file of interest.
fn observe_path(
    path: &Path,
    of_interest: &[&Fingerprint],
    entered: &[PathBuf],
) -> Result<Option<Observed>> {
    let Some(kind) = blob::look_at(path)?.map(|it| it.file_type()) else { return Ok(None) };
    let (mut extras, mut folders) = (Vec::new(), Vec::new());
    let fingerprint = if kind.is_symlink() {
        Fingerprint::Link(fs_err::read_link(path)?)
    } else if kind.is_dir() {
        let known = || of_interest.iter().filter_map(|known| known.files());
        let (mut marks, mut unread) = (BTreeMap::new(), VecDeque::from([PathBuf::new()]));
        while let Some(below) = unread.pop_front() {
            for entry in fs_err::read_dir(path.join(&below))? {
                let entry = entry?;
                let (relative, kind) = (below.join(entry.file_name()), entry.file_type()?);
                let name = slashed(&relative);
                if kind.is_dir()
                    && (known().any(|files| has_folder(files, &name))
                        || entered.contains(&relative))
                {
                    folders.push(relative.clone());
                    unread.push_back(relative);
                } else if !kind.is_dir() && known().any(|files| files.contains_key(&name)) {
                    marks.insert(name, mark(&entry.path(), kind)?);
                } else if !is_disposable(&relative) {
                    extras.push(relative);
                }
            }
        }
        extras.sort();
        folders.sort();
        Fingerprint::Tree(marks.into())
    } else {
        Fingerprint::File(mark(path, kind)?)
    };
    Ok(Some(Observed { fingerprint, value: None, split: None, extras, folders }))
}

pub fn is_disposable(path: &Path) -> bool {
    DISPOSABLE.iter().any(|name| path.ends_with(name))
}

/// Whether any of `files` lies below `folder`.
pub fn has_folder(files: &BTreeMap<String, FileHash>, folder: &str) -> bool {
    let inside = format!("{folder}/");
    files.range(inside.clone()..).next().is_some_and(|(name, _)| name.starts_with(&inside))
}

fn mark(path: &Path, kind: std::fs::FileType) -> Result<FileHash> {
    if kind.is_file() {
        Ok(FileHash::of(&Blob::open(path)?)?)
    } else {
        Ok(FileHash { digest: Digest::of(b"\0not a regular file"), executable: false })
    }
}

impl Observed {
    pub fn of_value(address: &Address, value: Value, claims: &[&Fingerprint]) -> Self {
        let met = claims.iter().rev().filter_map(|claim| {
            added_keys::split(address, &value, claim).map(|split| (*claim, split))
        });
        // Of two versions, the one that explains more of the value is the one that is there.
        let (claim, split) = met.min_by_key(|(_, split)| split.added.len()).unzip();
        Self {
            fingerprint: claim.cloned().unwrap_or_else(|| added_keys::fingerprint(address, &value)),
            value: Some(value),
            split,
            extras: Vec::new(),
            folders: Vec::new(),
        }
    }

    pub fn is(&self, wanted: &Fingerprint) -> bool {
        match (&self.fingerprint, wanted) {
            (Fingerprint::File(found), Fingerprint::File(wanted)) => found.satisfies(*wanted),
            (Fingerprint::Tree(found), Fingerprint::Tree(wanted)) => {
                found.len() == wanted.len()
                    && wanted.iter().all(|(name, wanted)| {
                        found.get(name).is_some_and(|found| found.satisfies(*wanted))
                    })
            }
            (found, wanted) => found == wanted,
        }
    }

    /// Whether all that is there is one of `known`, so that replacing it loses nothing.
    pub fn is_accounted_for(&self, known: &[&Fingerprint]) -> bool {
        match &self.fingerprint {
            Fingerprint::File(found) => known.iter().any(
                |known| matches!(known, Fingerprint::File(mark) if mark.digest == found.digest),
            ),
            Fingerprint::Tree(_) => {
                known.iter().any(|known| known.files().is_some())
                    && self.edited_files(known).next().is_none()
            }
            found => known.contains(&found),
        }
    }

    /// The files of a folder whose content is none of `known`'s.
    pub fn edited_files<'s>(&'s self, known: &'s [&Fingerprint]) -> impl Iterator<Item = &'s str> {
        let is_known = |name: &str, found: &FileHash| {
            known
                .iter()
                .filter_map(|known| known.files()?.get(name))
                .any(|mark| mark.digest == found.digest)
        };
        self.fingerprint
            .files()
            .into_iter()
            .flatten()
            .filter(move |(name, found)| !is_known(name, found))
            .map(|(name, _)| name.as_str())
    }
}
