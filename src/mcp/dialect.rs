//! Each client's own spelling of a server, put into the one that catalogs use.

use serde_json::{Value, json};

use crate::formats::json::JsonObject;
use crate::formats::variables::{self, PORTABLE, Reference};

/// In camel case, which is the catalogs' spelling, and in snake case.
pub const OAUTH_KEYS: [[&str; 2]; 4] = [
    ["clientId", "client_id"],
    ["clientSecret", "client_secret"],
    ["callbackPort", "callback_port"],
    ["redirectUri", "redirect_uri"],
];

const CODEX_KEYS: [&str; 4] =
    ["env_vars", "http_headers", "env_http_headers", "bearer_token_env_var"];

/// Changes every string, at any depth.
pub fn rewrite(value: &mut Value, change: &mut dyn FnMut(&str) -> String) {
    match value {
        Value::String(text) => *text = change(text),
        Value::Array(items) => items.iter_mut().for_each(|item| rewrite(item, change)),
        Value::Object(fields) => fields.values_mut().for_each(|field| rewrite(field, change)),
        _ => {}
    }
}

fn rename(entry: &mut JsonObject, theirs: &str, ours: &str) {
    if let Some(value) = entry.shift_remove(theirs) {
        entry.entry(ours).or_insert(value);
    }
}

/// For an entry whose client is not known. No two clients give one of these keys different meanings.
pub fn from_any(entry: &mut JsonObject) {
    // Zed and the SDKs nest what the others have at the top.
    for key in ["command", "transport", "requestInit"] {
        if let Some(Value::Object(mut inner)) = entry.get(key).cloned() {
            rename(&mut inner, "path", "command");
            entry.shift_remove(key);
            entry.extend(inner.into_iter().filter(|(_, value)| !value.is_null()));
        }
    }
    if entry.contains_key("httpUrl") {
        entry.entry("type").or_insert("http".into());
    }
    rename(entry, "serverUrl", "url");
    rename(entry, "transportType", "type");
    rename(entry, "transport", "type");
    if let Some(Value::String(kind)) = entry.get_mut("type") {
        *kind = kind.to_lowercase();
        if kind.starts_with("streamable") || kind == "http-stream" {
            *kind = "http".to_owned();
        }
    }
    from_codex(entry);
    from_copilot(entry);
    from_cursor(entry);
    from_gemini(entry);
}

/// The variables that Codex forwards by name become references.
pub fn from_codex(entry: &mut JsonObject) {
    if let Some(Value::Object(oauth)) = entry.get_mut("oauth") {
        OAUTH_KEYS.iter().for_each(|[ours, theirs]| rename(oauth, theirs, ours));
    }
    if !CODEX_KEYS.iter().any(|key| entry.contains_key(*key)) {
        return;
    }
    let mut take = |key| entry.shift_remove(key).unwrap_or_default();
    let table = |value: Value| value.as_object().cloned().unwrap_or_default();
    let (mut env, mut headers) = (table(take("env")), table(take("headers")));
    headers.extend(table(take("http_headers")));
    for item in take("env_vars").as_array().into_iter().flatten() {
        if let Some(name) = item.as_str().or(item["name"].as_str()) {
            env.entry(name).or_insert(format!("${{{name}}}").into());
        }
    }
    for (header, variable) in table(take("env_http_headers")) {
        headers.extend(variable.as_str().map(|name| (header, format!("${{{name}}}").into())));
    }
    if let Some(name) = take("bearer_token_env_var").as_str() {
        headers.insert("Authorization".to_owned(), format!("Bearer ${{{name}}}").into());
    }
    let tables = [("env", env), ("headers", headers)].into_iter().filter(|(_, it)| !it.is_empty());
    entry.extend(tables.map(|(key, table)| (key.to_owned(), table.into())));
}

pub fn from_copilot(entry: &mut JsonObject) {
    entry.retain(|key, value| key != "tools" || *value != json!(["*"]));
    if let Some(id) = entry.shift_remove("oauthClientId") {
        entry.entry("oauth").or_insert(json!({ "clientId": id }));
    }
}

/// `auth` stays if it has a client secret, which only Cursor takes.
pub fn from_cursor(entry: &mut JsonObject) {
    let Some(Value::Object(mut auth)) = entry.get("auth").cloned() else { return };
    if auth.shift_remove("CLIENT_SECRET").is_none() && auth.contains_key("CLIENT_ID") {
        entry.shift_remove("auth");
    }
    rename(&mut auth, "CLIENT_ID", "clientId");
    if auth.contains_key("clientId") {
        entry.entry("oauth").or_insert(auth.into());
        join_scopes(entry);
    }
}

pub fn from_gemini(entry: &mut JsonObject) {
    if let Some(url) = entry.shift_remove("httpUrl") {
        entry.insert("url".to_owned(), url);
    }
    if let Some(Value::Object(oauth)) = entry.get_mut("oauth") {
        oauth.retain(|key, value| key != "enabled" || *value != true);
    }
    join_scopes(entry);
}

/// Older versions nest the command line. Nothing is left of an extension's `settings`.
pub fn from_zed(entry: &mut JsonObject) {
    from_any(entry);
    timeout_from_seconds(entry);
    let is_server = entry.contains_key("command") || entry.contains_key("url");
    entry.retain(|key, _| is_server && !matches!(key.as_str(), "source" | "settings"));
}

pub fn from_warp(entry: &mut JsonObject) {
    entry.retain(|_, value| !value.is_null());
    rename(entry, "serverUrl", "url");
    rename(entry, "working_directory", "cwd");
}

/// For an entry whose `cmd`, `envs` and `uri` are renamed. A local server gets each variable of
/// `env_keys`. Nothing is left of a built-in extension, or of the keys that Goose gives every entry.
pub fn from_goose(entry: &mut JsonObject) {
    let (is_local, is_remote) = (entry.contains_key("command"), entry.contains_key("url"));
    let mut env = entry.get("env").and_then(Value::as_object).cloned().unwrap_or_default();
    let names = entry.shift_remove("env_keys").unwrap_or_default();
    for name in names.as_array().into_iter().flatten().filter_map(Value::as_str) {
        env.entry(name).or_insert(format!("${{{name}}}").into());
    }
    entry.insert("env".to_owned(), env.into());
    entry.retain(|key, value| match key.as_str() {
        "bundled" | "description" => false,
        "env" if !is_local => false,
        "timeout" if *value == 300 => false,
        _ => (is_local || is_remote) && ![json!(null), json!([]), json!({})].contains(value),
    });
    timeout_from_seconds(entry);
}

/// A catalog's is in milliseconds.
fn timeout_from_seconds(entry: &mut JsonObject) {
    if let Some(seconds) = entry.get("timeout").and_then(Value::as_u64) {
        entry["timeout"] = seconds.saturating_mul(1000).into();
    }
}

fn join_scopes(entry: &mut JsonObject) {
    if let Some(scopes) = entry.get_mut("oauth").and_then(|oauth| oauth.get_mut("scopes"))
        && let Some(list) = scopes.as_array()
    {
        *scopes = crate::model::text::join(list.iter().filter_map(Value::as_str), " ").into();
    }
}

/// Only a name in capitals that starts a word is a reference, since a password may hold a `$` too.
pub fn from_shell(text: &str) -> String {
    let mut word_start = 0;
    variables::replace(text, &["$"], |Reference { span, name, written, .. }| {
        if text[word_start..span.start].ends_with(char::is_alphanumeric)
            || name.starts_with('_')
            || name.contains(char::is_lowercase)
        {
            return written.to_owned();
        }
        word_start = span.end;
        format!("${{{name}}}")
    })
}

/// Continue's `${{ secrets.NAME }}`.
pub fn from_secrets(text: &str) -> String {
    let secret = |found: Reference<'_>| {
        let name = found.inside.trim().strip_prefix("secrets.")?;
        let end = found.span.end + 1;
        text[found.span.end..]
            .starts_with('}')
            .then(|| (found.span.start..end, format!("${{{name}}}")))
    };
    let replacements = variables::references(text, &["${{"]).filter_map(secret);
    crate::model::text::replaced(text, replacements).unwrap_or_else(|| text.to_owned())
}

/// The references of VS Code and Cursor.
pub fn from_editor(text: &str) -> String {
    variables::replace(text, PORTABLE, |found| {
        match (found.inside, found.inside.split_once(':').filter(|_| found.fallback.is_none())) {
            (_, Some(("env", name))) => format!("${{{name}}}"),
            (_, Some(("input", id))) => {
                format!("${{{}}}", id.to_uppercase().replace(['-', '.'], "_"))
            }
            ("userHome", _) => "${HOME}".to_owned(),
            ("pathSeparator" | "/", _) => "/".to_owned(),
            (inside, _) => format!("${{{inside}}}"),
        }
    })
}
