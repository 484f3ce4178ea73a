//! The skills that a web site publishes: those of its index, or a single `SKILL.md`.
//!
//! A site has no history. Its revision is the SHA-256 of a [`SkillDownloads`], which holds that of each
//! download; the cache keeps both by their hash, and checks them whenever it reads them.

mod archive;
mod index;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use self::archive::SkillFolder;
use self::index::{Index, SKILL_FILE, SkillArtifact, SkillIndex};
use super::cache::{self, Cache};
use super::download::{self, Downloader};
use super::locator::{INDEX_FILE, INDEX_FOLDERS};
use super::tree::{MemoryFile, MemoryFiles};
use super::{PARALLEL_FETCHES, RemoteAddress, Revision, Tree, Want};
use crate::model::error::Failure;
use crate::model::{limits, text};
use crate::sys::{digest, parallel};

/// What the skill of a single `SKILL.md` is listed as. Its header gives it a name.
const LONE_SKILL: &str = "skill";

/// The downloads of each skill; none for one that cannot be used. Locks hold the hash of its JSON,
/// so that must stay as it is.
type SkillDownloads = BTreeMap<String, Vec<Download>>;

#[derive(Serialize, Deserialize)]
struct Download {
    file: Option<String>,
    sha256: String,
}

/// What went wrong in a fetch, short of the whole site.
#[derive(Default)]
struct FetchProblems {
    by_skill: BTreeMap<String, Failure>,
    warnings: Vec<String>,
}

/// The index below `address`, else the one at the top of its host.
pub fn discover(
    cache: &Cache,
    address: &RemoteAddress,
    only: Option<&str>,
) -> Option<RemoteAddress> {
    let url = address.url()?;
    let mut bases = vec![url.path().trim_end_matches('/'), ""];
    bases.dedup();
    let paths =
        bases.iter().flat_map(|base| INDEX_FOLDERS.map(|it| format!("{base}{it}{INDEX_FILE}")));
    let client = Downloader::new(cache, address).ok()?;
    paths.filter_map(|path| address.with_path(&path)).find(|index| match index.url() {
        _ if cache.offline => cache.last(index, only).is_some(),
        // Many sites answer any path with a page.
        Some(url) => (client.bytes(url, limits::SITE_INDEX_BYTES))
            .is_ok_and(|(_, bytes)| Index::parse(&bytes).is_ok()),
        None => false,
    })
}

/// With `only`, the tree is that skill's folder and the revision covers nothing else.
pub fn open(
    cache: &Cache,
    address: &RemoteAddress,
    only: Option<&str>,
    want: &Want,
) -> Result<(Revision, Tree, Vec<String>)> {
    let known = cache.resolve_offline(address, only, want)?;
    let expected = known.map(|it| it.sha256.unwrap_or_default().to_ascii_lowercase());
    let cached = expected.as_ref().and_then(|sha256| {
        Some((
            serde_json::from_slice::<SkillDownloads>(&read(cache, sha256)?).ok()?,
            sha256.clone(),
        ))
    });
    let (listing, sha256, problems) = match cached {
        Some((listing, sha256)) => {
            let is_missing = |it: &Download| read(cache, &it.sha256).is_none();
            let should_fetch = cache.may_fetch(want) && listing.values().flatten().any(is_missing);
            // Whatever the site has become, the skills that are cached can be read.
            let fetched = should_fetch.then(|| fetch(cache, address, only).ok()).flatten();
            (listing, sha256, fetched.map(|(_, problems)| problems).unwrap_or_default())
        }
        None if !cache.may_fetch(want) => return Err(cache.missing(address.as_str()).into()),
        None => {
            let (listing, problems) =
                fetch(cache, address, only).with_context(|| format!("cannot read {address}"))?;
            let sha256 = keep(cache, &serde_json::to_vec(&listing)?)?;
            match expected {
                Some(expected) if expected != sha256 => {
                    return Err(download::changed(address, &expected, &sha256));
                }
                Some(_) => {}
                None => cache.remember(address, only, &Revision::of_archive(sha256.clone()))?,
            }
            (listing, sha256, problems)
        }
    };
    let members = members(cache, &listing, &problems)?;
    let mut tree = Tree::memory(members, format!("{address}//"), limits::SITE_BYTES);
    if let Some(name) = only.or((!is_index(address)).then_some(LONE_SKILL)) {
        tree = tree.subtree(&format!("skills/{name}"))?;
    }
    Ok((Revision::of_archive(sha256), tree, problems.warnings))
}

fn is_index(address: &RemoteAddress) -> bool {
    address.url().is_some_and(|url| url.path().ends_with(INDEX_FILE))
}

/// Downloads what the cache lacks of the site as it is now.
fn fetch(
    cache: &Cache,
    address: &RemoteAddress,
    only: Option<&str>,
) -> Result<(SkillDownloads, FetchProblems)> {
    let (client, mut problems) = (Downloader::new(cache, address)?, FetchProblems::default());
    let mut skills = if is_index(address) {
        let (url, bytes) = client.bytes(client.first.clone(), limits::SITE_INDEX_BYTES)?;
        let index = Index::parse(&bytes).context("this is not an index of skills")?;
        index.skills(&url, &mut problems.warnings)?
    } else {
        let (file, url) = (Some(SKILL_FILE.to_owned()), client.first.clone());
        SkillIndex::from([(
            LONE_SKILL.to_owned(),
            Ok(vec![SkillArtifact { file, url, sha256: None }]),
        )])
    };
    if let Some(name) = only {
        let names = Vec::from_iter(skills.keys().cloned());
        skills.retain(|listed, _| listed == name);
        let absent = Failure::request(format!("there is no skill {name}"));
        ensure!(!skills.is_empty(), absent.hint(format!("there are {}", text::some_of(&names))));
    }
    let (skills, total) = (Vec::from_iter(skills), AtomicU64::new(0));
    let get = |(_, artifacts): &(String, Result<Vec<SkillArtifact>>)| {
        let artifacts = artifacts.as_ref().map_err(Failure::describe)?;
        artifacts.iter().map(|artifact| get(cache, &client, artifact, &total)).collect()
    };
    let fetched: Vec<Result<Vec<_>>> = parallel::on_threads(&skills, PARALLEL_FETCHES, get);
    check_total(total.into_inner())?;
    let mut listing = SkillDownloads::new();
    for ((name, artifacts), downloads) in skills.into_iter().zip(fetched) {
        let downloads = match downloads {
            Ok(downloads) => downloads,
            Err(error) if only.is_some() || !is_index(address) => return Err(error),
            Err(error) => {
                problems.by_skill.insert(name.clone(), Failure::describe(&error));
                // With the index's own digests, a failed download does not change the revision.
                let declared =
                    |it: SkillArtifact| Some(Download { sha256: it.sha256?, file: it.file });
                artifacts.into_iter().flatten().filter_map(declared).collect()
            }
        };
        listing.insert(name, downloads);
    }
    Ok((listing, problems))
}

fn get(
    cache: &Cache,
    client: &Downloader,
    artifact: &SkillArtifact,
    total: &AtomicU64,
) -> Result<Download> {
    let SkillArtifact { file, url, sha256: declared } = artifact;
    if let Some(sha256) = declared.clone().filter(|sha256| read(cache, sha256).is_some()) {
        return Ok(Download { file: file.clone(), sha256 });
    }
    check_total(total.load(Ordering::Relaxed))?;
    let shown = RemoteAddress::from_url(url.clone());
    let (_, bytes) = (client.bytes(url.clone(), limits::SITE_SKILL_BYTES))
        .with_context(|| format!("cannot download {shown}"))?;
    total.fetch_add(bytes.len() as u64, Ordering::Relaxed);
    if declared.as_ref().is_some_and(|declared| *declared != digest::sha256(&bytes)) {
        let failure =
            Failure::environment(format!("{shown} does not match its digest in the index"));
        return Err(failure.hint("try again later; if this repeats, tell the site's owner").into());
    }
    Ok(Download { file: file.clone(), sha256: keep(cache, &bytes)? })
}

fn check_total(bytes: u64) -> Result<()> {
    let limit = limits::SITE_BYTES;
    ensure!(bytes <= limit, "the site's skills are over the limit of {} MiB", limit >> 20);
    Ok(())
}

/// A skill that cannot be had stays in the tree, so that it fails alone and is not taken for gone.
fn members(
    cache: &Cache,
    listing: &SkillDownloads,
    problems: &FetchProblems,
) -> Result<MemoryFiles> {
    let (mut members, mut total) = (MemoryFiles::new(), 0);
    for (name, downloads) in listing {
        let files = match unpack(cache, name, downloads) {
            Ok(folder) => {
                total += folder.bytes;
                check_total(total)?;
                folder.members
            }
            Err(error) => {
                let failure = problems.by_skill.get(name).cloned();
                let failure = failure.unwrap_or_else(|| Failure::describe(&error));
                MemoryFiles::from([(SKILL_FILE.to_owned(), MemoryFile::Unreadable(failure))])
            }
        };
        members.extend(files.into_iter().map(|(path, it)| (format!("skills/{name}/{path}"), it)));
    }
    Ok(members)
}

fn unpack(cache: &Cache, name: &str, downloads: &[Download]) -> Result<SkillFolder> {
    let mut folder = SkillFolder::default();
    for Download { file, sha256 } in downloads {
        let bytes =
            read(cache, sha256).ok_or_else(|| cache.missing(&format!("the skill {name}")))?;
        match file {
            Some(path) => folder.add_file(path, &bytes[..], 0)?,
            None => folder.add_archive(&bytes)?,
        }
    }
    let is_skill = folder.members.contains_key(SKILL_FILE);
    ensure!(is_skill, "the skill {name} has no {SKILL_FILE} at its top");
    Ok(folder)
}

fn cached_path(cache: &Cache, sha256: &str) -> PathBuf {
    cache.downloads().join(sha256)
}

/// A damaged file counts as none.
fn read(cache: &Cache, sha256: &str) -> Option<Vec<u8>> {
    let path = text::is_hex(sha256, 64).then(|| cached_path(cache, sha256))?;
    std::fs::read(path).ok().filter(|bytes| digest::sha256(bytes) == sha256)
}

fn keep(cache: &Cache, bytes: &[u8]) -> Result<String> {
    let sha256 = digest::sha256(bytes);
    cache::write(&cached_path(cache, &sha256), bytes).map(|()| sha256)
}
