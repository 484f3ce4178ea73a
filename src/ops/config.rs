//! `config`: the keys of `config.json` other than its catalogs.

use std::path::PathBuf;

use anyhow::Result;
use indexmap::IndexSet;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::engine::config_file;
use crate::engine::session::Session;
use crate::model::error::Failure;
use crate::model::names::{AssistantId, Scope, Site, words};
use crate::registry::{self, RegistryUrl};
use crate::resolve::answers;
use crate::source::AuthMethod;
use crate::store::config::Config;

words! {
    Key, "key" {
        DefaultScope = "defaultScope",
        AuthMethod = "authMethod",
        Assistants = "assistants",
        Registry = "registry",
        RegistryTokenEnv = "registryTokenEnv",
    }
}

#[derive(Debug, Serialize)]
pub struct Preference {
    pub key: Key,
    pub value: Value,
    /// Whose config it comes from; `None` for the default.
    pub scope: Option<Scope>,
}

impl Key {
    /// Null for no text, which takes the key out.
    pub fn parse_value(self, typed: &str) -> Result<Value> {
        let words = typed.split(',').map(str::trim).filter(|word| !word.is_empty());
        Ok(match self {
            _ if words.clone().next().is_none() => Value::Null,
            Self::DefaultScope => json!(typed.trim().parse::<Scope>().map_err(Failure::request)?),
            Self::AuthMethod => {
                json!(typed.trim().parse::<AuthMethod>().map_err(Failure::request)?)
            }
            Self::Assistants => {
                let assistants: Result<IndexSet<AssistantId>, _> = words.map(str::parse).collect();
                json!(assistants.map_err(Failure::request)?)
            }
            Self::Registry => {
                json!(typed.parse::<RegistryUrl>().map_err(Failure::request)?.to_string())
            }
            Self::RegistryTokenEnv => {
                answers::variable_binding(typed).map_err(Failure::request)?;
                json!(typed.trim())
            }
        })
    }

    fn value_in(self, config: &Config) -> Value {
        match self {
            Self::DefaultScope => json!(config.default_scope),
            Self::AuthMethod => json!(config.auth_method),
            Self::Assistants => json!(config.assistants),
            Self::Registry => json!(config.registry),
            Self::RegistryTokenEnv => json!(config.registry_token_env),
        }
    }

    fn default_value(self) -> Value {
        match self {
            Self::DefaultScope => json!(Scope::User),
            Self::AuthMethod => json!(AuthMethod::default()),
            Self::Registry => json!(registry::PUBLIC),
            Self::Assistants | Self::RegistryTokenEnv => Value::Null,
        }
    }
}

/// The value that holds in this project, or with `--scope user` outside any.
pub fn get(session: &Session<'_>, key: Key) -> Result<Preference> {
    let project = match session.options.scope {
        Some(Scope::User) => Config::default(),
        _ if key == Key::RegistryTokenEnv => Config::default(),
        _ => Config::load(&session.machine, &session.project())?,
    };
    let layers = [(Scope::Project, &project), (Scope::User, &session.user_config)];
    let values = layers.map(|(scope, config)| (key.value_in(config), Some(scope)));
    let set = values.into_iter().find(|(value, _)| !value.is_null());
    let (value, scope) = set.unwrap_or_else(|| (key.default_value(), None));
    Ok(Preference { key, value, scope })
}

/// Returns the config's path.
pub fn set(session: &Session<'_>, key: Key, value: &Value) -> Result<PathBuf> {
    if session.options.scope == Some(Scope::Local) {
        let failure = Failure::request("preferences have no local scope");
        return Err(failure.hint("use --scope user, or --scope project for the team").into());
    }
    let site = config_file::site(session);
    if site != Site::User && key == Key::RegistryTokenEnv {
        let failure = Failure::request(format!("{key} counts only in your own config"));
        return Err(failure.hint("pass --scope user").into());
    }
    if site == Site::User && get(session, key)?.scope == Some(Scope::Project) {
        session.dialog.warn(&format!("in this project, its own {key} stands in place of yours"));
    }
    let edit = config_file::set(config_file::key(key.as_str()), value.clone());
    config_file::edit(session, &site, |_| Ok(vec![edit]))
}
