//! `catalog add` and `catalog remove`: the list of catalogs in a config.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use serde_json::Value;

use crate::apply::rewrite;
use crate::catalog::Catalog;
use crate::engine::catalogs::Opening;
use crate::engine::session::Session;
use crate::formats::document::{Edit, Step};
use crate::model::error::Failure;
use crate::model::names::{self, Site};
use crate::resource::disk::Disk;
use crate::source::{Locator, Want};
use crate::store::config::{self, Config, Registered};
use crate::store::lockfile;
use crate::store::record::RecordKey;
use crate::sys::atomic;

/// The config that `catalog` and `config` commands edit: the project's only when that is asked for.
pub fn config_site(session: &Session<'_>) -> Site {
    if session.scope_was_chosen() { session.site.clone() } else { Site::User }
}

/// Edits the site's config under the run lock, unless this is a dry run, and returns its path.
pub fn edit_config(
    session: &Session<'_>,
    site: &Site,
    edits: impl FnOnce(&Value) -> Result<Vec<Edit>>,
) -> Result<PathBuf> {
    let path = config::path(&session.machine, site);
    let disk = Disk::new(&session.machine);
    let file = disk.confine(&path, site)?;
    rewrite::ensure_writable([file.as_path()])?;
    if let Some(_lock) = session.lock_if_writing()? {
        let old = disk.text(&file)?;
        if let Some(new) = config::edited(old.as_deref(), edits)? {
            atomic::ensure_readable(&file, new.len())?;
            file.parent().map_or(Ok(()), fs_err::create_dir_all)?;
            rewrite::replace(&session.machine, &file, old.as_deref(), Some(&new))?;
        }
    }
    Ok(path)
}

pub struct Added {
    pub registered: Registered,
    pub config: PathBuf,
    /// The catalog itself, if it could be read.
    pub catalog: Option<Arc<Catalog>>,
}

pub(super) fn index_of(config: &Value, name: &str) -> Option<usize> {
    config["catalogs"].as_array()?.iter().position(|catalog| catalog["name"] == name)
}

/// The entry for a config at `site`, and the source that it names.
pub fn registration(
    session: &Session<'_>,
    site: &Site,
    name: &str,
    source: &str,
    pin: Option<&str>,
) -> Result<(Registered, Locator)> {
    if !names::is_segment(name) {
        return Err(Failure::request(
            "a catalog's name is made of letters, digits, \".\", \"_\" and \"-\"",
        )
        .hint("the form is: rigger catalog add <name> <url>")
        .into());
    }
    let is_bare_folder = !Locator::is_source(source) && session.machine.cwd.join(source).exists();
    let mut locator =
        session.locator(&if is_bare_folder { format!("./{source}") } else { source.to_owned() })?;
    locator.pin = pin.map(str::to_owned).or(locator.pin);
    let url = site.project().map_or_else(
        || locator.location(),
        |root| lockfile::portable_location(&locator, root, &session.machine.home),
    );
    Ok((
        Registered {
            name: name.to_owned(),
            url,
            pin: locator.pin.clone(),
            project: site.project().map(Into::into),
        },
        locator,
    ))
}

/// What a catalog in a project's config means for teammates, and for the user's own catalogs.
pub(super) fn warn_of_reach(
    session: &Session<'_>,
    site: &Site,
    registered: &Registered,
    locator: &Locator,
) -> Result<()> {
    let own = Config::load(&session.machine, site)?;
    if site.project().is_some_and(|root| !lockfile::is_reachable(locator, root)) {
        session.dialog.warn(&format!(
            "{} is on this machine only, so teammates cannot reach it",
            registered.url
        ));
    }
    if *site != Site::User && own.catalogs.is_none() && !session.user_config.catalogs().is_empty() {
        session.dialog.warn("in this project, its list of catalogs now stands in place of yours");
    }
    Ok(())
}

pub fn add(session: &Session<'_>, name: &str, source: &str, pin: Option<&str>) -> Result<Added> {
    let site = config_site(session);
    let (registered, locator) = registration(session, &site, name, source, pin)?;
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
    warn_of_reach(session, &site, &registered, &locator)?;
    // Scripts register a catalog before its host or its credentials are there, so this only warns.
    let opened =
        session.open(&[Opening::new(name, locator, Want::Released, true)]).pop().transpose();
    let catalog = opened
        .inspect_err(|error| {
            session.dialog.warn(&format!("\"{name}\" cannot be read now: {error:#}"))
        })
        .ok()
        .flatten();
    let config = edit_config(session, &site, |config| {
        anyhow::ensure!(index_of(config, name).is_none(), exists());
        Ok(vec![Edit::Insert {
            list: vec![Step::Key("catalogs".to_owned())],
            value: serde_json::to_value(&registered)?,
            before: None,
        }])
    })?;
    Ok(Added { registered, config, catalog })
}

/// Returns the config's path, and how many entries of the catalog stay installed.
pub fn remove(session: &Session<'_>, name: &str) -> Result<(PathBuf, usize)> {
    let site = config_site(session);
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
    let path = edit_config(session, &site, |config| {
        let key = Step::Key("catalogs".to_owned());
        // An empty list in a project would still hide the user's catalogs.
        let is_last_of_project = site != Site::User && own.catalogs().len() == 1;
        let path = |index| {
            if is_last_of_project {
                vec![key.clone()]
            } else {
                vec![key.clone(), Step::Index(index)]
            }
        };
        Ok(index_of(config, name)
            .map(|index| Edit::Remove { path: path(index) })
            .into_iter()
            .collect())
    })?;
    let is_of_it = |key: &&RecordKey| {
        key.id.catalog == name && (key.site == site || key.site == session.project())
    };
    Ok((path, session.state()?.records.keys().filter(is_of_it).count()))
}
