//! Repositories behind a URL: what they advertise, and their commits in the cache.

use super::cache::Cache;
use super::git::Mirror;
use super::refs::{self, Pinned, Refs, Tip};
use super::{RemoteAddress, Revision, Tree, Want};
use crate::model::error::Failure;

pub fn open(
    cache: &Cache,
    mirror: &Mirror,
    pin: Option<&str>,
    want: &Want,
) -> anyhow::Result<(Revision, Tree)> {
    let address = mirror.address;
    let known = match (want, pin.and_then(refs::full_id)) {
        (Want::Exact(_), _) | (_, None) => cache.resolve_offline(address, pin, want)?,
        (_, Some(commit)) => Some(Revision::of_commit(commit, None)),
    };
    let revision = match known {
        Some(revision) => revision,
        None => {
            let revision = fetch_latest(mirror, pin)?;
            cache.remember(address, pin, &revision)?;
            revision
        }
    };
    let commit = refs::commit_of(&revision).ok_or_else(|| {
        Failure::request(format!("the revision recorded for {address} has no commit"))
    })?;
    if !mirror.has(commit) {
        if !cache.may_fetch(want) {
            return Err(cache.missing(&format!("{address} at {revision}")).into());
        }
        mirror.fetch_commit(commit)?;
    }
    let remedy = format!("the cache is damaged; delete {}", mirror.dir.display());
    Ok((revision, Tree::commit(&mirror.dir, commit, format!("{address}//"), remedy)?))
}

pub fn newest(cache: &Cache, mirror: &Mirror) -> anyhow::Result<Revision> {
    match cache.resolve_offline(mirror.address, None, &Want::Latest)? {
        Some(revision) => Ok(revision),
        None => Ok(released(mirror.advertised()?, mirror.address)?.revision()),
    }
}

fn fetch_latest(mirror: &Mirror, pin: Option<&str>) -> anyhow::Result<Revision> {
    let refs = mirror.advertised()?;
    let source = mirror.address.as_str();
    let choice = match pin {
        Some(pin) => refs.pinned(pin, source)?,
        None => Pinned::Named(released(refs, mirror.address)?),
    };
    match choice {
        Pinned::Named(tip) => {
            mirror.fetch_tip(&tip)?;
            Ok(tip.revision())
        }
        Pinned::Commit(prefix) => {
            let found = mirror.find_in_history(prefix, refs.object_format())?;
            Ok(Revision::of_commit(found.ok_or_else(|| refs.no_match(prefix, source))?, None))
        }
    }
}

/// Why the remote does not confirm that `revision` is what its version, or else `pin`, names.
pub fn mismatch(
    mirror: &Mirror,
    pin: Option<&str>,
    revision: &Revision,
) -> anyhow::Result<Option<String>> {
    let Some(commit) = refs::commit_of(revision) else { return Ok(None) };
    let name = revision.version.as_deref().or(pin).unwrap_or("HEAD");
    let is_commit = |id: &str| commit.to_string().starts_with(&id.to_ascii_lowercase());
    if revision.version.is_none() && refs::full_id(name).is_some() && is_commit(name) {
        return Ok(None);
    }
    let refs = mirror.advertised()?;
    // A tag and a branch may share a name, and only the pin can mean the branch.
    let spelt = match pin.filter(|pin| refs::is_named(pin, name)) {
        None if revision.version.is_some() => &format!("refs/tags/{name}"),
        pin => pin.unwrap_or(name),
    };
    Ok(match refs.pinned(spelt, "") {
        Ok(Pinned::Commit(id)) if revision.version.is_none() && is_commit(id) => None,
        Ok(Pinned::Named(tip)) if tip.is_tag() => tip.mismatch(commit),
        Ok(Pinned::Named(tip)) => (!mirror.leads_to(commit, &tip)?)
            .then(|| format!("that commit is not in the history of {name}")),
        _ => Some(format!("there is no tag or branch {name}")),
    })
}

fn released<'a>(refs: &'a Refs, address: &RemoteAddress) -> Result<Tip<'a>, Failure> {
    refs.released().ok_or_else(|| {
        if refs.has_branches() {
            Failure::environment(format!("{address} has no version tag and no default branch"))
                .hint("name a branch by adding #<branch> to the address")
        } else {
            Failure::environment(format!("{address} is an empty repository"))
                .hint("push a commit to it first")
        }
    })
}
