//! An option that a plugin or a bundle asks its user for, as an input.

use serde::Deserialize;
use serde_json::Value;

use super::server::default_values;
use crate::mcp::input::{Input, InputKind, Setting, ValueType};
use crate::mcp::template::Template;

/// One value of a plugin's `userConfig`, or of a bundle's `user_config`.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct DeclaredOption {
    #[serde(rename = "type")]
    pub value_type: ValueType,
    pub title: Option<String>,
    pub description: Option<String>,
    pub required: bool,
    pub multiple: bool,
    pub sensitive: bool,
    pub default: Value,
    pub min: Option<f64>,
    pub max: Option<f64>,
    #[serde(rename = "options")]
    pub choices: Vec<String>,
}

impl DeclaredOption {
    /// A sensitive option is a secret, which has no default. Each format has its own names for
    /// folders, so `read_default` makes the template of each default value.
    pub fn input<E>(
        &self,
        name: &str,
        mut read_default: impl FnMut(&str, &Setting) -> Result<Template, E>,
    ) -> Result<Input, E> {
        let kind = if self.sensitive {
            InputKind::Secret { prefix: String::new() }
        } else {
            let setting = Setting {
                value_type: self.value_type,
                default: None,
                min: self.min,
                max: self.max,
                multiple: self.multiple,
                choices: self.choices.clone(),
            };
            let default = (default_values(&self.default).iter())
                .filter(|value| !value.is_empty())
                .map(|value| read_default(value, &setting))
                .collect::<Result<Vec<_>, E>>()?;
            InputKind::Setting(Setting {
                default: (!default.is_empty()).then_some(default),
                ..setting
            })
        };
        Ok(Input {
            prompt: self.title.clone().unwrap_or_else(|| name.to_owned()),
            help: self.description.clone(),
            required: self.required,
            ..Input::new(name, kind)
        })
    }
}
