//! A bundle's entries as files that stay in the archive until they are read. Nothing is unpacked
//! anywhere but its final place, so a run that is declined or killed has nothing to leave behind.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use super::archive::Archive;
use super::entry::{self, ZipKind};
use crate::formats::paths;
use crate::model::limits;
use crate::sys::blob::{Blob, Files, PackedFile};
use crate::sys::digest::Digest;
use crate::sys::{parallel, platform, progress};

struct ArchiveMember {
    archive: Arc<Archive>,
    index: usize,
}

impl PackedFile for ArchiveMember {
    fn reader(&self) -> io::Result<Box<dyn Read + '_>> {
        let reader = self.archive.reader(&self.archive.entries[self.index]);
        Ok(Box::new(reader.map_err(io::Error::other)?))
    }
}

impl Archive {
    /// Every file, checked against its checksum and hashed. A link becomes a copy of its target.
    pub fn into_files(self) -> Result<Files> {
        let archive = Arc::new(self);
        let read = || {
            let (mut files, mut links) = (Files::new(), BTreeMap::new());
            for (index, entry) in archive.entries.iter().enumerate() {
                match entry.kind {
                    ZipKind::File { executable } => {
                        let member = ArchiveMember { archive: archive.clone(), index };
                        let blob = Blob::packed(Arc::new(member), entry.size(), executable);
                        files.insert(entry.name.clone(), blob);
                    }
                    ZipKind::Link => {
                        let target = archive.link_target(entry).context(entry.name.clone())?;
                        links.insert(entry.name.clone(), destination(&entry.name, &target));
                    }
                    ZipKind::Folder => {}
                }
            }
            hash_all(&files)?;
            copy_linked(&mut files, links)?;
            check_case(&files)?;
            anyhow::Ok(files)
        };
        read().with_context(|| archive.path.display().to_string())
    }
}

/// On plain threads: the caller may hold a lock that other jobs of the shared pool are waiting for.
fn hash_all(files: &Files) -> Result<()> {
    let progress =
        progress::bytes(Some(files.values().map(Blob::size).sum()), "Reading the bundle");
    let at_once = parallel::cores().min(files.len() / 8);
    parallel::try_on_threads(&Vec::from_iter(files), at_once, |(name, blob)| {
        Digest::of_blob(blob).with_context(|| (*name).clone())?;
        progress.inc(blob.size());
        anyhow::Ok(())
    })?;
    Ok(())
}

/// The name that a link leads to. Its target is known to stay inside the bundle.
fn destination(link: &str, target: &str) -> String {
    let mut names: Vec<_> = link.split('/').collect();
    names.pop();
    for name in paths::names(target) {
        if name == ".." {
            names.pop();
        } else {
            names.push(name);
        }
    }
    names.join("/")
}

/// What lies in `folder`, by its path from there.
pub fn below<'m, T>(
    map: &'m BTreeMap<String, T>,
    folder: &str,
) -> impl Iterator<Item = (&'m str, &'m T)> {
    let prefix = if folder.is_empty() { String::new() } else { format!("{folder}/") };
    map.range(prefix.clone()..)
        .map_while(move |(name, value)| Some((name.strip_prefix(&prefix)?, value)))
}

/// A link is followed once no other lies on the way to its target, or inside that. One that leads
/// to nothing is dropped, as the server could not have used it.
fn copy_linked(files: &mut Files, mut links: BTreeMap<String, String>) -> Result<()> {
    let mut size: u64 = files.values().map(Blob::size).sum();
    for _ in 0..limits::LINK_HOPS {
        let waits = |target: &str| {
            let mut way = entry::parents(target).chain([target]);
            way.any(|name| links.contains_key(name)) || below(&links, target).next().is_some()
        };
        let (waiting, ready): (BTreeMap<String, String>, _) =
            links.clone().into_iter().partition(|(_, target)| waits(target));
        links = waiting;
        for (link, target) in ready {
            let inside = below(files, &target).map(|(name, blob)| (format!("{link}/{name}"), blob));
            let linked = files.get(&target).map(|blob| (link.clone(), blob)).into_iter();
            let copies: Vec<_> =
                linked.chain(inside).map(|(name, blob)| (name, blob.clone())).collect();
            size += copies.iter().map(|(_, blob)| blob.size()).sum::<u64>();
            files.extend(copies);
            ensure!(
                files.len() <= limits::TREE_FILES && size <= limits::ARCHIVE_BYTES,
                "with its links copied, the bundle is larger than the limit"
            );
        }
    }
    match links.into_keys().next() {
        Some(link) => bail!("`{link}` is a link that leads back to itself"),
        None => Ok(()),
    }
}

fn check_case(files: &Files) -> Result<()> {
    let mut folded = foldhash::HashSet::default();
    let mut names = files.keys().filter(|_| platform::NAMES_IGNORE_CASE);
    match names.find(|name| !folded.insert(name.to_lowercase())) {
        Some(name) => bail!("`{name}` differs only by case from another name"),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn linked(links: &[(&str, &str)]) -> Result<Vec<String>> {
        let mut files = Files::from([("lib/a".to_owned(), Blob::from_text("a"))]);
        let link = |(name, target): &(&str, &str)| ((*name).to_owned(), destination(name, target));
        copy_linked(&mut files, links.iter().map(link).collect())?;
        Ok(files.into_keys().collect())
    }

    #[test]
    fn links_to_files_folders_and_other_links_become_copies() {
        let links = [("bin/c", "../lib64/b"), ("lib/b", "a"), ("lib64", "lib"), ("lost", "gone")];
        assert_eq!(linked(&links).unwrap(), ["bin/c", "lib/a", "lib/b", "lib64/a", "lib64/b"]);
    }

    #[test]
    fn a_loop_of_links_is_refused() {
        for links in [&[("a", "b"), ("b", "a")][..], &[("lib/up", "..")]] {
            assert!(linked(links).unwrap_err().to_string().contains("back to itself"));
        }
    }
}
