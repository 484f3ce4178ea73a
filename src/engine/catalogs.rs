//! Which source, at which revision, a catalog or a record stands for; and opening it.

use std::sync::Arc;

use anyhow::Result;
use indexmap::{IndexMap, IndexSet};

use super::manifest;
use super::session::Session;
use crate::catalog::Catalog;
use crate::model::error::{Failure, FailureKind};
use crate::model::names::{Nature, Site};
use crate::model::text;
use crate::source::{Gone, Locator, Snapshot, SourcePlace, Want};
use crate::store::config::{self, Config, Registered};
use crate::store::lockfile;
use crate::store::record::{Origin, Record};
use crate::sys::machine::Machine;

/// A catalog to open, under the name that its ids get.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct CatalogRef {
    pub name: String,
    pub locator: Locator,
    pub want: Want,
    pub registered: bool,
    pub plugin_commit: Option<String>,
}

impl CatalogRef {
    pub fn new(name: &str, locator: Locator, want: Want, registered: bool) -> Self {
        Self { name: name.to_owned(), locator, want, registered, plugin_commit: None }
    }

    /// A project's own folder is read as it is. The project's commit fixes it already, and another
    /// commit in the lock would be lost to a rebase or a shallow clone.
    #[must_use]
    pub fn at(self, machine: &Machine, site: &Site) -> Self {
        let is_own = matches!(self.locator.place, SourcePlace::Path(_))
            && site
                .project()
                .is_some_and(|root| lockfile::is_reachable(&self.locator, root, &machine.home));
        if is_own && self.locator.pin.is_none() {
            Self { want: Want::Worktree, ..self }
        } else {
            self
        }
    }
}

impl Session<'_> {
    pub fn registered(&self, catalog: &Registered, want: Want) -> Result<CatalogRef> {
        Ok(CatalogRef::new(&catalog.name, catalog.locator(&self.machine)?, want, true))
    }

    /// The source of `record` at the very revision that is installed.
    pub fn as_installed(&self, record: &Record) -> Result<CatalogRef> {
        let origin = &record.source;
        Ok(CatalogRef {
            name: record.id.catalog.clone(),
            locator: origin.locator(&self.machine)?,
            want: Want::Exact(origin.revision.clone()),
            registered: origin.registered,
            plugin_commit: origin.plugin_commit.clone(),
        })
    }

    /// The source that updates of `record` come from.
    pub fn upstream(&self, record: &Record) -> Result<CatalogRef> {
        Ok(self.recorded_upstream(record)?.at(&self.machine, &record.site))
    }

    fn recorded_upstream(&self, record: &Record) -> Result<CatalogRef> {
        let Origin { location, registered, revision, .. } = &record.source;
        let (name, manifest) = (&record.id.catalog, self.manifest(&record.site)?);
        if let Some(source) =
            manifest::source_of(&manifest, record).filter(|_| manifest.text.is_some())
        {
            return self.declared(&manifest, name, &source, Some(&record.source));
        }
        // A cloned project's config must never redirect what the user installed for themselves.
        let config = if record.site == Site::User { &self.user_config } else { &self.config };
        if let Some(catalog) = config.catalog(name).filter(|_| *registered) {
            let mut wanted = self.registered(catalog, Want::Released)?;
            // A teammate's own config has no say in the project's source or pin.
            let overrides =
                record.site.team().is_none() || catalog.project.is_some() || location.is_empty();
            if overrides || wanted.locator.location() == *location {
                wanted.locator.pin =
                    wanted.locator.pin.or(record.source.pin.clone().filter(|_| !overrides));
                return Ok(wanted);
            }
        }
        if location.is_empty() {
            let failure = Failure::request(format!("the source of \"{name}\" is unknown"));
            return Err(failure
                .hint(format!("register it: rigger catalog add {name} <url>"))
                .into());
        }
        let want = match (revision.commit.is_some() || revision.sha256.is_some(), registered) {
            (false, _) => Want::Worktree,
            (true, true) => Want::Released,
            (true, false) => Want::Latest,
        };
        Ok(CatalogRef::new(name, record.source.locator(&self.machine)?, want, *registered))
    }

    /// What to do if `error` means that the pin that `records` share names nothing any more.
    pub fn repin_hint(&self, records: &[&Record], error: &anyhow::Error) -> Option<String> {
        let is_gone = error.is::<Gone>() || Failure::describe(error).kind == FailureKind::Request;
        let Record { id, site, source, .. } = records.first()?;
        source.pin.as_ref().filter(|_| is_gone)?;
        let (name, scope) = (&id.catalog, site.scope());
        let then_update = format!("then run `rigger update --scope {scope}`");
        let declared = self.manifest(site).ok().filter(|it| it.sources.contains_key(name));
        let step = if let Some(declared) = declared {
            let file = self.machine.show(&declared.path, site);
            format!("set the ref of \"{name}\" in {file}, {then_update}")
        } else if !source.registered {
            let source = text::shell_word(&format!("{}#<ref>", source.location)).into_owned();
            // A lib cannot be named; it comes with what requires it.
            let named = records.iter().filter(|record| record.nature != Nature::Lib);
            let ids: IndexSet<_> = named.map(|record| &record.id).collect();
            let assistants: IndexSet<_> = records.iter().map(|record| record.assistant).collect();
            let (ids, assistants) = (text::join(ids, " "), text::join(assistants, ","));
            format!("run `rigger install {source} {ids} --scope {scope} --assistant {assistants}`")
        } else if !site.is_local()
            && Config::load(&self.machine, site).ok()?.catalog(name).is_some()
        {
            let file = self.machine.show(&config::path(&self.machine, site), site);
            format!("set the \"ref\" of \"{name}\" in {file}, {then_update}")
        } else {
            let url = text::shell_word(&source.location);
            format!(
                "run `rigger catalog add {name} {url} --ref <ref> --scope {scope}`, {then_update}"
            )
        };
        Some(format!("to follow another ref, {step}"))
    }

    /// Fetches in parallel; the results are in the order of `refs`.
    pub fn open(&self, refs: &[CatalogRef]) -> Vec<Result<Arc<Catalog>>> {
        let own: Vec<_> =
            refs.iter().map(|it| manifest::servers::open(self, &it.name, &it.locator)).collect();
        let others =
            refs.iter().zip(&own).filter(|(_, own)| own.is_none()).map(|(wanted, _)| wanted);
        let others: Vec<_> = others.collect();
        let requests: Vec<_> =
            others.iter().map(|it| (it.locator.clone(), it.want.clone())).collect();
        let read = |(wanted, snapshot): (&CatalogRef, Result<_>)| {
            let mut catalog = Catalog::read(&wanted.name, snapshot?)?;
            catalog.registered = wanted.registered;
            catalog.plugin_commit.clone_from(&wanted.plugin_commit);
            catalog.snapshot.warnings.iter().for_each(|warning| self.dialog.warn(warning));
            Ok(Arc::new(catalog))
        };
        let mut opened = others.into_iter().zip(self.sources.open_all(&requests)).map(read);
        own.into_iter().filter_map(|own| own.or_else(|| opened.next())).collect()
    }

    pub fn open_one(&self, wanted: CatalogRef) -> Result<Arc<Catalog>> {
        self.open(&[wanted]).remove(0)
    }

    /// Groups the records by the catalog that `source_of` gives them, and opens each catalog once.
    pub fn open_for<'r>(
        &self,
        records: &[&'r Record],
        source_of: impl Fn(&Self, &Record) -> Result<CatalogRef>,
    ) -> Vec<(Vec<&'r Record>, Result<Arc<Catalog>>)> {
        let mut by_origin: IndexMap<_, Vec<&Record>> = IndexMap::new();
        let mut manifests = foldhash::HashMap::default();
        for record in records {
            let manifest =
                manifests.entry(&record.site).or_insert_with(|| self.manifest(&record.site).ok());
            let declared = manifest.as_ref().and_then(|it| manifest::source_of(it, record));
            let origin = (&record.site, &record.id.catalog, &record.source, declared);
            by_origin.entry(origin).or_default().push(record);
        }
        let (mut by_source, mut unknown) = (IndexMap::<_, Vec<_>>::new(), Vec::new());
        for records in by_origin.into_values() {
            match source_of(self, records[0]) {
                Ok(source) => by_source.entry(source).or_default().extend(records),
                Err(error) => unknown.push((records, Err(error))),
            }
        }
        let (sources, groups): (Vec<_>, Vec<_>) = by_source.into_iter().unzip();
        groups.into_iter().zip(self.open(&sources)).chain(unknown).collect()
    }

    /// The named catalogs, from the cache unless `remote`: those in the manifests, and
    /// the config's others. One that is not there is passed over, and one that cannot be read goes
    /// to `broken`.
    pub fn catalogs_at_hand(
        &self,
        remote: bool,
        broken: &mut Vec<anyhow::Error>,
    ) -> Result<Vec<Arc<Catalog>>> {
        let want = if remote { Want::Released } else { Want::Cached };
        let mut named = IndexMap::new();
        for catalog in self.config.catalogs() {
            named.insert(catalog.name.clone(), catalog.locator(&self.machine)?);
        }
        for site in [Site::User, self.project()] {
            match self.named_sources(&site) {
                Ok(sources) => named.extend(sources),
                Err(error) => broken.push(error),
            }
        }
        let requests: Vec<_> = named.values().map(|it| (it.clone(), want.clone())).collect();
        let mut catalogs = Vec::new();
        for (name, snapshot) in named.keys().zip(self.sources.open_all(&requests)) {
            let read = |snapshot: Snapshot| {
                let catalog = Catalog::read(name, snapshot.clone());
                snapshot.check_fetched()?;
                Ok(catalog)
            };
            match snapshot.and_then(read) {
                Ok(Ok(catalog)) => catalogs.push(Arc::new(catalog)),
                Ok(Err(error)) => broken.push(error.context(format!("catalog \"{name}\""))),
                Err(error) => self.dialog.warn(&format!(
                    "the required entries of \"{name}\" are not checked: {error:#}"
                )),
            }
        }
        Ok(catalogs)
    }
}

pub fn origin_of(catalog: &Catalog) -> Origin {
    let locator = &catalog.snapshot.locator;
    Origin {
        location: locator.location(),
        pin: locator.pin.clone(),
        registered: catalog.registered,
        revision: catalog.snapshot.revision.clone(),
        ..Origin::default()
    }
}
