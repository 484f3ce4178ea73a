//! A catalog's `config`, `secrets` and `settings`, read into a server and its inputs.

use serde_json::{Map, Value};

use super::parse::Problems;
use super::schema::{RawSecret, RawSetting};
use crate::mcp::input::{Input, InputKind, Setting};
use crate::mcp::server::Server;
use crate::mcp::template::{self, Folder, Piece, Reference, Template};
use crate::model::text;

const NON_REF_FIX: &str = "declare text before a secret as its \"prefix\" (\"Bearer \"), and a value that is no secret under \"settings\", with a \"default\"";

#[derive(Debug, Clone)]
pub struct ServerSpec {
    pub server: Server<Template>,
    pub inputs: Vec<Input>,
}

pub(super) fn read(
    id: &str,
    config: &Map<String, Value>,
    secrets: Vec<RawSecret>,
    settings: Vec<RawSetting>,
    problems: &mut Problems<'_>,
) -> Option<ServerSpec> {
    for section in ["env", "environment", "headers"] {
        for (name, value) in config.get(section).and_then(Value::as_object).into_iter().flatten() {
            if !value.as_str().is_some_and(template::is_plain_reference) {
                let message = format!(
                    "mcp entry \"{id}\" has a non-ref value at config.{section}.{name} — use a \"${{VAR_NAME}}\" reference instead of a literal value"
                );
                problems.add_with_fix(
                    "non-ref-value",
                    &["config", section, name],
                    message,
                    NON_REF_FIX,
                );
            }
        }
    }
    let mut inputs = declared_inputs(secrets, settings, problems);
    if problems.any() {
        return None;
    }
    let server = Server::from_config(config)
        .map_err(|malformed| {
            problems.add("catalog-server", &["config", malformed.key], malformed.expected)
        })
        .ok()?;
    let server = server.try_map(|position, text| {
        Template::parse(text, &mut |reference| {
            variable(reference, &mut inputs).ok_or_else(|| position.describe())
        })
    });
    let not_a_name =
        |place| format!("has a reference in {place} that is not of the form ${{NAME}}");
    let server = server
        .map_err(|place| problems.add("catalog-server", &["config"], not_a_name(place)))
        .ok()?;
    Some(ServerSpec { server, inputs })
}

/// A reference to a declared input, or else to a variable of the user's environment.
fn variable(reference: Reference<'_>, inputs: &mut Vec<Input>) -> Option<Vec<Piece>> {
    let name = Some(reference.name).filter(|name| text::is_identifier(name))?;
    if !inputs.iter().any(|input| input.name == name) {
        inputs.push(Input::new(
            name,
            InputKind::Ambient { fallback: reference.fallback.map(str::to_owned) },
        ));
    }
    Some(vec![Piece::Input(name.to_owned())])
}

fn declared_inputs(
    secrets: Vec<RawSecret>,
    settings: Vec<RawSetting>,
    problems: &mut Problems<'_>,
) -> Vec<Input> {
    let mut inputs: Vec<Input> = Vec::new();
    let mut declare = |list: &str, index: usize, input: Input, problems: &mut Problems<'_>| {
        let path = [list, &index.to_string(), "ref"];
        if !text::is_identifier(&input.name) {
            problems.add(
                "catalog-input",
                &path,
                "must be a variable name: letters, digits and underscores",
            );
        } else if inputs.iter().any(|other| other.name == input.name) {
            problems.add(
                "catalog-input",
                &path,
                format!("declares \"{}\" a second time", input.name),
            );
        }
        inputs.push(input);
    };
    for (index, secret) in secrets.into_iter().enumerate() {
        let input = Input {
            prompt: secret.prompt.unwrap_or_else(|| secret.name.clone()),
            name: secret.name,
            help: secret.help,
            example: secret.example,
            required: secret.required,
            kind: InputKind::Secret { prefix: secret.prefix },
        };
        declare("secrets", index, input, problems);
    }
    for (index, raw) in settings.into_iter().enumerate() {
        let mut setting = Setting {
            value_type: raw.value_type,
            min: raw.min,
            max: raw.max,
            multiple: raw.multiple,
            ..Setting::default()
        };
        match raw.default.map(|default| read_default(&default, &setting)).transpose() {
            Ok(default) => setting.default = default,
            Err(expected) => problems.add(
                "catalog-input",
                &["settings", &index.to_string(), "default"],
                expected,
            ),
        }
        let input = Input {
            prompt: raw.prompt.unwrap_or_else(|| raw.name.clone()),
            name: raw.name,
            help: raw.help,
            example: None,
            required: raw.required,
            kind: InputKind::Setting(setting),
        };
        declare("settings", index, input, problems);
    }
    inputs
}

fn read_default(default: &Value, setting: &Setting) -> Result<Vec<Template>, String> {
    if default.is_array() && !setting.multiple {
        return Err("must be one value, unless the setting is \"multiple\"".to_owned());
    }
    default_values(default)
        .iter()
        .map(|value| Ok(with_home(&setting.accept(value)?, setting)))
        .collect()
}

/// A default as text: one string per value.
pub fn default_values(default: &Value) -> Vec<String> {
    match default {
        Value::Array(items) => items.iter().flat_map(default_values).collect(),
        Value::String(text) => vec![text.clone()],
        Value::Null => Vec::new(),
        other => vec![other.to_string()],
    }
}

/// A setting's value, in which `${HOME}`, and `~` at the start of a path, mean the home folder.
pub fn with_home(value: &str, setting: &Setting) -> Template {
    let value = match value.strip_prefix('~') {
        Some(rest)
            if setting.value_type.is_path() && (rest.is_empty() || rest.starts_with('/')) =>
        {
            format!("${{HOME}}{rest}")
        }
        _ => value.to_owned(),
    };
    let pieces = value
        .split("${HOME}")
        .flat_map(|text| [Piece::Folder(Folder::Home), Piece::Text(text.to_owned())]);
    Template(pieces.skip(1).collect())
}
