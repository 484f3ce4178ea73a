//! The shape of a manifest in each version. Every object is closed.

use super::place::{Place, suggestion};
use crate::bundle::manifest::{OptionKind, Platform, ServerKind, UV_VERSION, VERSIONS};
use crate::formats::json::Kind;
use crate::model::diagnostic::Diagnostic;
use Shape::{Any, Boolean, Formatted, List, Map, Number, Object, OneOf, OptionValue, Text};

#[derive(Clone, Copy)]
enum Shape {
    Any,
    Text,
    Boolean,
    Number,
    /// A string that passes a test, and the words for such a string.
    Formatted(fn(&str) -> bool, &'static str),
    OneOf(&'static [&'static str]),
    /// A string, number, boolean or list of strings.
    OptionValue,
    List(&'static Shape),
    Map(&'static Shape),
    Object(&'static [Key]),
}

struct Key {
    name: &'static str,
    shape: Shape,
    is_required: bool,
    since: &'static str,
}

const fn since(version: &'static str, name: &'static str, shape: Shape) -> Key {
    Key { name, shape, is_required: false, since: version }
}

const fn optional(name: &'static str, shape: Shape) -> Key {
    since(VERSIONS[0], name, shape)
}

const fn required(name: &'static str, shape: Shape) -> Key {
    Key { is_required: true, ..optional(name, shape) }
}

const VERSION_KEYS: [&str; 2] = ["manifest_version", "dxt_version"];
const TEXTS: Shape = List(&Text);
const URL: Shape = Formatted(is_url, "a URL such as https://example.com");

const MANIFEST: &[Key] = &[
    optional("$schema", Text),
    optional(VERSION_KEYS[0], Any),
    optional(VERSION_KEYS[1], Any),
    required("name", Text),
    optional("display_name", Text),
    required("version", Text),
    required("description", Text),
    optional("long_description", Text),
    required("author", Object(AUTHOR)),
    optional("repository", Object(&[required("type", Text), required("url", URL)])),
    optional("homepage", URL),
    optional("documentation", URL),
    optional("support", URL),
    optional("license", Text),
    optional("keywords", TEXTS),
    optional("icon", Text),
    optional("screenshots", TEXTS),
    required("server", Object(SERVER)),
    optional("tools", List(&Object(&[required("name", Text), optional("description", Text)]))),
    optional("tools_generated", Boolean),
    optional("prompts", List(&Object(PROMPT))),
    optional("prompts_generated", Boolean),
    optional("compatibility", Object(COMPATIBILITY)),
    optional("user_config", Map(&Object(OPTION))),
    since("0.2", "privacy_policies", List(&URL)),
    since("0.3", "icons", List(&Object(ICON))),
    since("0.3", "localization", Object(LOCALIZATION)),
    since("0.3", "_meta", Map(&Map(&Any))),
];

const AUTHOR: &[Key] = &[
    required("name", Text),
    optional("email", Formatted(is_email, "an e-mail address such as ada@example.com")),
    optional("url", URL),
];

const SERVER: &[Key] = &[
    required("type", OneOf(ServerKind::WORDS)),
    required("entry_point", Text),
    required("mcp_config", Object(LAUNCH)),
];

const LAUNCH: &[Key] = &[
    required("command", Text),
    optional("args", TEXTS),
    optional("env", Map(&Text)),
    optional("platform_overrides", Map(&Object(OVERRIDE))),
];

const OVERRIDE: &[Key] =
    &[optional("command", Text), optional("args", TEXTS), optional("env", Map(&Text))];

const PROMPT: &[Key] = &[
    required("name", Text),
    required("text", Text),
    optional("description", Text),
    optional("arguments", TEXTS),
];

const COMPATIBILITY: &[Key] = &[
    optional("claude_desktop", Text),
    optional("platforms", List(&OneOf(Platform::WORDS))),
    optional("runtimes", Object(&[optional("python", Text), optional("node", Text)])),
];

const OPTION: &[Key] = &[
    required("type", OneOf(OptionKind::WORDS)),
    required("title", Text),
    required("description", Text),
    optional("required", Boolean),
    optional("default", OptionValue),
    optional("multiple", Boolean),
    optional("sensitive", Boolean),
    optional("min", Number),
    optional("max", Number),
];

const ICON: &[Key] = &[
    required("src", Text),
    required("size", Formatted(is_icon_size, "a size such as 16x16")),
    optional("theme", Formatted(|theme| !theme.is_empty(), "the name of a theme")),
];

const LOCALIZATION: &[Key] = &[
    required("resources", Formatted(has_locale_variable, "a path that contains ${locale}")),
    required("default_locale", Formatted(is_language_tag, "a language tag such as en-US")),
];

pub fn check(root: &Place, found: &mut Vec<Diagnostic>) {
    if root.node.as_object().is_none() {
        return found.push(mismatch(root, "an object"));
    }
    let version = version(root, found);
    Walk { version, found }.value(root, Object(MANIFEST));
    if let Some((kind, "uv")) = root.text("server.type")
        && version < UV_VERSION
    {
        found.push(too_new(&kind, "uv", UV_VERSION));
    }
}

/// The declared version. Without a usable one the newest, so that other mistakes still show.
fn version(root: &Place, found: &mut Vec<Diagnostic>) -> &'static str {
    let declared: Vec<_> = VERSION_KEYS.iter().filter_map(|key| root.get(key)).collect();
    let known = |at: &Place| VERSIONS.into_iter().find(|it| at.node.as_str() == Some(it));
    let version = declared.iter().find_map(known);
    let choices = format!("use one of the strings \"{}\"", VERSIONS.join("\", \""));
    if declared.is_empty() {
        found.push(root.lacks(VERSION_KEYS[0]).fix(&choices));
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

struct Walk<'a> {
    version: &'static str,
    found: &'a mut Vec<Diagnostic>,
}

impl Walk<'_> {
    fn value(&mut self, at: &Place, shape: Shape) {
        match (shape, &at.node.kind) {
            (Any, _)
            | (Text | OptionValue, Kind::String(_))
            | (Boolean | OptionValue, Kind::Bool(_))
            | (Number | OptionValue, Kind::Number(_)) => {}
            (OptionValue, Kind::Array(_)) => self.value(at, TEXTS),
            (Formatted(passes, expected), Kind::String(text)) => {
                if !passes(text) {
                    self.found.push(at.error("bundle-bad-value", format!("expected {expected}")));
                }
            }
            (OneOf(words), Kind::String(word)) => {
                if !words.contains(&&**word) {
                    let message = format!("expected one of {}", words.join(", "));
                    self.found.push(at.error("bundle-bad-value", message));
                }
            }
            (List(item), Kind::Array(_)) | (Map(item), Kind::Object(_)) => {
                at.children().iter().for_each(|child| self.value(child, *item));
            }
            (Object(keys), Kind::Object(_)) => self.object(at, keys),
            (Text | Formatted(..) | OneOf(_), _) => self.found.push(mismatch(at, "a string")),
            (Boolean, _) => self.found.push(mismatch(at, "true or false")),
            (Number, _) => self.found.push(mismatch(at, "a number")),
            (OptionValue, _) => self.found.push(mismatch(at, "a string, number, boolean or list")),
            (List(_), _) => self.found.push(mismatch(at, "a list")),
            (Map(_) | Object(_), _) => self.found.push(mismatch(at, "an object")),
        }
    }

    fn object(&mut self, at: &Place, keys: &[Key]) {
        let missing = keys.iter().filter(|key| key.is_required && at.node.get(key.name).is_none());
        self.found.extend(missing.map(|key| at.lacks(key.name)));
        for child in at.children() {
            match keys.iter().find(|key| key.name == child.key) {
                Some(key) if key.since <= self.version => self.value(&child, key.shape),
                Some(key) => self.found.push(child.on_key(too_new(&child, key.name, key.since))),
                None => {
                    let fix = suggestion(child.key, keys.iter().map(|key| key.name), "remove it");
                    let message = "the format has no such key, so hosts reject the manifest";
                    self.found
                        .push(child.on_key(child.error("bundle-unknown-key", message).fix(fix)));
                }
            }
        }
    }
}

fn mismatch(at: &Place, expected: &str) -> Diagnostic {
    at.error("bundle-wrong-type", format!("expected {expected}, found {}", at.node.type_name()))
}

fn too_new(at: &Place, word: &str, since: &str) -> Diagnostic {
    at.error("bundle-manifest-version", format!("`{word}` needs manifest version {since} or later"))
        .fix(format!("set \"manifest_version\": \"{since}\""))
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
