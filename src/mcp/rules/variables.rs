//! References to variables and plugin options.

use indexmap::IndexSet;

use super::{FieldRole, PluginOptions, RuleContext, Value};
use crate::formats::shape::did_you_mean;
use crate::formats::variables::{self, BRACED, PORTABLE, Reference};
use crate::model::diagnostic::Diagnostic;
use crate::model::text;
use crate::security::credentials;

pub const PLUGIN_ROOT: &str = "${CLAUDE_PLUGIN_ROOT}";
const PLUGIN_VARIABLES: [&str; 2] = ["CLAUDE_PLUGIN_ROOT", "CLAUDE_PLUGIN_DATA"];
const PROJECT_DIR: &str = "CLAUDE_PROJECT_DIR";

/// A reference with nothing in it is none.
pub fn references(text: &str) -> impl Iterator<Item = Reference<'_>> {
    variables::references(text, BRACED).filter(|found| !found.inside.is_empty())
}

/// The `KEY` of each `${user_config.KEY}`: everything up to the brace.
pub fn option_keys(text: &str) -> impl Iterator<Item = &str> {
    let keys = variables::references(text, &["${user_config."]).map(|found| found.inside);
    keys.filter(|key| !key.is_empty())
}

/// `text` with each reference replaced by its default, or by `unknown`.
pub fn expand(text: &str, unknown: &str) -> String {
    variables::replace(text, BRACED, |found| found.fallback.unwrap_or(unknown))
}

/// The name in a `$NAME` that starts the value, follows a scheme or `=`, and ends a word.
pub fn unbraced(text: &str) -> Option<&str> {
    let value = text.split_once('=').map_or(text, |(_, value)| value);
    let name = credentials::without_scheme(value).strip_prefix('$')?.split('/').next()?;
    (name.len() > 1 && text::is_identifier(name) && name == name.to_uppercase()).then_some(name)
}

fn unexpanded(value: &Value, client: &str, written: &str, fix: String) -> Diagnostic {
    let message = format!("{client} does not expand `{written}`; the server gets it as it stands");
    value.place.warning("unexpanded-variable", message).fix(fix)
}

pub fn check_opencode(value: &Value, out: &mut Vec<Diagnostic>) {
    let mut warn = |written: String, name: &str| {
        out.push(unexpanded(value, "opencode", &written, format!("write `{{env:{name}}}`")));
    };
    if value.role != FieldRole::Script {
        let names = references(value.text).map(|found| found.name.trim_start_matches("env:"));
        names.for_each(|name| warn(format!("${{{name}}}"), name));
        unbraced(value.text).into_iter().for_each(|name| warn(format!("${name}"), name));
    }
    if variables::references(value.text, &["{env:"]).any(|found| found.fallback.is_some()) {
        let message = "opencode has no defaults in `{env:…}`, so this is always empty";
        out.push(value.place.warning("unexpanded-variable", message).fix("remove the default"));
    }
}

pub fn check_claude(server: &str, value: &Value, context: &RuleContext, out: &mut Vec<Diagnostic>) {
    let none = PluginOptions::default();
    let options = context.plugin.map_or(Some(&none), |plugin| plugin.options);
    for key in option_keys(value.text).collect::<IndexSet<_>>() {
        out.extend(check_option(server, key, value, options));
    }
    let is_shell = matches!(value.role, FieldRole::Script | FieldRole::HeadersHelper);
    let mut warn = |written: String, fix| out.push(unexpanded(value, "Claude Code", &written, fix));
    for name in references(value.text).map(|found| found.name).collect::<IndexSet<_>>() {
        if let Some(fix) = misnamed(name, is_shell, context.plugin.is_some()) {
            warn(format!("${{{name}}}"), fix);
        }
    }
    for Reference { written, inside, .. } in variables::references(value.text, PORTABLE) {
        if !written.starts_with('$') {
            warn(written.to_owned(), format!("write `${{{inside}}}`"));
        }
    }
    if let Some(name) = unbraced(value.text).filter(|_| !is_shell) {
        warn(format!("${name}"), format!("write `${{{name}}}`"));
    }
}

/// The fix for a reference that Claude Code will leave as it is.
fn misnamed(name: &str, is_shell: bool, in_plugin: bool) -> Option<String> {
    let meant = |name: &str| Some(format!("did you mean `${{{name}}}`?"));
    if PLUGIN_VARIABLES.contains(&name) {
        let fix = "only a plugin has it: add .claude-plugin/plugin.json, or use another path";
        return (!in_plugin).then(|| fix.to_owned());
    }
    if name == PROJECT_DIR || name.starts_with("CLAUDE_PLUGIN_OPTION_") {
        return None;
    }
    match name.split_once(['.', ':']) {
        Some(("user_config", _)) if name.starts_with("user_config.") => None,
        Some(("env", variable)) => meant(variable),
        Some(("input", _)) => Some("use `${VARIABLE}`, or an option of the plugin".to_owned()),
        Some((table, key)) if text::closest(table, ["user_config", "config"]).is_some() => {
            meant(&format!("user_config.{key}"))
        }
        _ if ["__dirname", "extensionPath", "pluginRoot", "PLUGIN_ROOT"].contains(&name) => {
            meant(PLUGIN_VARIABLES[0])
        }
        _ if ["workspaceFolder", "workspaceRoot"].contains(&name) => meant(PROJECT_DIR),
        _ if name.starts_with("CLAUDE_PLUGIN_") => {
            meant(text::closest(name, PLUGIN_VARIABLES).unwrap_or(PLUGIN_VARIABLES[0]))
        }
        _ if text::is_identifier(name) => meant(text::closest(name, PLUGIN_VARIABLES)?),
        // A shell has forms of its own, such as `${1}` and `${NAME%suffix}`.
        _ if is_shell => None,
        _ => Some("write `${NAME}` or `${NAME:-default}`".to_owned()),
    }
}

fn check_option(
    server: &str,
    key: &str,
    value: &Value,
    options: Option<&PluginOptions>,
) -> Option<Diagnostic> {
    let place = &value.place;
    if value.role == FieldRole::HeadersHelper {
        let message = "`headersHelper` runs in a shell, so Claude Code refuses options in it";
        let error = place.error("option-in-helper", message);
        return Some(error.fix("put the option in `headers`, or have the script read the value"));
    }
    let Some(is_sensitive) = options?.is_sensitive(server, key) else {
        return Some(undeclared(server, key, value, options?));
    };
    match value.role {
        FieldRole::Script => {
            let message = format!("the shell runs whatever a user enters for `{key}`");
            let fix = "pass it in `env`, and quote the variable in the script";
            Some(place.warning("option-in-shell", message).fix(fix))
        }
        FieldRole::Command | FieldRole::Argument if is_sensitive => {
            let message = format!("`{key}` is sensitive, and any process can read arguments");
            Some(place.warning("secret-in-arguments", message).fix("pass it in `env`"))
        }
        _ => None,
    }
}

fn undeclared(server: &str, key: &str, value: &Value, options: &PluginOptions) -> Diagnostic {
    let declared = options.tables(server).flat_map(|table| table.keys().map(String::as_str));
    let (message, fix) = match key.split_once(":-") {
        Some((key, _)) => (
            format!("`{key}` cannot have a default here; the server does not load"),
            "move it to the option's `default` in plugin.json".to_owned(),
        ),
        None => (
            format!("the option `{key}` is not declared, so it never gets a value"),
            did_you_mean(key, declared)
                .unwrap_or_else(|| "declare it under `userConfig` in plugin.json".to_owned()),
        ),
    };
    match value.role {
        FieldRole::OAuth => value.place.warning("undeclared-option", message).fix(fix),
        _ => value.place.error("undeclared-option", message).fix(fix),
    }
}
