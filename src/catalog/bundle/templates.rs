//! A manifest's variables and options, as templates and inputs.

use indexmap::IndexMap;

use crate::bundle::Manifest;
use crate::bundle::manifest::{Launch, OptionKind, UserOption};
use crate::bundle::variables::{self, BUILT_IN, Part, Variable};
use crate::catalog::options::DeclaredOption;
use crate::mcp::input::{Input, Setting, ValueType};
use crate::mcp::server::{Server, Shape, Transport};
use crate::mcp::template::{Folder, Piece, Template};
use crate::model::error::Failure;
use crate::model::text;

type Result<T> = std::result::Result<T, Failure>;

pub fn server(launch: &Launch, manifest: &Manifest) -> Result<Server<Template>> {
    let Launch { command, args, env } = launch.clone();
    let transport = Transport::Stdio { command, args, env };
    Server { transport, shape: Shape::Claude, extras: IndexMap::new() }
        .try_map(|position, text| template(text, &position.describe(), manifest))
}

pub fn inputs(manifest: &Manifest) -> Result<Vec<Input>> {
    let input = |(key, option): (&String, &UserOption)| {
        declared(option).input(key, |value, setting| default(key, value, setting, manifest))
    };
    manifest.options.iter().map(input).collect()
}

/// A secret is never written into a config, even one that the manifest makes public.
pub fn unused_defaults(manifest: &Manifest) -> Vec<String> {
    let secrets = manifest.options.iter().filter(|(_, option)| option.sensitive);
    secrets
        .filter(|(_, option)| !default_text(option).is_empty())
        .map(|(key, _)| {
            format!("the default of \"{key}\", since a secret is only ever a reference")
        })
        .collect()
}

fn default_text(option: &UserOption) -> String {
    option.default.as_ref().map(ToString::to_string).unwrap_or_default()
}

fn declared(option: &UserOption) -> DeclaredOption {
    DeclaredOption {
        value_type: match option.kind {
            OptionKind::String => ValueType::String,
            OptionKind::Number => ValueType::Number,
            OptionKind::Boolean => ValueType::Boolean,
            OptionKind::Directory => ValueType::Directory,
            OptionKind::File => ValueType::File,
        },
        title: option.title.clone(),
        description: option.description.clone(),
        required: option.required,
        multiple: option.multiple,
        sensitive: option.sensitive,
        default: serde_json::json!(option.default),
        min: option.min,
        max: option.max,
        choices: Vec::new(),
    }
}

/// A default may name an option whose own default names none, so there is never a circle.
fn default(key: &str, value: &str, setting: &Setting, manifest: &Manifest) -> Result<Template> {
    let value = match value.strip_prefix('~') {
        Some(rest)
            if setting.value_type.is_path() && (rest.is_empty() || rest.starts_with('/')) =>
        {
            format!("${{HOME}}{rest}")
        }
        _ => value.to_owned(),
    };
    let place = format!("the default of \"{key}\"");
    let template = template(&value, &place, manifest)?;
    let names_an_option = |other: &&str| {
        let default = manifest.options.get(*other).map(default_text).unwrap_or_default();
        variables::parts(&default)
            .iter()
            .any(|it| matches!(it, Part::Variable(Variable::Option(_))))
    };
    let circular = template.inputs().find(names_an_option).map(str::to_owned);
    match circular {
        Some(other) => Err(for_the_author(format!(
            "{place} uses the option \"{other}\", whose default uses an option too"
        ))),
        None => Ok(template),
    }
}

fn template(text: &str, place: &str, manifest: &Manifest) -> Result<Template> {
    let in_home = |name: &str| {
        let below = format!("{}{name}", std::path::MAIN_SEPARATOR);
        [Piece::Folder(Folder::Home), Piece::Text(below)]
    };
    let mut pieces = Vec::new();
    for part in variables::parts(text) {
        let variable = match part {
            Part::Text(text) => {
                pieces.push(Piece::Text(text.to_owned()));
                continue;
            }
            Part::Variable(variable) => variable,
        };
        match variable {
            Variable::BundleDir => pieces.push(Piece::Folder(Folder::Root)),
            Variable::Home => pieces.push(Piece::Folder(Folder::Home)),
            Variable::Desktop => pieces.extend(in_home("Desktop")),
            Variable::Documents => pieces.extend(in_home("Documents")),
            Variable::Downloads => pieces.extend(in_home("Downloads")),
            Variable::PathSeparator => pieces.push(Piece::Text(std::path::MAIN_SEPARATOR.into())),
            Variable::Option(key) if manifest.options.contains_key(key) => {
                pieces.push(Piece::Input(key.to_owned()));
            }
            Variable::Option(key) => {
                return Err(for_the_author(format!(
                    "{place} uses ${{user_config.{key}}}, but there is no option \"{key}\""
                )));
            }
            Variable::Unknown(name) => {
                let known = text::join(BUILT_IN.map(|(name, _)| name), ", ");
                return Err(for_the_author(format!(
                    "{place} uses the unknown variable ${{{name}}}"
                ))
                .details([format!("a bundle may use {known} and user_config.KEY")]));
            }
        }
    }
    Ok(Template(pieces))
}

pub fn for_the_author(message: String) -> Failure {
    Failure::environment(message)
        .hint("tell the bundle's author; `rigger bundle validate` finds it")
}
