//! The secrets and settings of an imported server, and their names.

use foldhash::HashMap;
use serde::Serialize;

use crate::model::text;
use crate::security::credentials;

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct ImportedSecret {
    #[serde(rename = "ref")]
    pub name: String,
    pub prompt: String,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub required: bool,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub prefix: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct ImportedSetting {
    #[serde(rename = "ref")]
    pub name: String,
    pub default: String,
}

/// What a secret stood for on this machine. It is compared, and never written or shown.
#[derive(Clone, PartialEq, Eq)]
pub enum SecretOrigin {
    Literal(String),
    Variable(String),
}

/// The variables of a whole catalog: two different secrets must never be read from one.
#[derive(Default)]
pub struct Variables(pub HashMap<String, SecretOrigin>);

pub struct ImportedInputs<'a> {
    server: String,
    variables: &'a mut Variables,
    pub secrets: Vec<ImportedSecret>,
    pub settings: Vec<ImportedSetting>,
}

impl<'a> ImportedInputs<'a> {
    pub fn new(server: &str, variables: &'a mut Variables) -> Self {
        Self { server: variable_name(server), variables, secrets: Vec::new(), settings: Vec::new() }
    }

    /// A name for something that only this server knows as `word`.
    pub fn own_name(&self, word: &str) -> String {
        match variable_name(word) {
            word if word.starts_with(&format!("{}_", self.server)) => word,
            word => format!("{}_{}", self.server, word.trim_start_matches('_')),
        }
    }

    /// Declares `secret`, under another name if its own is taken, and gives the reference to it.
    pub fn secret(&mut self, secret: ImportedSecret, source: SecretOrigin) -> String {
        let name = self.first_name(&secret.name, |name| {
            self.variables.0.get(name).is_none_or(|known| *known == source)
                && self.settings.iter().all(|other| other.name != name)
                && self
                    .secrets
                    .iter()
                    .all(|other| other.name != name || other.prefix == secret.prefix)
        });
        self.variables.0.insert(name.clone(), source);
        if self.secrets.iter().all(|other| other.name != name) {
            self.secrets.push(ImportedSecret { name: name.clone(), ..secret });
        }
        format!("${{{name}}}")
    }

    pub fn setting(&mut self, wanted: &str, default: &str) -> String {
        let name = self.first_name(wanted, |name| {
            name != "HOME"
                && self.secrets.iter().all(|other| other.name != name)
                && self.settings.iter().all(|other| other.name != name || other.default == default)
        });
        if self.settings.iter().all(|other| other.name != name) {
            self.settings.push(ImportedSetting { name: name.clone(), default: default.to_owned() });
        }
        format!("${{{name}}}")
    }

    fn first_name(&self, wanted: &str, is_free: impl Fn(&str) -> bool) -> String {
        if text::is_identifier(wanted) && is_free(wanted) {
            return wanted.to_owned();
        }
        super::free_name(&self.own_name(wanted), '_', is_free)
    }
}

/// `--apiKey` and `api-key` as `API_KEY`.
fn variable_name(word: &str) -> String {
    let masked = credentials::mask(word);
    let words = masked.split(|c: char| !c.is_ascii_alphanumeric()).flat_map(credentials::humps);
    let name = text::join(words, "_").to_uppercase();
    if text::is_identifier(&name) { name } else { format!("_{name}") }
}
