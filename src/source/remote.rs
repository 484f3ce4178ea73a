//! Repositories behind a URL: what they advertise, and their commits in the cache.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use git2::Oid;

use super::cache::Cache;
use super::git::{Git, Mirror};
use super::refs::{self, Choice, Refs, Tip};
use super::{Address, Revision, Tree, Want};
use crate::error::Failure;

type Advertised = OnceLock<Result<Arc<Refs>, Failure>>;

pub struct Remotes {
    pub git: Git,
    /// Several sources are often folders of one repository.
    advertised: Mutex<HashMap<Address, Arc<Advertised>>>,
}

impl Remotes {
    pub fn new(interactive: bool) -> Self {
        Self { git: Git::new(interactive), advertised: Mutex::default() }
    }

    pub fn open(
        &self,
        cache: &Cache,
        address: &Address,
        pin: Option<&str>,
        want: &Want,
    ) -> anyhow::Result<(Revision, Tree)> {
        let mirror = Mirror::new(&self.git, address, cache.repository(address));
        let settled = match (want, pin.and_then(refs::full_id)) {
            (Want::Exact(_), _) | (_, None) => cache.settled(address, pin, want)?,
            (_, Some(commit)) => Some(Revision::of_commit(commit, None)),
        };
        let revision = match settled {
            Some(revision) => revision,
            None => {
                let revision = self.fetch_latest(&mirror, pin)?;
                cache.remember(address, pin, &revision)?;
                revision
            }
        };
        let commit = revision.commit.as_deref().and_then(refs::full_id).ok_or_else(|| {
            Failure::request(format!("the revision recorded for {address} has no commit"))
        })?;
        if !mirror.has(commit) {
            if !cache.may_fetch(want) {
                return Err(cache.missing(&format!("{address} at {revision}")).into());
            }
            mirror.fetch_commit(commit)?;
        }
        Ok((revision, Tree::commit(&mirror.dir, commit, format!("{address}//"))?))
    }

    pub fn newest(&self, cache: &Cache, address: &Address) -> anyhow::Result<Revision> {
        if let Some(revision) = cache.settled(address, None, &Want::Latest)? {
            return Ok(revision);
        }
        let refs = self.refs(&Mirror::new(&self.git, address, cache.repository(address)))?;
        Ok(released(&refs, address)?.revision())
    }

    fn fetch_latest(&self, mirror: &Mirror, pin: Option<&str>) -> anyhow::Result<Revision> {
        let refs = self.refs(mirror)?;
        let source = mirror.address.as_str();
        let choice = match pin {
            Some(pin) => refs.pinned(pin, source)?,
            None => Choice::Named(released(&refs, mirror.address)?),
        };
        match choice {
            Choice::Named(tip) => {
                mirror.fetch_tip(&tip)?;
                Ok(tip.revision())
            }
            Choice::Commit(prefix) => {
                let found: Option<Oid> = mirror.find_in_history(prefix, refs.object_format())?;
                let commit = found.ok_or_else(|| refs.no_match(prefix, source))?;
                Ok(Revision::of_commit(commit, None))
            }
        }
    }

    fn refs(&self, mirror: &Mirror) -> Result<Arc<Refs>, Failure> {
        let mut all = self.advertised.lock().unwrap_or_else(PoisonError::into_inner);
        let slot = all.entry(mirror.address.clone()).or_default().clone();
        drop(all);
        slot.get_or_init(|| mirror.advertised().map(Arc::new)).clone()
    }
}

fn released<'a>(refs: &'a Refs, address: &Address) -> Result<Tip<'a>, Failure> {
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
