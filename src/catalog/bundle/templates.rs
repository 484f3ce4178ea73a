//! A manifest's variables and options, as templates and inputs.

use indexmap::IndexMap;

use crate::bundle::BundleManifest;
use crate::bundle::manifest::{BundleLaunch, UserOption};
use crate::bundle::variables::{BUILT_IN, option_key};
use crate::catalog::options;
use crate::formats::variables::{self, BRACED, Token};
use crate::mcp::input::{Input, Setting};
use crate::mcp::server::{Server, ServerShape, Transport};
use crate::mcp::template::{MachineFolder, Piece, Template};
use crate::model::error::Failure;

type TemplateResult<T> = std::result::Result<T, Failure>;

pub fn server(
    launch: &BundleLaunch,
    manifest: &BundleManifest,
) -> TemplateResult<Server<Template>> {
    let BundleLaunch { command, args, env } = launch.clone();
    let transport = Transport::Stdio { command, args, env };
    Server { transport, shape: ServerShape::Claude, extras: IndexMap::new() }
        .try_map(|position, text| template(text, &position.describe(), manifest))
}

pub fn inputs(manifest: &BundleManifest) -> TemplateResult<Vec<Input>> {
    let input = |(key, option): (&String, &UserOption)| {
        options::input(key, option, |value, setting| default(key, value, setting, manifest))
    };
    manifest.options.iter().map(input).collect()
}

/// A secret is never written into a config, even one that the manifest makes public.
pub fn unused_defaults(manifest: &BundleManifest) -> Vec<String> {
    let secrets = manifest.options.iter().filter(|(_, option)| option.sensitive);
    secrets
        .filter(|(_, option)| !option.default_text().is_empty())
        .map(|(key, _)| {
            format!("the default of \"{key}\", since a secret is only ever a reference")
        })
        .collect()
}

/// A default may name an option whose own default names none, so there is never a circle.
fn default(
    key: &str,
    value: &str,
    setting: &Setting,
    manifest: &BundleManifest,
) -> TemplateResult<Template> {
    let place = format!("the default of \"{key}\"");
    let template = template(&options::spell_home(value, setting), &place, manifest)?;
    let names_an_option = |other: &&str| {
        let default =
            manifest.options.get(*other).map(UserOption::default_text).unwrap_or_default();
        variables::references(&default, BRACED).any(|found| option_key(found.inside).is_some())
    };
    let circular = template.inputs().find(names_an_option).map(str::to_owned);
    match circular {
        Some(other) => Err(for_the_author(format!(
            "{place} uses the option \"{other}\", whose default uses an option too"
        ))),
        None => Ok(template),
    }
}

fn template(text: &str, place: &str, manifest: &BundleManifest) -> TemplateResult<Template> {
    let in_home = |name: &str| {
        let below = format!("{}{name}", std::path::MAIN_SEPARATOR);
        [Piece::Folder(MachineFolder::Home), Piece::Text(below)]
    };
    let mut pieces = Vec::new();
    for token in variables::tokens(text, BRACED) {
        let name = match token {
            Token::Text(text) => {
                pieces.push(Piece::Text(text.to_owned()));
                continue;
            }
            Token::Reference(variable) => variable.inside,
        };
        match (name, option_key(name)) {
            ("__dirname", _) => pieces.push(Piece::Folder(MachineFolder::Root)),
            ("HOME", _) => pieces.push(Piece::Folder(MachineFolder::Home)),
            ("DESKTOP", _) => pieces.extend(in_home("Desktop")),
            ("DOCUMENTS", _) => pieces.extend(in_home("Documents")),
            ("DOWNLOADS", _) => pieces.extend(in_home("Downloads")),
            ("pathSeparator" | "/", _) => {
                pieces.push(Piece::Text(std::path::MAIN_SEPARATOR.into()))
            }
            (_, Some(key)) if manifest.options.contains_key(key) => {
                pieces.push(Piece::Input(key.to_owned()))
            }
            (_, Some(key)) => {
                let message = format!("{place} uses ${{{name}}}, but there is no option \"{key}\"");
                return Err(for_the_author(message));
            }
            (_, None) => {
                let known = format!("a bundle may use {} and user_config.KEY", BUILT_IN.join(", "));
                let message = format!("{place} uses the unknown variable ${{{name}}}");
                return Err(for_the_author(message).details([known]));
            }
        }
    }
    Ok(Template(pieces))
}

pub fn for_the_author(message: String) -> Failure {
    Failure::environment(message)
        .hint("tell the bundle's author; `rigger bundle validate` finds it")
}
