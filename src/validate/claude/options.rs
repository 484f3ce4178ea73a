//! `userConfig` and `channels`: what a plugin asks its user for.

use std::path::Path;

use foldhash::HashSet;

use crate::bundle::check::check_default;
use crate::catalog::plugin::declared;
use crate::formats::json::Node;
use crate::formats::paths;
use crate::formats::shape::Shape::{
    self, Bool, Closed, Either, Filled, List, Map, Matching, Number, OneOf, Text,
};
use crate::formats::shape::{NodeAt, STRINGS, optional, required};
use crate::mcp::rules::{self, PluginOptions};
use crate::model::diagnostic::Diagnostic;
use crate::model::names::ValueType;
use crate::model::text;
use crate::security::credentials;
use crate::sys::blob::Blob;

pub const USER_CONFIG: Shape = Map(&Closed(&[
    required("type", OneOf(ValueType::WORDS)),
    required("title", Text),
    required("description", Text),
    optional("required", Bool),
    optional("default", Either(&[Text, Number, Bool, STRINGS])),
    optional("multiple", Bool),
    optional("sensitive", Bool),
    optional("min", Number),
    optional("max", Number),
    optional(
        "options",
        List(&Matching(is_choice, "1 to 64 characters, with no space around them")),
    ),
]));
pub const CHANNEL: Shape = Closed(&[
    required("server", Filled),
    optional("displayName", Text),
    optional("userConfig", USER_CONFIG),
]);

fn is_choice(choice: &str) -> bool {
    (1..=64).contains(&choice.chars().count()) && choice.trim() == choice
}

pub fn declared(manifest: &NodeAt) -> PluginOptions {
    let mut options = PluginOptions::default();
    for (server, option) in declared::options(manifest) {
        let table = match server {
            Some(server) => options.by_server.entry(server.to_owned()).or_default(),
            None => &mut options.common,
        };
        table.insert(option.key.to_owned(), option.is_on("sensitive"));
    }
    options
}

pub fn check(manifest: &NodeAt, out: &mut Vec<Diagnostic>) {
    for (server, option) in declared::options(manifest) {
        if server.is_none() && !text::is_identifier(option.key) {
            let message = "Claude Code refuses an option whose key is not an identifier";
            let error = option.error("invalid-name", message);
            out.push(error.fix("use letters, digits and `_`, with no digit first"));
        }
        check_option(&option, out);
    }
}

fn check_option(option: &NodeAt, out: &mut Vec<Diagnostic>) {
    out.extend(option.get("options").and_then(|choices| check_choices(option, &choices)));
    check_default(option, ["option-range", "option-default", "option-range"], out);
    let Some(default) = option.get("default") else { return };
    let name = if option.is_on("sensitive") { "secret" } else { option.key };
    for (place, value) in default.one_or_many().into_iter().filter_map(NodeAt::with_text) {
        if credentials::holds_credential(name, value) {
            let message = "this default looks like a credential, and every user gets it";
            let warning = place.warning("literal-credential", message);
            out.push(warning.fix("remove the default, and revoke the value if it was shared"));
        }
    }
}

fn check_choices(option: &NodeAt, choices: &NodeAt) -> Option<Diagnostic> {
    let listed: Vec<_> = choices.node.as_array()?.iter().filter_map(Node::as_str).collect();
    let distinct: HashSet<_> = listed.iter().map(|choice| choice.to_lowercase()).collect();
    let is_plain_string = option.string("type").is_some_and(|(_, kind)| kind == "string")
        && !option.is_on("multiple")
        && !option.is_on("sensitive");
    let error = |place: &NodeAt, message| place.error("option-choices", message);
    if !is_plain_string {
        let message = "only a single string that is not sensitive can have `options`";
        return Some(error(choices, message));
    }
    if listed.is_empty() || distinct.len() < listed.len() {
        return Some(error(choices, "`options` needs values that differ by more than case"));
    }
    match option.get("default") {
        Some(default) if default.node.as_str().is_some_and(|value| listed.contains(&value)) => None,
        Some(default) => Some(error(&default, "the default is not among `options`")),
        None if option.is_on("required") => None,
        None => {
            let error = error(option, "an option with `options` needs a default, or `required`");
            Some(option.at_absent("default", error))
        }
    }
}

/// Skills and hooks can read an option too, so one that no server uses is looked for in every file.
pub fn check_unused(root: &Path, manifest: &NodeAt, texts: &[&str], out: &mut Vec<Diagnostic>) {
    let used: HashSet<_> = texts.iter().flat_map(|text| rules::option_keys(text)).collect();
    let mut unused = manifest.fields_of("userConfig");
    unused.retain(|option| !used.contains(option.key));
    let is_source =
        |entry: &walkdir::DirEntry| paths::LITTER.iter().all(|name| entry.file_name() != *name);
    let mut files = walkdir::WalkDir::new(root).into_iter().filter_entry(is_source).flatten();
    while !unused.is_empty()
        && let Some(file) = files.find(|entry| entry.file_type().is_file())
    {
        let text = Blob::open(file.path()).and_then(|blob| blob.text()).unwrap_or_default();
        unused.retain(|option| !reads_option(&text, option.key));
    }
    for option in unused {
        let message = format!("users are asked for `{}`, but nothing reads it", option.key);
        let fix = format!("pass it on as `${{user_config.{}}}`, or remove it", option.key);
        out.push(option.key_warning("unused-option", message).fix(fix));
    }
}

fn reads_option(text: &str, key: &str) -> bool {
    // Code may put the variable's name together, so its prefix alone counts for every option.
    let is_read = |(at, prefix): (usize, &str)| {
        let rest = &text[at + prefix.len()..];
        !rest.starts_with(|c: char| c.is_ascii_alphanumeric())
            || rest.starts_with(&key.to_uppercase())
    };
    rules::option_keys(text).any(|used| used == key)
        || text.match_indices("CLAUDE_PLUGIN_OPTION_").any(is_read)
}
