//! A manifest's `[servers]`, as a catalog like any other.

use std::sync::Arc;

use anyhow::Result;
use indexmap::IndexMap;
use serde_json::{Map, Value, json};

use super::editor::LineChange;
use crate::catalog::{self, Catalog};
use crate::engine::selection::{Lines, Requested};
use crate::engine::session::Session;
use crate::model::error::Failure;
use crate::resolve::select::Found;
use crate::source::{Content, Locator, Place, Revision, Snapshot};
use crate::store::manifest::{Manifest, SERVERS, without_provenance};
use crate::sys::blob;
use crate::sys::machine::is_manifest;

pub fn catalog(manifest: &Manifest) -> Result<Arc<Catalog>> {
    let path = manifest.path.clone();
    let snapshot = Snapshot {
        locator: Locator { place: Place::Path(path.clone()), subdir: None, pin: None },
        revision: Revision::default(),
        content: Content::File(path),
        warnings: Vec::new(),
    };
    let servers = manifest.servers.iter().map(|(name, it)| (name, without_provenance(&json!(it))));
    let text = json!({ "mcpServers": serde_json::Value::from_iter(servers) }).to_string();
    Catalog::of_servers(SERVERS, snapshot, catalog::Manifest { path: manifest.file_name(), text })
        .map(Arc::new)
}

/// What to install so that the session's manifest gets these servers, new or in place of its own.
pub fn requested(
    session: &Session<'_>,
    servers: IndexMap<String, Map<String, Value>>,
) -> Result<Requested> {
    for (name, config) in &servers {
        if let Some((why, fix)) = Manifest::server_fault(name, &config.clone().into()) {
            return Err(Failure::request(why).hint(fix).into());
        }
    }
    let mut manifest =
        Manifest::empty(&crate::store::manifest::path(&session.machine, &session.site));
    manifest.servers.clone_from(&servers);
    let catalog = catalog(&manifest)?;
    let changes = servers.into_iter().map(|(name, config)| LineChange::Server(name, config));
    let lines = Lines { changes: changes.collect(), ..Lines::default() };
    Ok(Requested {
        entries: Found::all(&catalog).collect(),
        catalogs: vec![catalog],
        named: true,
        lines,
    })
}

/// The catalog of `locator`, if that is a manifest.
pub fn open(session: &Session<'_>, name: &str, locator: &Locator) -> Option<Result<Arc<Catalog>>> {
    let Place::Path(path) = &locator.place else { return None };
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
