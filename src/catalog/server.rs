//! A catalog's `config`, `secrets` and `settings`, read into a server and its inputs.

use serde_json::{Map, Value};

use super::parse::{EntryProblems, NON_REF};
use super::schema::{RawEntry, RawSetting};
use crate::bundle::manifest::default_values;
use crate::formats::variables::Reference;
use crate::mcp::input::{Input, InputKind, Setting};
use crate::mcp::server::Server;
use crate::mcp::template::{self, MachineFolder, Piece, Template};
use crate::model::limits;
use crate::model::text;

const INPUT: &str = "catalog-input";
const NON_REF_FIX: &str = "declare text before a secret as its \"prefix\" (\"Bearer \"), and a value that is no secret under \"settings\", with a \"default\"";

#[derive(Debug, Clone)]
pub struct ServerSpec {
    pub server: Server<Template>,
    pub inputs: Vec<Input>,
}

pub(super) fn read(
    entry: &RawEntry,
    config: &Map<String, Value>,
    problems: &mut EntryProblems<'_>,
) -> Option<ServerSpec> {
    let id = &entry.id;
    for section in ["env", "environment", "headers"] {
        for (name, value) in config.get(section).and_then(Value::as_object).into_iter().flatten() {
            if !value.as_str().is_some_and(template::is_plain_reference) {
                let message = format!(
                    "mcp entry \"{id}\" has a non-ref value at config.{section}.{name} — use a \"${{VAR_NAME}}\" reference instead of a literal value"
                );
                let error = problems.error(NON_REF, &["config", section, name], message);
                problems.found.push(error.fix(NON_REF_FIX));
            }
        }
    }
    let mut inputs = declared_inputs(entry, problems);
    if !problems.found.is_empty() {
        return None;
    }
    let server = Server::from_config(config)
        .map_err(|malformed| {
            problems.add("catalog-server", &["config", malformed.key], malformed.to_string())
        })
        .ok()?;
    let server = server.try_map(|position, text| {
        Template::parse(text, |reference| {
            variable(reference, &mut inputs).ok_or_else(|| position.describe())
        })
    });
    let not_a_name = |place| format!("a reference in {place} is not of the form ${{NAME}}");
    let server = server
        .map_err(|place| problems.add("catalog-server", &["config"], not_a_name(place)))
        .ok()?;
    Some(ServerSpec { server, inputs })
}

/// A reference to a declared input, or else to a variable of the user's environment.
fn variable(reference: Reference<'_>, inputs: &mut Vec<Input>) -> Option<Piece> {
    let name = Some(reference.name).filter(|name| text::is_identifier(name))?;
    if !inputs.iter().any(|input| input.name == name) {
        inputs.push(Input::new(
            name,
            InputKind::Ambient { fallback: reference.fallback.map(str::to_owned) },
        ));
    }
    Some(Piece::Input(name.to_owned()))
}

fn declared_inputs(entry: &RawEntry, problems: &mut EntryProblems<'_>) -> Vec<Input> {
    let mut declared = Vec::new();
    for (index, secret) in entry.secrets.iter().enumerate() {
        let input = Input {
            prompt: secret.prompt.as_ref().unwrap_or(&secret.name).clone(),
            help: secret.help.clone(),
            example: secret.example.clone(),
            required: secret.required,
            ..Input::new(&secret.name, InputKind::Secret { prefix: secret.prefix.clone() })
        };
        declared.push(("secrets", index, input));
    }
    for (index, raw) in entry.settings.iter().enumerate() {
        let RawSetting { value_type, min, max, multiple, .. } = *raw;
        let mut setting = Setting { value_type, min, max, multiple, ..Setting::default() };
        match raw.default.as_ref().map(|default| read_default(default, &setting)).transpose() {
            Ok(default) => setting.default = default,
            Err(expected) => {
                let path = ["settings", &index.to_string(), "default"];
                problems.add(INPUT, &path, format!("the default {expected}"));
            }
        }
        let input = Input {
            prompt: raw.prompt.as_ref().unwrap_or(&raw.name).clone(),
            help: raw.help.clone(),
            required: raw.required,
            ..Input::new(&raw.name, InputKind::Setting(setting))
        };
        declared.push(("settings", index, input));
    }
    let mut inputs: Vec<Input> = Vec::new();
    for (list, index, input) in declared {
        let path = [list, &index.to_string(), "ref"];
        if !text::is_identifier(&input.name) {
            problems.add(INPUT, &path, "expected a variable name: letters, digits and underscores");
        } else if inputs.iter().any(|other| other.name == input.name) {
            problems.add(INPUT, &path, format!("\"{}\" is declared twice", input.name));
        }
        inputs.push(input);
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

/// A setting's value, in which `${HOME}`, and `~` at the start of a path, mean the home folder.
pub fn with_home(value: &str, setting: &Setting) -> Template {
    let value = super::options::spell_home(value, setting);
    let pieces = value
        .split("${HOME}")
        .flat_map(|text| [Piece::Folder(MachineFolder::Home), Piece::Text(text.to_owned())]);
    Template(pieces.skip(1).collect())
}

/// Each input and each way to run is compared with the others, so their number is bounded.
pub fn check_size(server: &Value) -> Result<(), String> {
    fn count(value: &Value) -> usize {
        let fields = value.as_object().into_iter().flat_map(|fields| fields.values());
        1 + fields.chain(value.as_array().into_iter().flatten()).map(count).sum::<usize>()
    }
    match count(server) {
        ..=limits::SERVER_VALUES => Ok(()),
        _ => Err(format!("the server has more values than the limit of {}", limits::SERVER_VALUES)),
    }
}
