//! Keeps `rigger.toml`, its lock and the commands in step.

pub mod answers;
pub mod declaration;
pub mod editor;
pub mod expand;
pub mod lines;
pub mod servers;

use std::collections::hash_map::Entry;
use std::sync::Arc;

use anyhow::Result;
use foldhash::HashMap;

use super::catalogs::CatalogRef;
use super::session::Session;
use crate::model::names::{QualifiedId, Site};
use crate::resource::disk::Disk;
use crate::source::{Locator, Revision, Want};
use crate::store::coverage::Coverage;
use crate::store::lockfile;
use crate::store::manifest::{self, Manifest, Pattern, Source};
use crate::store::record::{Origin, Record};
use crate::sys::digest::Digest;
use crate::sys::machine::Machine;

impl Session<'_> {
    /// The site's manifest as `disk` has it; without a file, an empty one.
    pub fn manifest_on(&self, disk: &Disk<'_>, site: &Site) -> Result<Arc<Manifest>> {
        let path = manifest::path(&self.machine, site);
        disk.confine(&path, site)?;
        let (text, home) = (disk.merged_text(&path)?, &self.machine.home);
        let parent = match site {
            Site::User => None,
            Site::Project(root) => manifest::enclosing(root, home).first().copied(),
            Site::Local(root) => Some(&**root),
        };
        let parent = parent.map(|root| self.manifest_on(disk, &Site::Project(root.to_owned())));
        let parent = parent.transpose()?;
        let read = || {
            let mut start = parent
                .as_ref()
                .map_or_else(|| Manifest::empty(&path), |it| it.passed_on(&path, home));
            if site.is_local() && text.is_some() {
                start.fall_back_on(&crate::plan::lock::read_at(disk, site)?.unwrap_or_default());
            }
            let mut own = if let Some(text) = &text { start.read(text)? } else { start };
            if let (Some(team), Site::Local(root)) = (&parent, site) {
                own.lay_over(team, &crate::plan::lock::read(disk, root)?.unwrap_or_default());
            }
            anyhow::Ok(Arc::new(own))
        };
        let texts = [text.as_deref(), parent.as_ref().and_then(|it| it.text.as_deref())];
        let manifest =
            self.manifests.try_get((site.clone(), texts.map(|it| it.map(Digest::of))), read)?;
        self.warn_once(manifest.warnings.clone());
        Ok(manifest)
    }

    pub fn manifest(&self, site: &Site) -> Result<Arc<Manifest>> {
        self.manifest_on(&self.disk(), site)
    }

    /// The manifest's sources that were given their names, and not just typed.
    pub fn named_sources(&self, site: &Site) -> Result<Vec<(String, Locator)>> {
        let manifest = self.manifest(site)?;
        if manifest.sources.is_empty() {
            return Ok(Vec::new());
        }
        let lock = crate::plan::lock::read_at(&Disk::new(&self.machine), site)?.unwrap_or_default();
        let locked = lock.sources();
        let named = manifest
            .sources
            .iter()
            .filter(|(name, _)| locked.get(name.as_str()).is_some_and(|it| it.registered));
        named.map(|(name, it)| Ok((name.clone(), locator(&self.machine, &manifest, it)?))).collect()
    }

    /// The newest version that `source` allows. `known` is how it was read before, if it was.
    pub fn declared(
        &self,
        manifest: &Manifest,
        name: &str,
        source: &Source,
        known: Option<&Origin>,
    ) -> Result<CatalogRef> {
        let locator = locator(&self.machine, manifest, source)?;
        let known = known.filter(|origin| origin.location == locator.location());
        if known.is_none() {
            self.check_spelling(manifest, source, &locator)?;
        }
        let registered = known.map_or(name != manifest::SERVERS, |origin| origin.registered);
        let is_folder = known.is_some_and(|origin| origin.revision == Revision::default());
        let want = match (registered, is_folder && locator.pin.is_none()) {
            (true, _) => Want::Released,
            (false, true) => Want::Worktree,
            (false, false) => Want::Latest,
        };
        Ok(CatalogRef::new(name, locator, want, registered))
    }
}

/// Where the manifest says that `record` comes from. An entry that is not held itself follows the
/// held pack or entry that brought it.
pub fn source_of(manifest: &Manifest, Record { id, source, .. }: &Record) -> Option<Source> {
    let own = Pattern::from(id);
    let has_brought_it = |(pattern, line): &(&Pattern, &manifest::ManifestLine)| {
        pattern.source == id.catalog && line.pin.is_some() && line.pin == source.pin
    };
    let may_be_held = source.pin.is_some()
        && !manifest.lines.get(&own).is_some_and(manifest::ManifestLine::is_held);
    let held = manifest.lines.iter().take_while(|_| may_be_held).find(has_brought_it);
    manifest.source_of(held.map_or(&own, |(pattern, _)| pattern))
}

pub fn locator(machine: &Machine, manifest: &Manifest, source: &Source) -> Result<Locator> {
    let locator = Locator::parse(&source.url, manifest.dir(), &machine.home)?;
    Ok(Locator { pin: source.pin.clone().or(locator.pin.clone()), ..locator })
}

/// The sources of a manifest's lines in the form that a lock has them, so that the two compare.
pub struct Origins(HashMap<Source, Source>);

impl Origins {
    pub fn of(machine: &Machine, manifest: &Manifest) -> Result<Self> {
        let mut origins = HashMap::default();
        let whole = manifest.sources.keys().map(|name| Pattern::all_of(name));
        for pattern in manifest.lines.keys().cloned().chain(whole) {
            let both = [manifest.source_of(&pattern), manifest.source(&pattern.source)];
            for source in both.into_iter().flatten() {
                if let Entry::Vacant(slot) = origins.entry(source) {
                    let locator = locator(machine, manifest, slot.key())
                        .map_err(|error| manifest.failure(&pattern, &format!("{error:#}")))?;
                    slot.insert(portable(machine, manifest, &locator));
                }
            }
        }
        Ok(Self(origins))
    }

    /// What rigger has just written is in that form already.
    pub fn get(&self, source: Option<Source>) -> Option<Source> {
        source.map(|source| self.0.get(&source).cloned().unwrap_or(source))
    }

    /// Whether the locked members of a line, and what they require, come from where it says.
    pub fn are_met(&self, cover: &Coverage<'_>, pattern: &Pattern) -> bool {
        let Coverage { manifest, lock, .. } = *cover;
        let is_met = |id: &QualifiedId| {
            let source =
                self.get(cover.deciding(id).and_then(|line| manifest.source_of(&line.or_own(id))));
            source.is_some_and(|Source { url, pin }| {
                let mut origins = lock.of_id(id).map(|(_, locked)| &locked.source);
                // Assistants may have got an entry at different versions before there was a manifest.
                origins.clone().all(|it| it.location == url) && origins.any(|it| it.pin == pin)
            })
        };
        let is_from_known_place = |id: &QualifiedId| {
            let places = [manifest.source_of(pattern), manifest.source_of(&id.into())];
            let places: Vec<_> = places.into_iter().filter_map(|it| self.get(it)).collect();
            lock.of_id(id).all(|(_, it)| places.iter().any(|place| place.url == it.source.location))
        };
        let mut members = cover.members(pattern);
        members.retain(|id| lock.of_id(id).next().is_some());
        let required = members.iter().flat_map(|id| lock.of_id(id)).flat_map(|it| &it.1.requires);
        members.iter().all(is_met) && required.into_iter().all(is_from_known_place)
    }
}

pub fn portable(machine: &Machine, manifest: &Manifest, locator: &Locator) -> Source {
    let url = lockfile::portable_location(locator, manifest.dir(), &machine.home);
    Source { url, pin: locator.pin.clone() }
}

impl From<&Origin> for Source {
    fn from(origin: &Origin) -> Self {
        Self { url: origin.location.clone(), pin: origin.pin.clone() }
    }
}

/// The lines that were added or changed since the lock was written, and the personal ones with an
/// entry that `can_follow` the team to another version.
pub fn stale_lines(
    machine: &Machine,
    basis: &declaration::Basis,
    can_follow: impl Fn(&QualifiedId) -> bool,
) -> Result<Vec<Pattern>> {
    let manifest = &basis.manifest;
    let (cover, origins) = (basis.cover(), Origins::of(machine, manifest)?);
    let lags = |it: &Pattern| {
        basis.site.is_local()
            && cover.members(it).iter().any(|id| basis.lags_team(id) && can_follow(id))
    };
    let is_stale =
        |it: &&Pattern| !cover.is_resolved(it) || !origins.are_met(&cover, it) || lags(it);
    Ok(manifest.lines.keys().filter(is_stale).cloned().collect())
}
