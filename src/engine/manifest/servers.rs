//! A manifest's `[servers]`, as a catalog like any other.

use std::sync::Arc;

use anyhow::Result;
use indexmap::IndexMap;
use serde_json::{Map, Value, json};

use super::editor::LineChange;
use crate::catalog::{self, Catalog};
use crate::engine::selection::{Requested, RequestedLines};
use crate::engine::session::Session;
use crate::engine::updates;
use crate::model::error::Failure;
use crate::resolve::select::FoundEntry;
use crate::source::{Locator, Revision, Snapshot, SourceContent, SourcePlace};
use crate::store::manifest::{Manifest, Pattern, SERVERS, server_id, without_provenance};
use crate::sys::blob;
use crate::sys::machine::is_manifest;

pub fn catalog(manifest: &Manifest) -> Result<Arc<Catalog>> {
    let path = manifest.path.clone();
    let snapshot = Snapshot {
        locator: Locator { place: SourcePlace::Path(path.clone()), subdir: None, pin: None },
        revision: Revision::default(),
        content: SourceContent::File(path),
        warnings: Vec::new(),
    };
    let servers = manifest.servers.iter().map(|(name, it)| (name, without_provenance(&json!(it))));
    let text = json!({ "mcpServers": serde_json::Value::from_iter(servers) }).to_string();
    Catalog::of_servers(
        SERVERS,
        snapshot,
        catalog::CatalogText { path: manifest.file_name(), text },
    )
    .map(Arc::new)
}

/// What to install so that the session's manifest gets these servers, new or in place of its own.
pub fn requested(
    session: &Session<'_>,
    servers: IndexMap<String, Map<String, Value>>,
) -> Result<Requested> {
    let (former, mut changes) = (session.manifest(&session.site)?, Vec::new());
    for (name, config) in &servers {
        if let Some((why, fix)) = Manifest::server_fault(name, &config.clone().into()) {
            return Err(Failure::request(why).hint(fix).into());
        }
        let own = former.servers.get(name);
        if own.is_some_and(|own| own != config)
            && !session.options.overwrite
            && !is_synced(session, &former, name)?
        {
            let file = former.file_name();
            let why = format!("{file} has a [servers.{name}] that is not installed as written");
            let hint = "choose another name, or pass --overwrite to replace that table";
            return Err(Failure::request(why).hint(hint).into());
        }
        if own.is_none_or(|own| recipient(own) != recipient(config)) {
            changes.push(LineChange::Unanswer(Pattern::from(&server_id(name))));
        }
    }
    let mut manifest =
        Manifest::empty(&crate::store::manifest::path(&session.machine, &session.site));
    manifest.servers.clone_from(&servers);
    let catalog = catalog(&manifest)?;
    changes.extend(servers.into_iter().map(|(name, config)| LineChange::Server(name, config)));
    let lines = RequestedLines { changes, ..RequestedLines::default() };
    Ok(Requested {
        entries: FoundEntry::all(&catalog).collect(),
        catalogs: vec![catalog],
        named: true,
        lines,
    })
}

/// Only then does the plan show what replacing the table loses.
fn is_synced(session: &Session<'_>, manifest: &Manifest, name: &str) -> Result<bool> {
    let (state, id) = (session.state()?, server_id(name));
    let records =
        Vec::from_iter(state.at(&session.site).filter(|record| record.id == id).map(Arc::as_ref));
    Ok(!records.is_empty() && updates::changed(session, &catalog(manifest)?, &records).is_empty())
}

/// Who gets a server's secrets. The arguments count, since they name a launcher's package.
fn recipient(config: &Map<String, Value>) -> impl PartialEq {
    let url = config.get("url").and_then(Value::as_str);
    let origin = url.map(|url| Vec::from_iter(url.split(['/', '?']).take(3)));
    (origin, ["command", "args", "bundle"].map(|key| config.get(key)))
}

/// The catalog of `locator`, if that is a manifest.
pub fn open(session: &Session<'_>, name: &str, locator: &Locator) -> Option<Result<Arc<Catalog>>> {
    let SourcePlace::Path(path) = &locator.place else { return None };
    let read = || {
        if name != SERVERS {
            let failure =
                Failure::request(format!("{} is a manifest, not a source", path.display()));
            return Err(failure.hint("`rigger sync` in its folder installs what it lists").into());
        }
        let sites = [session.project(), session.local(), crate::model::names::Site::User];
        let is_its = |site: &_| crate::store::manifest::path(&session.machine, site) == *path;
        match (sites.into_iter().find(is_its), blob::read_text(path)?) {
            (Some(site), _) => catalog(&*session.manifest(&site)?),
            (None, text) => catalog(&Manifest::parse(path, &text.unwrap_or_default())?),
        }
    };
    is_manifest(path).then(read)
}
