//! `config.json`: the user's, and a project's, whose keys each replace the user's.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::formats::document::{self, Edit, Format, Scaffold, Seed};
use crate::model::error::Failure;
use crate::model::names::{self, AssistantId, Scope, Site};
use crate::source::{AuthMethod, Locator};
use crate::sys::blob;
use crate::sys::machine::Machine;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Config {
    pub catalogs: Option<Vec<Registered>>,
    pub assistants: Option<Vec<AssistantId>>,
    pub default_scope: Option<Scope>,
    pub auth_method: Option<AuthMethod>,
    pub registry: Option<String>,
    /// A variable's name. Only the user's own config can give one.
    pub registry_token_env: Option<String>,
}

/// A catalog under the name that its ids start with.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Registered {
    pub name: String,
    pub url: String,
    #[serde(rename = "ref", default, skip_serializing_if = "Option::is_none")]
    pub pin: Option<String>,
    /// The project whose config names it; a relative `url` starts there.
    #[serde(skip)]
    pub project: Option<PathBuf>,
}

impl Registered {
    pub fn locator(&self, machine: &Machine) -> Result<Locator> {
        let locator = Locator::parse(
            &self.url,
            self.project.as_deref().unwrap_or(&machine.home),
            &machine.home,
        )?;
        Ok(Locator { pin: self.pin.clone().or(locator.pin.clone()), ..locator })
    }
}

pub fn path(machine: &Machine, site: &Site) -> PathBuf {
    machine.own_dir_at(site).join("config.json")
}

impl Config {
    /// One site's file alone.
    pub fn load(machine: &Machine, site: &Site) -> Result<Self> {
        let path = path(machine, site);
        if path.symlink_metadata().is_ok() {
            crate::resource::disk::Disk::new(machine).confine(&path, site)?;
        }
        let Some(text) = blob::read_saved_text(&path)? else { return Ok(Self::default()) };
        let invalid = |why: String| {
            Failure::environment(format!("{} is invalid at {why}", path.display()))
                .hint("fix the file by hand")
        };
        let value =
            document::read(Format::Jsonc, &text).map_err(|error| invalid(error.to_string()))?;
        if value.get("catalogUrl").is_some() && value.get("catalogs").is_none() {
            let failure =
                Failure::request(format!("{} has the legacy key \"catalogUrl\"", path.display()));
            return Err(failure
                .hint("replace it with \"catalogs\": [{\"name\": \"principal\", \"url\": …}]")
                .into());
        }
        let mut config: Self =
            serde_path_to_error::deserialize(value).map_err(|error| invalid(error.to_string()))?;
        for (index, catalog) in config.catalogs.iter_mut().flatten().enumerate() {
            if !names::is_segment(&catalog.name) {
                return Err(invalid(format!(
                    "catalogs[{index}].name: use letters, digits, \".\", \"_\" and \"-\""
                ))
                .into());
            }
            catalog.project = site.project().map(Path::to_owned);
        }
        Ok(config)
    }

    #[must_use]
    pub fn over(self, base: &Self) -> Self {
        Self {
            catalogs: self.catalogs.or_else(|| base.catalogs.clone()),
            assistants: self.assistants.or_else(|| base.assistants.clone()),
            default_scope: self.default_scope.or(base.default_scope),
            auth_method: self.auth_method.or(base.auth_method),
            registry: self.registry.or_else(|| base.registry.clone()),
            registry_token_env: base.registry_token_env.clone(),
        }
    }

    pub fn catalogs(&self) -> &[Registered] {
        self.catalogs.as_deref().unwrap_or_default()
    }

    pub fn catalog(&self, name: &str) -> Option<&Registered> {
        self.catalogs().iter().find(|catalog| catalog.name == name)
    }
}

/// The text of a config file after `edits`, with its comments and its unknown keys.
pub fn edited(
    text: Option<&str>,
    edits: impl FnOnce(&Value) -> Result<Vec<Edit>>,
) -> Result<Option<String>> {
    let edits = edits(&document::read(Format::Jsonc, text.unwrap_or_default())?)?;
    document::splice(Format::Jsonc, text, &edits, &Seed::default(), &mut Scaffold::default())
}
