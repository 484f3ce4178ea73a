//! `catalog add` and `catalog remove`: the list of catalogs in a config.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;

use crate::catalog::Catalog;
use crate::engine::catalogs::CatalogRef;
use crate::engine::config_file;
use crate::engine::session::Session;
use crate::formats::document::{Edit, Step};
use crate::model::error::Failure;
use crate::model::names::Site;
use crate::source::Want;
use crate::store::config::{Config, Registered};
use crate::store::record::RecordKey;

pub struct AddedCatalog {
    pub registered: Registered,
    pub config: PathBuf,
    /// The catalog itself, if it could be read.
    pub catalog: Option<Arc<Catalog>>,
}

pub fn add(
    session: &Session<'_>,
    name: &str,
    source: &str,
    pin: Option<&str>,
) -> Result<AddedCatalog> {
    let site = config_file::site(session);
    let (registered, locator) = config_file::registration(session, &site, name, source, pin)?;
    let exists = || {
        Failure::request(format!("catalog \"{name}\" already exists")).hint(format!(
            "`rigger catalog remove {name} --scope {}` frees the name and keeps what is installed",
            site.scope()
        ))
    };
    let own = Config::load(&session.machine, &site)?;
    if own.catalog(name).is_some() {
        return Err(exists().into());
    }
    config_file::warn_of_reach(session, &site, &registered, &locator)?;
    // Scripts register a catalog before its host or its credentials are there, so this only warns.
    let catalog = session
        .open_one(CatalogRef::new(name, locator.clone(), Want::Released, true))
        .inspect_err(|error| {
            session.dialog.warn(&format!("\"{name}\" cannot be read now: {error:#}"))
        })
        .ok();
    let config = config_file::edit(session, &site, |config| {
        anyhow::ensure!(config_file::catalog_index(config, name).is_none(), exists());
        Ok(vec![Edit::Insert {
            list: config_file::key("catalogs"),
            value: serde_json::to_value(&registered)?,
            before: None,
        }])
    })?;
    config_file::redirect_source(session, &site, name, &locator)?;
    Ok(AddedCatalog { registered, config, catalog })
}

/// Returns the config's path, and how many entries of the catalog stay installed.
pub fn remove(session: &Session<'_>, name: &str) -> Result<(PathBuf, usize)> {
    let site = config_file::site(session);
    let own = Config::load(&session.machine, &site)?;
    if own.catalog(name).is_none() {
        let failure = Failure::request(format!(
            "catalog \"{name}\" not found in the {} config",
            site.scope()
        ));
        return Err(failure
            .hint("`rigger catalog ls` lists the catalogs, each with its scope")
            .into());
    }
    let path = config_file::edit(session, &site, |config| {
        let Some(index) = config_file::catalog_index(config, name) else { return Ok(Vec::new()) };
        let mut path = config_file::key("catalogs");
        // An empty list in a project would still hide the user's catalogs.
        if site == Site::User || own.catalogs().len() > 1 {
            path.push(Step::Index(index));
        }
        Ok(vec![Edit::Remove { path }])
    })?;
    let is_of_it = |key: &&RecordKey| {
        key.id.catalog == name && (key.site == site || key.site.project() == Some(&session.root))
    };
    Ok((path, session.state()?.records.keys().filter(is_of_it).count()))
}
