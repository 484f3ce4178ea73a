//! The keys of `plugin.json`, which a marketplace entry may carry too.

use super::options::{CHANNEL, USER_CONFIG};
use crate::formats::paths;
use crate::formats::shape::Shape::{
    self, Any, Bool, Either, Filled, List, Map, Matching, Object, Text,
};
use crate::formats::shape::{
    ANY_OBJECT, KeyShape, NodeAt, STRINGS, optional, required, unknown_keys,
};
use crate::model::diagnostic::Diagnostic;

pub const PERSON: Shape =
    Object(&[required("name", Filled), optional("email", Text), optional("url", Text)]);
const URL: Shape = Matching(|url| url::Url::parse(url).is_ok(), "an absolute URL");

const PATH: Shape = Matching(|path| path.starts_with("./"), "a path that starts with `./`");
const PATHS: Shape = Either(&[PATH, List(&PATH)]);
const SKILLS: Shape =
    Matching(|path| path == "." || path.starts_with("./"), "a path that starts with `./`");
const MARKDOWN: Shape =
    Matching(|path| path.starts_with("./") && path.ends_with(".md"), "a path such as `./name.md`");
const JSON: Shape = Matching(is_json_path, "a path such as `./name.json`");
const SERVERS: Shape = Matching(
    |path| is_json_path(path) || is_bundle(path),
    "a path such as `./name.json` or `./name.mcpb`, or a URL that ends in `.mcpb`",
);
const COMMANDS: Shape = Map(&Object(&[optional("source", PATH), optional("content", Text)]));
const LSP_SERVERS: Shape =
    Map(&Object(&[required("command", Filled), required("extensionToLanguage", ANY_OBJECT)]));

pub const KEYS: &[KeyShape] = &[
    required("name", Filled),
    optional("$schema", Text),
    optional("displayName", Text),
    optional("version", Text),
    optional("description", Text),
    optional("author", PERSON),
    optional("homepage", URL),
    optional("repository", Text),
    optional("license", Text),
    optional("keywords", STRINGS),
    optional("defaultEnabled", Bool),
    optional("dependencies", List(&Either(&[Filled, Object(&[required("name", Filled)])]))),
    optional("commands", Either(&[PATH, List(&PATH), COMMANDS])),
    optional("agents", Either(&[MARKDOWN, List(&MARKDOWN)])),
    optional("skills", Either(&[SKILLS, List(&SKILLS)])),
    optional("outputStyles", PATHS),
    optional("themes", PATHS),
    optional("workflows", PATHS),
    optional("monitors", Either(&[JSON, List(&ANY_OBJECT)])),
    optional("hooks", Either(&[JSON, ANY_OBJECT, List(&Either(&[JSON, ANY_OBJECT]))])),
    optional("lspServers", Either(&[JSON, LSP_SERVERS, List(&Either(&[JSON, LSP_SERVERS]))])),
    optional("mcpServers", Either(&[SERVERS, ANY_OBJECT, List(&Either(&[SERVERS, ANY_OBJECT]))])),
    optional("userConfig", USER_CONFIG),
    optional("channels", List(&CHANNEL)),
    optional("settings", ANY_OBJECT),
    optional("types", Text),
    optional("experimental", Any),
    optional("metadata", Any),
    optional("engines", Any),
    optional("binaries", Any),
    optional("icon", Any),
    optional("screenshots", Any),
    optional("bugs", Any),
    optional("support", Any),
    optional("supportUrl", Any),
    optional("documentationUrl", Any),
    optional("privacyPolicyUrl", Any),
    optional("termsOfServiceUrl", Any),
];

pub fn is_json_path(path: &str) -> bool {
    path.starts_with("./") && path.ends_with(".json")
}

pub fn is_bundle(path: &str) -> bool {
    paths::has_bundle_ending(path) && (path.starts_with("./") || url::Url::parse(path).is_ok())
}

pub fn check_unknown_keys(object: &NodeAt, tables: &[&[KeyShape]], out: &mut Vec<Diagnostic>) {
    for (field, fix) in unknown_keys(object, tables) {
        let message = format!("Claude Code ignores `{}` here", field.key);
        out.push(field.key_warning("unknown-key", message).fix(fix));
    }
}

/// Whether `key` is absent or an empty string.
pub fn lacks(object: &NodeAt, key: &str) -> bool {
    object.node.get(key).is_none_or(|value| value.as_str() == Some(""))
}

pub fn missing_metadata(object: &NodeAt, key: &str, example: &str) -> Diagnostic {
    let warning = object.warning("missing-metadata", format!("there is no `{key}` to show users"));
    object.at_absent(key, warning.fix(format!("add \"{key}\": {example}")))
}

pub fn check_metadata(manifest: &NodeAt, out: &mut Vec<Diagnostic>) {
    let wanted = [
        ("version", r#""1.0.0""#),
        ("description", r#""What the plugin does""#),
        ("author", r#"{"name": "Your name"}"#),
    ];
    let missing = wanted.into_iter().filter(|(key, _)| lacks(manifest, key));
    out.extend(missing.map(|(key, example)| missing_metadata(manifest, key, example)));
    for key in ["experimental", "metadata", "engines", "binaries"] {
        let value = manifest.get(key).filter(|value| value.node.as_object().is_none());
        let message = "Claude Code ignores this unless it is an object";
        out.extend(value.map(|value| value.warning("ignored-key", message)));
    }
    for component in ["themes", "monitors"].into_iter().filter_map(|key| manifest.get(key)) {
        let warning = component.key_warning("unknown-key", "this component is experimental");
        out.push(warning.fix("move it under `experimental`"));
    }
}
