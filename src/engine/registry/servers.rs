//! Adds a registry's servers to `[servers]`, and moves them to newer versions.

use anyhow::Result;
use indexmap::IndexMap;
use serde_json::json;

use super::table::{self, Made, Maker};
use crate::catalog::server_json::{ServerJson, VIA};
use crate::engine::candidates::Candidate;
use crate::engine::manifest::editor::LineChange;
use crate::engine::manifest::expand::Ask;
use crate::engine::manifest::servers;
use crate::engine::selection::{self, Requested};
use crate::engine::session::Session;
use crate::engine::transaction::Kept;
use crate::engine::updates::{Outdated, Updates, Withdrawal, Withdrawn};
use crate::formats::json::JsonObject;
use crate::mcp::input::Binding;
use crate::model::error::Failure;
use crate::model::names::{self, QualifiedId, Site};
use crate::registry::{Registry, ServerName, ServerVersion, Status};
use crate::resolve::answers::Answers;
use crate::resolve::select::FoundEntry;
use crate::source::Revision;
use crate::store::manifest::{self, Manifest, Provenance, REGISTRY_KEY, SERVERS};
use crate::store::record::Record;
use crate::store::state::State;

/// The tables that a command writes, by the server's name.
#[derive(Clone, Default)]
pub struct ServerTables(IndexMap<String, Made>);

/// The registry's server that `argument` names, unless a catalog or a path has that name.
pub fn wanted(session: &Session<'_>, state: &State, argument: &str) -> Option<ServerName> {
    let wanted = ServerName::parse(argument)?;
    let is_taken = !selection::is_source(session, state, &wanted.name)
        || session.machine.cwd.join(argument).exists();
    (!is_taken).then_some(wanted)
}

impl ServerTables {
    pub fn add(session: &Session<'_>, wanted: &[ServerName], flags: &Answers) -> Result<Self> {
        let mut tables = Self::default();
        for ServerName { name, version } in wanted {
            let (registry, site) = (session.registry()?, &session.site);
            let listed = registry.installable(name, version.as_deref())?;
            let manifest = tables.over(&*session.manifest(site)?);
            let name = name_in(&manifest, &listed.server)?;
            let maker = Maker { session, site, id: manifest::server_id(&name) };
            let own = manifest.servers.get(&name);
            let made = make(&maker, &registry, &listed, version.is_some(), own, flags)?;
            tables.0.insert(name, made);
        }
        Ok(tables)
    }

    /// Makes the tables of those `asks` again that came from a registry. One that cannot be made
    /// stays as it is.
    pub fn update(
        session: &Session<'_>,
        site: &Site,
        asks: &mut Vec<Ask>,
        flags: &Answers,
        kept: &mut Vec<Kept>,
    ) -> Result<Self> {
        let (mut tables, manifest) = (Self::default(), session.manifest(site)?);
        for (name, own) in &manifest.servers {
            let id = manifest::server_id(name);
            let is_asked = asks.iter().any(|ask| ask.pattern.is(&id));
            let Some(from) = Provenance::of(own).filter(|_| is_asked) else { continue };
            let maker = Maker { session, site, id: id.clone() };
            let made = session.registry_of(site, &from).and_then(|registry| {
                let listed =
                    registry.installable(&from.name, from.pinned.then_some(&from.version))?;
                make(&maker, &registry, &listed, from.pinned, Some(own), flags)
            });
            match made.map_err(|error| Failure::describe(&error)) {
                Ok(made) => _ = tables.0.insert(name.clone(), made),
                Err(failure) if failure.kind.is_final() => return Err(failure.into()),
                Err(failure) => {
                    asks.retain(|ask| !ask.pattern.is(&id));
                    kept.push(Kept { id, reason: super::in_one_line(failure), is_failure: true });
                }
            }
        }
        Ok(tables)
    }

    fn over(&self, manifest: &Manifest) -> Manifest {
        let mut manifest = manifest.clone();
        manifest.servers.extend(self.0.iter().map(|(name, it)| (name.clone(), it.table.clone())));
        manifest
    }

    fn entries(&self, manifest: &Manifest) -> Result<Vec<FoundEntry>> {
        if self.0.is_empty() {
            return Ok(Vec::new());
        }
        let catalog = servers::catalog(&self.over(manifest))?;
        let found = |name: &String| FoundEntry::new(&catalog, &manifest::server_id(name).entry);
        Ok(self.0.keys().filter_map(found).collect())
    }

    pub fn join(&self, session: &Session<'_>, requested: &mut Requested) -> Result<()> {
        requested.entries.extend(self.entries(&*session.manifest(&session.site)?)?);
        Ok(())
    }

    /// Points `asks` at the new tables. A table is shared, so all its assistants follow it.
    pub fn redirect(&self, manifest: &Manifest, asks: &mut [Ask]) -> Result<Vec<LineChange>> {
        for found in self.entries(manifest)? {
            let id = found.id();
            for ask in asks.iter_mut().filter(|ask| ask.pattern.is(&id)) {
                ask.assistants.extend(
                    manifest
                        .own_line(&id)
                        .into_iter()
                        .flat_map(|line| manifest.assistants_of(line)),
                );
                ask.roots = vec![found.clone()];
            }
        }
        Ok(self
            .0
            .iter()
            .map(|(name, it)| LineChange::Server(name.clone(), it.table.clone()))
            .collect())
    }

    /// The flags that no table has taken in.
    pub fn rest_of(&self, flags: &Answers) -> Answers {
        let is_taken = |name: &str| {
            self.0.values().any(|made| name == VIA || made.settings.contains_key(name))
        };
        let mut rest = flags.to_bindings();
        rest.retain(|name, _| !is_taken(name));
        rest.into()
    }

    /// Gives the servers their secrets' answers, and their notes for the plan.
    pub fn complete(&self, candidates: &mut [Candidate]) {
        for Candidate { spec, package, .. } in candidates {
            let id = &spec.key.id;
            if let Some(made) = self.0.get(id.name()).filter(|_| id.catalog == SERVERS) {
                spec.bindings.extend(made.secrets.clone());
                let package = std::sync::Arc::make_mut(package);
                package.left_out.extend(made.remarks.clone());
                package.cautions.extend(made.cautions.clone());
            }
        }
    }
}

/// The name that it has already, else the first that is free.
fn name_in(manifest: &Manifest, file: &ServerJson) -> Result<String, Failure> {
    let is_it =
        |table: &JsonObject| Provenance::of(table).is_some_and(|from| from.name == file.name);
    let known = manifest.servers.iter().find(|(_, table)| is_it(table)).map(|it| it.0.clone());
    let mut names = [file.local_name(), names::slug(&file.name).to_lowercase()].into_iter();
    known.or_else(|| names.find(|name| !manifest.servers.contains_key(name))).ok_or_else(|| {
        let (file, name) = (manifest.file_name(), file.local_name());
        Failure::request(format!("{file} has another server called {name}"))
            .hint("rename or remove that one")
    })
}

/// The table for `listed`, with the answers and the edits of the table that it replaces.
fn make(
    maker: &Maker<'_>,
    registry: &Registry,
    listed: &ServerVersion,
    pinned: bool,
    own: Option<&JsonObject>,
    flags: &Answers,
) -> Result<Made> {
    let (file, former) = (&listed.server, own.and_then(|own| Provenance::of(own).zip(Some(own))));
    let given = former.as_ref().map(|(from, own)| table::answers_in(own, from)).unwrap_or_default();
    let mut made = maker.make(file, &given, flags)?;
    let version = listed.version();
    if let Some((from, own)) = former {
        let mut own = own.clone();
        own.shift_remove(REGISTRY_KEY);
        let old = match from.version == version {
            true => None,
            false => registry.version(&from.name, &from.version)?,
        };
        let base = maker.remake(old.as_ref().map_or(file, |old| &old.server), &from, &given);
        match table::merged(&base.unwrap_or_default(), &own, &made.table) {
            Ok(table) => made.table = table,
            Err(_) if maker.session.options.overwrite => {}
            Err(key) => {
                let why = format!("\"{key}\" of {} was edited, and would change too", maker.id);
                let hint = "--overwrite drops your edits to its table";
                return Err(Failure::request(why).hint(hint).into());
            }
        }
    }
    let setting = |(name, binding): (&String, &Binding)| match binding {
        Binding::Values(values) if values.len() == 1 => (name.clone(), json!(values[0])),
        Binding::Values(values) => (name.clone(), json!(values)),
        _ => (name.clone(), json!([])),
    };
    let from = Provenance {
        name: file.name.clone(),
        version: version.to_owned(),
        pinned,
        via: made.via.clone(),
        url: (!registry.address.is_public()).then(|| registry.address.to_string()),
        settings: made.settings.iter().map(setting).collect(),
    };
    made.table.insert(REGISTRY_KEY.to_owned(), json!(from));
    if let Some((why, _)) = Manifest::server_fault(maker.id.name(), &made.table.clone().into()) {
        return Err(Failure::request(format!("{} cannot be installed: {why}", file.name)).into());
    }
    made.cautions.extend(listed.withdrawal());
    Ok(made)
}

/// Adds what the registries say of the installed servers that came from them.
pub fn compare(session: &Session<'_>, records: &[&Record], updates: &mut Updates) {
    let own = records.iter().filter(|record| record.id.catalog == SERVERS);
    let own: std::collections::BTreeSet<_> = own.map(|it| (&it.site, &it.id)).collect();
    for (site, id) in own {
        if let Err(error) = compare_one(session, site, id, updates) {
            updates.fail(SERVERS, &error);
        }
    }
}

fn compare_one(
    session: &Session<'_>,
    site: &Site,
    id: &QualifiedId,
    updates: &mut Updates,
) -> Result<()> {
    let manifest = session.manifest(site)?;
    let Some(from) = manifest.servers.get(id.name()).and_then(Provenance::of) else {
        return Ok(());
    };
    let (registry, scope) = (session.registry_of(site, &from)?, site.scope());
    let (latest, installed) = match registry.latest(&from.name)? {
        Some(latest) if latest.version() == from.version => (None, Some(latest)),
        latest => (latest, registry.version(&from.name, &from.version)?),
    };
    let withdrawal = match &installed {
        None => Some((Withdrawal::Vanished, "the registry no longer has it".to_owned())),
        Some(it) if it.status == Status::Deleted => {
            it.withdrawal().map(|why| (Withdrawal::Revoked, why))
        }
        Some(it) => it.withdrawal().map(|why| (Withdrawal::Deprecated, why)),
    };
    let withdrawn = |(status, reason)| Withdrawn { id: id.clone(), scope, status, reason };
    updates.withdrawn.extend(withdrawal.map(withdrawn));
    let revision =
        |version: &str| Revision { version: Some(version.into()), ..Revision::default() };
    if let Some(latest) = latest {
        let newest = Some(revision(latest.version()));
        let (wanted, beyond_pin) = if from.pinned { (None, newest) } else { (newest, None) };
        let (installed, pin) = (revision(&from.version), from.pinned.then_some(from.version));
        updates.outdated.push(Outdated {
            id: id.clone(),
            scope,
            package: None,
            installed,
            wanted,
            beyond_pin,
            pin,
        });
    }
    Ok(())
}
