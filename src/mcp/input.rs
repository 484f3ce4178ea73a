//! What a server needs from the person who installs it: secrets and settings.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::template::Template;
pub use crate::model::names::ValueType;

#[derive(Debug, Clone, PartialEq)]
pub struct Input {
    pub name: String,
    pub prompt: String,
    pub help: Option<String>,
    pub example: Option<String>,
    pub required: bool,
    pub kind: InputKind,
}

#[derive(Debug, Clone, PartialEq)]
pub enum InputKind {
    /// Passed by reference, after `prefix`.
    Secret { prefix: String },
    /// Written as a value.
    Setting(Setting),
    /// A variable that the server mentions without declaring it. Nobody is asked about it.
    Ambient { fallback: Option<String> },
}

impl Input {
    pub fn new(name: &str, kind: InputKind) -> Self {
        Self {
            name: name.to_owned(),
            prompt: name.to_owned(),
            help: None,
            example: None,
            required: false,
            kind,
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Setting {
    pub value_type: ValueType,
    /// One template per value; they may name folders, but not other inputs.
    pub default: Option<Vec<Template>>,
    pub min: Option<f64>,
    pub max: Option<f64>,
    pub multiple: bool,
    /// The only values allowed, if there are any.
    pub choices: Vec<String>,
}

impl Setting {
    /// `value` as the server will get it, or what it should have been. The value is not repeated.
    pub fn accept(&self, value: &str) -> Result<String, String> {
        match self.value_type {
            ValueType::Boolean => match value.trim().to_lowercase().as_str() {
                "true" | "yes" | "1" => Ok("true".to_owned()),
                "false" | "no" | "0" => Ok("false".to_owned()),
                _ => Err("must be true or false".to_owned()),
            },
            ValueType::Number => {
                let number = value.trim().parse::<f64>().ok().filter(|number| number.is_finite());
                match (number, self.min, self.max) {
                    (None, ..) => Err("must be a number".to_owned()),
                    (Some(number), Some(min), _) if number < min => {
                        Err(format!("must be at least {min}"))
                    }
                    (Some(number), _, Some(max)) if number > max => {
                        Err(format!("must be at most {max}"))
                    }
                    _ => Ok(value.trim().to_owned()),
                }
            }
            _ if self.choices.is_empty() || self.choices.iter().any(|choice| choice == value) => {
                Ok(value.to_owned())
            }
            _ => Err(format!("must be one of {}", self.choices.join(", "))),
        }
    }
}

/// The user's answer for one input. It is never a secret's value.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Binding {
    /// The name of the variable that holds the secret.
    Variable(String),
    /// A shell command that prints the secret.
    Command(String),
    /// A teammate bound the secret to a command, and this person has not: the launcher reads the
    /// variable of the secret's own name.
    Launcher,
    /// A setting's values; one unless the setting is `multiple`.
    Values(Vec<String>),
}

/// Answers by input name. An input without one takes its default, or is left out.
pub type Bindings = BTreeMap<String, Binding>;
