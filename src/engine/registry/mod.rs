//! Servers from a registry or a `server.json`; which registry is asked, and whether it gets a token.

pub mod servers;
mod table;
pub mod ways;

use std::num::NonZeroU32;
use std::time::Duration;

use anyhow::Result;

use super::session::{Session, variable};
use crate::model::error::Failure;
use crate::model::names::Site;
use crate::model::text;
use crate::registry::{self, Registry, RegistryUrl};
use crate::store::manifest::Provenance;

const REGISTRY: &str = "RIGGER_REGISTRY";
const TOKEN: &str = "RIGGER_REGISTRY_TOKEN";
const TIMEOUT: &str = "RIGGER_REGISTRY_TIMEOUT";

impl Session<'_> {
    /// The variable's registry, else the config's, else the public one.
    pub fn registry(&self) -> Result<Registry> {
        if let Some(address) = variable(REGISTRY)? {
            return self.registry_at(address);
        }
        let address = configured(self.config.registry.as_deref().unwrap_or(registry::PUBLIC))?;
        if self.config.registry != self.user_config.registry {
            self.warn_once(vec![format!("this project's config names the registry {address}")]);
        }
        self.registry_at(address)
    }

    /// The registry that a table came from. A project has no say in where the user's own come from.
    pub fn registry_of(&self, site: &Site, from: &Provenance) -> Result<Registry> {
        let config = if *site == Site::User { &self.user_config } else { &self.config };
        self.registry_at(match (&from.url, variable(REGISTRY)?) {
            (Some(url), _) => url.parse().map_err(Failure::request)?,
            (None, Some(address)) => address,
            (None, None) => configured(config.registry.as_deref().unwrap_or(registry::PUBLIC))?,
        })
    }

    /// A token goes only to an origin that the user named: a cloned project can name neither a
    /// variable, nor a place for one to go.
    fn registry_at(&self, address: RegistryUrl) -> Result<Registry> {
        let exported: Option<RegistryUrl> = variable(REGISTRY)?;
        let own = self.user_config.registry.as_deref().map(configured).transpose()?;
        let is_here =
            |named: Option<&RegistryUrl>| named.is_some_and(|it| it.has_origin_of(&address));
        let general = is_here(exported.as_ref().or(own.as_ref())).then_some(TOKEN);
        let named =
            self.user_config.registry_token_env.as_deref().filter(|_| is_here(own.as_ref()));
        if named.is_some_and(|name| !text::is_identifier(name)) {
            let message = "registryTokenEnv in config.json is not the name of a variable";
            let hint = "export the token, and run `rigger config set registryTokenEnv <VAR_NAME>`";
            return Err(Failure::request(message).hint(hint).into());
        }
        let token = general.filter(|it| self.machine.is_exported(it)).or(named).or(general);
        let seconds = variable(TIMEOUT)?.map_or(30, NonZeroU32::get);
        Ok(Registry {
            refusal: self.policies.admit(&address.to_string()).err(),
            address,
            token_variable: token.map(str::to_owned),
            cache: self.machine.cache_dir().join("registry"),
            offline: self.options.offline,
            timeout: Duration::from_secs(seconds.into()),
        })
    }
}

pub fn in_one_line(Failure { message, details, hint, .. }: Failure) -> String {
    text::join([message].into_iter().chain(details).chain(hint), "; ")
}

fn configured(text: &str) -> Result<RegistryUrl, Failure> {
    text.parse().map_err(|why| Failure::request(format!("\"registry\" in config.json: {why}")))
}
