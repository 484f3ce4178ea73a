//! `userConfig` and `channels`: what a plugin asks its user for.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use crate::formats::json::{Kind, Node};
use crate::formats::shape::Shape::{
    self, Bool, Closed, Either, Filled, List, Map, Matching, Number, OneOf, Text,
};
use crate::formats::shape::{Place, STRINGS, optional, required};
use crate::mcp::rules::{self, Options};
use crate::model::diagnostic::Diagnostic;
use crate::model::text;
use crate::security::credentials;
use crate::sys::blob::Blob;

pub const USER_CONFIG: Shape = Map(&Closed(&[
    required("type", OneOf(&["string", "number", "boolean", "directory", "file"])),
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

fn is_on(option: &Place, key: &str) -> bool {
    option.node.get(key).and_then(Node::as_bool) == Some(true)
}

fn options_of<'a>(owner: &Place<'a>) -> Vec<Place<'a>> {
    owner.get("userConfig").map(|table| table.fields()).unwrap_or_default()
}

pub fn channels<'a>(manifest: &Place<'a>) -> Vec<Place<'a>> {
    manifest.get("channels").map(|channels| channels.dotted_items()).unwrap_or_default()
}

pub fn declared(manifest: &Place) -> Options {
    let table = |owner: &Place| -> BTreeMap<_, _> {
        options_of(owner).iter().map(|o| (o.key.to_owned(), is_on(o, "sensitive"))).collect()
    };
    let mut options = Options { common: table(manifest), ..Options::default() };
    for channel in channels(manifest) {
        if let Some((_, server)) = channel.string("server") {
            options.by_server.entry(server.to_owned()).or_default().extend(table(&channel));
        }
    }
    options
}

pub fn check(manifest: &Place, out: &mut Vec<Diagnostic>) {
    for option in options_of(manifest) {
        if !text::is_identifier(option.key) {
            let message = "Claude Code refuses an option whose key is not an identifier";
            let error = option.error("invalid-name", message);
            out.push(error.fix("use letters, digits and `_`, with no digit first"));
        }
        check_option(&option, out);
    }
    channels(manifest).iter().flat_map(options_of).for_each(|option| check_option(&option, out));
}

fn check_option(option: &Place, out: &mut Vec<Diagnostic>) {
    out.extend(option.get("options").and_then(|choices| check_choices(option, &choices)));
    let bound = |key| option.node.get(key).and_then(Node::as_f64);
    let range = bound("min").unwrap_or(f64::MIN)..=bound("max").unwrap_or(f64::MAX);
    if let Some(min) = option.get("min").filter(|_| range.is_empty()) {
        out.push(min.warning("option-range", "`min` is above `max`, so no value is accepted"));
    }
    let Some(default) = option.get("default") else { return };
    let fits = match (option.string("type").map(|(_, kind)| kind), &default.node.kind) {
        (Some("number"), _) => default.node.as_f64().is_some(),
        (Some("boolean"), kind) => matches!(kind, Kind::Bool(_)),
        (_, Kind::Array(_)) => is_on(option, "multiple"),
        (_, kind) => matches!(kind, Kind::String(_)),
    };
    if !fits {
        let message = format!("the default is {}, unlike the option", default.node.type_name());
        out.push(default.warning("option-default", message).fix("make it agree with `type`"));
    } else if default.node.as_f64().is_some_and(|n| !range.is_empty() && !range.contains(&n)) {
        out.push(default.warning("option-range", "the default is outside `min` and `max`"));
    }
    let name = if is_on(option, "sensitive") { "secret" } else { option.key };
    for (place, value) in default.one_or_many().into_iter().filter_map(Place::with_text) {
        if credentials::holds_credential(name, value) {
            let message = "this default looks like a credential, and every user gets it";
            let warning = place.warning("literal-credential", message);
            out.push(warning.fix("remove the default, and revoke the value if it was shared"));
        }
    }
}

fn check_choices(option: &Place, choices: &Place) -> Option<Diagnostic> {
    let listed: Vec<_> = choices.node.as_array()?.iter().filter_map(Node::as_str).collect();
    let distinct: HashSet<_> = listed.iter().map(|choice| choice.to_lowercase()).collect();
    let is_plain_string = option.string("type").is_some_and(|(_, kind)| kind == "string")
        && !is_on(option, "multiple")
        && !is_on(option, "sensitive");
    let error = |place: &Place, message| place.error("option-choices", message);
    if !is_plain_string {
        return Some(error(
            choices,
            "only a single string that is not sensitive can have `options`",
        ));
    }
    if listed.is_empty() || distinct.len() < listed.len() {
        return Some(error(choices, "`options` needs values that differ by more than case"));
    }
    match option.get("default") {
        Some(default) if default.node.as_str().is_some_and(|value| listed.contains(&value)) => None,
        Some(default) => Some(error(&default, "the default is not among `options`")),
        None if is_on(option, "required") => None,
        None => {
            let error = error(option, "an option with `options` needs a default, or `required`");
            Some(option.at_absent("default", error))
        }
    }
}

/// Skills and hooks can read an option too, so one that no server uses is looked for in every file.
pub fn check_unused(root: &Path, manifest: &Place, texts: &[&str], out: &mut Vec<Diagnostic>) {
    let used: HashSet<_> = texts.iter().flat_map(|text| rules::option_keys(text)).collect();
    let mut unused = options_of(manifest);
    unused.retain(|option| !used.contains(option.key));
    let is_source = |entry: &walkdir::DirEntry| {
        ["node_modules", ".git", ".venv"].iter().all(|name| entry.file_name() != *name)
    };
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
