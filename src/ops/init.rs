//! `init`: a first catalog, the assistants to serve, and the entries that the catalog asks for.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use serde_json::json;

use crate::catalog::Catalog;
use crate::engine::catalogs::CatalogRef;
use crate::engine::config_file::{self, key, set};
use crate::engine::selection::{self, Requested};
use crate::engine::session::Session;
use crate::formats::document::{Edit, Step};
use crate::model::names::{AssistantId, QualifiedId};
use crate::resolve::select::Found;
use crate::source::{AuthMethod, Locator, Place, Sources, Want};
use crate::store::config::{Config, Registered};

pub const CATALOG_NAME: &str = "principal";

/// A source that has not been read yet.
pub struct Address {
    pub registered: Registered,
    locator: Locator,
}

pub struct Setup {
    pub address: Address,
    pub catalog: Arc<Catalog>,
    /// `None` leaves a key as it is.
    pub auth: Option<AuthMethod>,
    pub assistants: Option<Vec<AssistantId>>,
}

/// What an earlier `init` saved.
pub fn current(session: &Session<'_>) -> Result<Option<Registered>> {
    let own = Config::load(&session.machine, &config_file::site(session))?;
    Ok(own.catalog(CATALOG_NAME).cloned())
}

impl Address {
    /// The address that is saved already keeps its pin, unless another is given.
    pub fn new(session: &Session<'_>, source: &str, pin: Option<&str>) -> Result<Self> {
        let site = config_file::site(session);
        let (mut registered, mut locator) =
            config_file::registration(session, &site, CATALOG_NAME, source, pin)?;
        let same = current(session)?.filter(|current| current.url == registered.url);
        registered.pin = registered.pin.or(same.and_then(|same| same.pin));
        locator.pin.clone_from(&registered.pin);
        Ok(Self { registered, locator })
    }

    pub fn saved(session: &Session<'_>, saved: Registered, pin: Option<&str>) -> Result<Self> {
        let registered = Registered { pin: pin.map(str::to_owned).or(saved.pin.clone()), ..saved };
        Ok(Self { locator: registered.locator(&session.machine)?, registered })
    }

    pub fn takes_credentials(&self) -> bool {
        matches!(self.locator.place, Place::Git(_))
    }

    pub fn probe(&self, session: &Session<'_>) -> Result<Arc<Catalog>> {
        session.open_one(CatalogRef::new(CATALOG_NAME, self.locator.clone(), Want::Released, true))
    }
}

/// Starts afresh, since a session remembers what each remote answered.
pub fn use_auth(session: &mut Session<'_>, method: AuthMethod) {
    let (cache, interactive) = (session.machine.cache_dir(), session.dialog.is_interactive());
    session.sources = Sources::new(cache, session.options.offline, interactive).with_auth(method);
}

/// Changes only the keys that the setup names, and returns the config's path.
pub fn save(session: &Session<'_>, setup: &Setup) -> Result<PathBuf> {
    let (site, Address { registered, locator }) = (config_file::site(session), &setup.address);
    config_file::warn_of_reach(session, &site, registered, locator)?;
    if let Some(former) = current(session)?.filter(|former| former.url != registered.url) {
        session.dialog.warn(&format!("\"{CATALOG_NAME}\" stood for {} until now", former.url));
    }
    config_file::edit(session, &site, |config| {
        let list = Step::Key("catalogs".to_owned());
        let mut edits = match config_file::catalog_index(config, CATALOG_NAME) {
            None => vec![Edit::Insert { list: vec![list], value: json!(registered), before: None }],
            Some(index) => [("url", Some(&registered.url)), ("ref", registered.pin.as_ref())]
                .map(|(name, value)| {
                    let path = vec![list.clone(), Step::Index(index), Step::Key(name.to_owned())];
                    set(path, json!(value))
                })
                .into(),
        };
        edits.extend(setup.auth.map(|auth| set(key("authMethod"), json!(auth))));
        if let Some(chosen) = &setup.assistants {
            // An unknown assistant was not offered, so it was not turned down.
            let former: Vec<AssistantId> =
                serde_json::from_value(config["assistants"].clone()).unwrap_or_default();
            let kept = former.iter().filter(|id| !id.is_known());
            edits.push(set(key("assistants"), json!(Vec::from_iter(chosen.iter().chain(kept)))));
        }
        Ok(edits)
    })
}

/// What the user picks; with nobody to ask, the required and the recommended entries.
pub fn first_entries(session: &Session<'_>, catalog: &Arc<Catalog>) -> Result<Requested> {
    let catalogs = vec![Arc::clone(catalog)];
    let mut entries = selection::fitting(session, &catalogs)?;
    if session.may_ask() && !entries.is_empty() {
        entries = selection::pick(session, &session.state()?, &catalogs)?;
    } else {
        let wanted: std::collections::HashSet<_> = (catalog.meta.required.iter())
            .chain(&catalog.meta.recommended)
            .map(|reference| QualifiedId::from_reference(reference, &catalog.name))
            .collect();
        entries.retain(|found: &Found| wanted.contains(&found.id()));
    }
    Ok(Requested { catalogs, entries, named: false })
}
