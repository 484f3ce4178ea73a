//! The shape of a manifest in each version. Every object is closed.

use crate::bundle::manifest::{Platform, ServerKind, UV_VERSION, VERSIONS};
use crate::formats::shape::Shape::{
    self, Any, Bool, Closed, Either, Filled, List, Map, Matching, Number, OneOf, Text,
};
use crate::formats::shape::{
    ANY_OBJECT, KeyShape, Mismatch, NodeAt, STRING_MAP, STRINGS, ShapeFault, optional, required,
};
use crate::model::diagnostic::Diagnostic;
use crate::model::names::ValueType;

const VERSION_KEYS: [&str; 2] = ["manifest_version", "dxt_version"];
/// The keys that the first version lacks, each with the version that added it.
const LATER_KEYS: [(&str, &str); 4] =
    [("privacy_policies", "0.2"), ("icons", "0.3"), ("localization", "0.3"), ("_meta", "0.3")];
const URL: Shape = Matching(is_url, "a URL such as https://example.com");

const MANIFEST: &[KeyShape] = &[
    optional("$schema", Text),
    optional(VERSION_KEYS[0], Any),
    optional(VERSION_KEYS[1], Any),
    required("name", Text),
    optional("display_name", Text),
    required("version", Text),
    required("description", Text),
    optional("long_description", Text),
    required("author", Closed(AUTHOR)),
    optional("repository", Closed(&[required("type", Text), required("url", URL)])),
    optional("homepage", URL),
    optional("documentation", URL),
    optional("support", URL),
    optional("license", Text),
    optional("keywords", STRINGS),
    optional("icon", Text),
    optional("screenshots", STRINGS),
    required("server", Closed(SERVER)),
    optional("tools", List(&Closed(&[required("name", Text), optional("description", Text)]))),
    optional("tools_generated", Bool),
    optional("prompts", List(&Closed(PROMPT))),
    optional("prompts_generated", Bool),
    optional("compatibility", Closed(COMPATIBILITY)),
    optional("user_config", Map(&Closed(OPTION))),
    optional("privacy_policies", List(&URL)),
    optional("icons", List(&Closed(ICON))),
    optional("localization", Closed(LOCALIZATION)),
    optional("_meta", Map(&ANY_OBJECT)),
];

const AUTHOR: &[KeyShape] = &[
    required("name", Text),
    optional("email", Matching(is_email, "an e-mail address such as ada@example.com")),
    optional("url", URL),
];

const SERVER: &[KeyShape] = &[
    required("type", OneOf(ServerKind::WORDS)),
    required("entry_point", Text),
    required("mcp_config", Closed(LAUNCH)),
];

const LAUNCH: &[KeyShape] = &[
    required("command", Text),
    optional("args", STRINGS),
    optional("env", STRING_MAP),
    optional("platform_overrides", Map(&Closed(OVERRIDE))),
];

const OVERRIDE: &[KeyShape] =
    &[optional("command", Text), optional("args", STRINGS), optional("env", STRING_MAP)];

const PROMPT: &[KeyShape] = &[
    required("name", Text),
    required("text", Text),
    optional("description", Text),
    optional("arguments", STRINGS),
];

const COMPATIBILITY: &[KeyShape] = &[
    optional("claude_desktop", Text),
    optional("platforms", List(&OneOf(Platform::WORDS))),
    optional("runtimes", Closed(&[optional("python", Text), optional("node", Text)])),
];

const OPTION: &[KeyShape] = &[
    required("type", OneOf(ValueType::WORDS)),
    required("title", Text),
    required("description", Text),
    optional("required", Bool),
    optional("default", Either(&[Text, Number, Bool, STRINGS])),
    optional("multiple", Bool),
    optional("sensitive", Bool),
    optional("min", Number),
    optional("max", Number),
];

const ICON: &[KeyShape] = &[
    required("src", Text),
    required("size", Matching(is_icon_size, "a size such as 16x16")),
    optional("theme", Filled),
];

const LOCALIZATION: &[KeyShape] = &[
    required("resources", Matching(has_locale_variable, "a path that contains ${locale}")),
    required("default_locale", Matching(is_language_tag, "a language tag such as en-US")),
];

pub fn check(root: &NodeAt, found: &mut Vec<Diagnostic>) {
    for Mismatch { fault, error, .. } in Closed(MANIFEST).mismatches(root) {
        let code = match fault {
            ShapeFault::WrongType => "bundle-wrong-type",
            ShapeFault::InvalidValue => "bundle-bad-value",
            ShapeFault::MissingKey => "bundle-missing-key",
            ShapeFault::UnknownKey => "bundle-unknown-key",
        };
        found.push(Diagnostic { code, ..error });
    }
    if root.node.as_object().is_none() {
        return;
    }
    let version = version(root, found);
    let keys = LATER_KEYS.iter().filter_map(|&(key, since)| Some((root.get(key)?, key, since)));
    let uv = root.find(&["server", "type"]).filter(|kind| kind.node.as_str() == Some("uv"));
    for (at, word, since) in keys.chain(uv.map(|kind| (kind, "uv", UV_VERSION))) {
        if version < since {
            let message = format!("`{word}` needs manifest version {since} or later");
            let fix = format!("set \"manifest_version\": \"{since}\"");
            found.push(at.key_error("bundle-manifest-version", message).fix(fix));
        }
    }
}

/// The declared version. Without a usable one the newest, so that other mistakes still show.
fn version(root: &NodeAt, found: &mut Vec<Diagnostic>) -> &'static str {
    let declared: Vec<_> = VERSION_KEYS.iter().filter_map(|key| root.get(key)).collect();
    let known = |at: &NodeAt| VERSIONS.into_iter().find(|it| at.node.as_str() == Some(it));
    let version = declared.iter().find_map(known);
    let choices = format!("use one of the strings \"{}\"", VERSIONS.join("\", \""));
    if declared.is_empty() {
        let error = root.error("bundle-missing-key", "`manifest_version` is missing");
        found.push(root.at_absent("manifest_version", error.fix(&choices)));
    }
    for at in &declared {
        if known(at).is_none() {
            found.push(at.error("bundle-manifest-version", "not a known version").fix(&choices));
        } else if known(at) != version {
            let error = at.error("bundle-manifest-version", "this differs from `manifest_version`");
            found.push(error.fix("remove `dxt_version`"));
        }
    }
    version.unwrap_or(VERSIONS[VERSIONS.len() - 1])
}

pub fn is_url(text: &str) -> bool {
    url::Url::parse(text).is_ok()
}

/// The narrow form that `mcpb` accepts: ASCII, unquoted, and a domain that ends in letters.
pub fn is_email(text: &str) -> bool {
    let Some((user, domain)) = text.split_once('@') else { return false };
    let Some((labels, top)) = domain.rsplit_once('.') else { return false };
    let is_word = |word: &str, extra: &str| {
        !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || extra.contains(c))
    };
    user.split('.').all(|word| is_word(word, "_'+-"))
        && !user.ends_with('\'')
        && labels.split('.').all(|label| is_word(label, "-") && !label.starts_with('-'))
        && top.len() >= 2
        && top.chars().all(|c| c.is_ascii_alphabetic())
}

fn is_icon_size(text: &str) -> bool {
    let is_number = |side: &str| !side.is_empty() && side.chars().all(|c| c.is_ascii_digit());
    text.split_once('x').is_some_and(|(width, height)| is_number(width) && is_number(height))
}

fn has_locale_variable(text: &str) -> bool {
    text.to_ascii_lowercase().contains("${locale}")
}

fn is_language_tag(text: &str) -> bool {
    text.split('-').enumerate().all(|(index, part)| {
        let shortest = if index == 0 { 2 } else { 1 };
        (shortest..=8).contains(&part.len()) && part.chars().all(|c| c.is_ascii_alphanumeric())
    })
}
