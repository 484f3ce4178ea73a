//! `init`: a first catalog, the assistants to serve, and the entries that the catalog asks for.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use serde_json::json;

use crate::assistants;
use crate::catalog::Catalog;
use crate::engine::catalogs::CatalogRef;
use crate::engine::config_file::{self, key, set};
use crate::engine::dialog::Standing;
use crate::engine::selection::{self, Requested};
use crate::engine::session::{AssistantChoice, Session};
use crate::formats::document::{Edit, Step};
use crate::model::error::{Failure, FailureKind};
use crate::model::names::AssistantId;
use crate::source::{AuthMethod, Locator, SourcePlace, Want};
use crate::store::config::{Config, Registered};
use crate::sys::machine::Machine;

pub const CATALOG_NAME: &str = "principal";

/// What `init` asks beyond a `Dialog`.
pub trait Questions {
    /// An empty answer keeps the `saved` address.
    fn address(&self, machine: &Machine, saved: Option<&str>) -> Result<String>;

    /// `None` asks for another address.
    fn auth(&self) -> Result<Option<AuthMethod>>;

    /// Says why the last answer did not work.
    fn show(&self, error: &anyhow::Error);
}

pub struct InitOutcome {
    pub registered: Registered,
    pub catalog: Arc<Catalog>,
    /// `None` leaves a key as it is.
    auth: Option<AuthMethod>,
    pub assistants: Option<Vec<AssistantId>>,
}

/// What an earlier `init` saved.
fn current(session: &Session<'_>) -> Result<Option<Registered>> {
    let own = Config::load(&session.machine, &config_file::site(session))?;
    Ok(own.catalog(CATALOG_NAME).cloned())
}

/// Tries addresses, and ways to sign in, until the catalog can be read. Then chooses assistants.
pub fn set_up(
    session: &mut Session<'_>,
    url: Option<&str>,
    pin: Option<&str>,
    questions: &dyn Questions,
) -> Result<InitOutcome> {
    let (site, saved) = (config_file::site(session), current(session)?);
    let address = |session: &Session<'_>, typed: &str| {
        let (mut registered, locator) = match &saved {
            Some(saved) if typed.is_empty() && url != Some(typed) => {
                (saved.clone(), saved.locator(&session.machine)?)
            }
            _ => config_file::registration(session, &site, CATALOG_NAME, typed, None)?,
        };
        // The address that is saved already keeps its pin, unless another is given.
        let same = saved.clone().filter(|saved| saved.url == registered.url);
        registered.pin = pin.map(str::to_owned).or(registered.pin).or(same.and_then(|it| it.pin));
        anyhow::Ok((Locator { pin: registered.pin.clone(), ..locator }, registered))
    };
    let ask = |session: &Session<'_>| loop {
        let typed = questions.address(&session.machine, saved.as_ref().map(|it| &*it.url))?;
        match address(session, &typed) {
            Ok(address) => return anyhow::Ok(address),
            Err(error) => questions.show(&error),
        }
    };
    let (mut locator, mut registered) = match url {
        Some(url) => address(session, url)?,
        None if saved.is_some() && !session.may_ask() => address(session, "")?,
        None if session.dialog.is_interactive() => ask(session)?,
        None => {
            let failure = Failure::request("name the catalog to start from");
            return Err(failure.hint("the form is: rigger init <url> --yes").into());
        }
    };
    let mut auth = None;
    let catalog = loop {
        let source = CatalogRef::new(CATALOG_NAME, locator.clone(), Want::Released, true);
        let error = match session.open_one(source) {
            Ok(catalog) => break catalog,
            Err(error) => error,
        };
        let takes_credentials = matches!(locator.place, SourcePlace::Git(_));
        let can_retry = session.may_ask() && (takes_credentials || url.is_none());
        if !can_retry || Failure::describe(&error).kind == FailureKind::Interrupted {
            return Err(error);
        }
        questions.show(&error);
        auth = if takes_credentials { questions.auth()? } else { None };
        if auth.is_none() {
            (locator, registered) = ask(session)?;
        }
        session.sources = session
            .fresh_sources()
            .with_auth(auth.or(session.config.auth_method).unwrap_or_default());
    };
    let mut assistants = session.flagged_assistants()?;
    if assistants.is_none() && session.may_ask() {
        let configured = session.config.assistants.clone();
        let ticked = configured.unwrap_or_else(|| assistants::detected(&session.machine));
        assistants = Some(session.dialog.choose_assistants(AssistantId::ALL, &ticked)?);
    }
    session.options.assistants =
        assistants.iter().flatten().copied().map(AssistantChoice::One).collect();
    Ok(InitOutcome { registered, catalog, auth, assistants })
}

/// Changes only the keys that the setup names, and returns the config's path.
pub fn save(session: &Session<'_>, setup: &InitOutcome) -> Result<PathBuf> {
    let (site, registered) = (config_file::site(session), &setup.registered);
    config_file::warn_of_reach(session, &site, registered, &setup.catalog.snapshot.locator)?;
    if let Some(former) = current(session)?.filter(|former| former.url != registered.url) {
        session.dialog.warn(&format!("\"{CATALOG_NAME}\" stood for {} until now", former.url));
    }
    config_file::redirect_source(session, &site, CATALOG_NAME, &setup.catalog.snapshot.locator)?;
    config_file::edit(session, &site, |config| {
        let list = key("catalogs");
        let mut edits = match config_file::catalog_index(config, CATALOG_NAME) {
            None => vec![Edit::Insert { list, value: json!(registered), before: None }],
            Some(index) => {
                let field = |name| [list.clone(), vec![Step::Index(index)], key(name)].concat();
                vec![
                    set(field("url"), json!(registered.url)),
                    set(field("ref"), json!(registered.pin)),
                ]
            }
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
        entries.retain(|found| selection::standing(found) != Standing::Optional);
    }
    Ok(Requested { catalogs, entries, ..Requested::default() })
}
