use serde_json::{Value, json};

use super::contents::FilePresence;
use super::*;

/// A bundle with a script, a PNG file and a text file.
struct Files;

impl BundleContents for Files {
    fn presence(&self, path: &str) -> FilePresence {
        match path {
            "main.js" | "icon.png" | "notes.txt" | "tool.exe" => FilePresence::Present,
            _ => FilePresence::Missing,
        }
    }

    fn head(&self, path: &str, _: u64) -> Option<Vec<u8>> {
        let head = if path == "icon.png" { &b"\x89PNG\r\n\x1a\n"[..] } else { b"text" };
        (self.presence(path) == FilePresence::Present).then(|| head.to_vec())
    }
}

fn merge(base: &mut Value, patch: Value) {
    match (base, patch) {
        (Value::Object(base), Value::Object(patch)) => {
            for (key, value) in patch {
                match value.as_str() {
                    Some("<absent>") => drop(base.remove(&key)),
                    _ => merge(base.entry(key).or_insert(Value::Null), value),
                }
            }
        }
        (base, patch) => *base = patch,
    }
}

fn summary(source: &str) -> String {
    let line = |it: Diagnostic| {
        format!("{:?} {} {}", it.severity, it.code.trim_start_matches("bundle-"), it.path)
    };
    text::join(manifest(source, &Files).into_iter().map(line), "; ")
}

#[track_caller]
fn gives(patch: Value, expected: &str) {
    let mut source = json!({
        "manifest_version": "0.3", "name": "a", "version": "1.0.0", "description": "",
        "author": {"name": "Ada"},
        "server": {"type": "node", "entry_point": "main.js",
            "mcp_config": {"command": "node", "args": ["${__dirname}/main.js"]}},
    });
    merge(&mut source, patch);
    assert_eq!(summary(&source.to_string()).replace("server.mcp_config.", ""), expected);
}

fn config(patch: Value) -> Value {
    json!({"server": {"mcp_config": patch}})
}

/// An option `k` that is passed as a whole argument.
fn option(fields: Value) -> Value {
    let mut patch = config(json!({"args": ["${__dirname}/main.js", "${user_config.k}"]}));
    patch["user_config"] = json!({"k": {"type": "string", "title": "", "description": ""}});
    merge(&mut patch["user_config"]["k"], fields);
    patch
}

#[test]
fn text_that_is_not_a_json_object_is_an_error() {
    for source in ["", "{", "{} // note", "[1,]"] {
        assert_eq!(summary(source), "Error syntax ", "{source}");
    }
    assert_eq!(summary("\u{feff}[]"), "Error syntax ; Error wrong-type root");
}

#[test]
fn the_version_selects_the_keys() {
    gives(json!({"manifest_version": "<absent>", "dxt_version": "0.4", "_meta": {"a": {}}}), "");
    gives(json!({"manifest_version": "<absent>"}), "Error missing-key manifest_version");
    gives(json!({"manifest_version": 0.3}), "Error manifest-version manifest_version");
    gives(json!({"dxt_version": "0.1"}), "Error manifest-version dxt_version");
    gives(json!({"manifest_version": "0.2", "icons": []}), "Error manifest-version icons");
    gives(
        json!({"server": {"type": "uv"}}),
        "Error manifest-version server.type; Warning missing-file server.type",
    );
}

#[test]
fn shapes_are_enforced() {
    gives(config(json!({"cwd": "."})), "Error unknown-key cwd");
    gives(config(json!({"env": {"A": 1}})), "Error wrong-type env.A");
    gives(json!({"license": null}), "Error wrong-type license");
    gives(json!({"tools": [{}]}), "Error missing-key tools.0.name");
    gives(json!({"homepage": "example.com"}), "Error bad-value homepage");
    gives(json!({"author": {"email": "a@localhost"}}), "Error bad-value author.email");
    gives(option(json!({"title": "<absent>"})), "Error missing-key user_config.k.title");
}

#[test]
fn only_the_icon_is_an_error_when_absent() {
    gives(json!({"icon": "icon.png", "screenshots": ["https://example.com/a.png"]}), "");
    for icon in ["none.png", "notes.txt", "/icon.png", "${__dirname}/icon.png"] {
        gives(json!({"icon": icon}), "Error icon icon");
    }
    gives(json!({"icon": "https://example.com/a.png"}), "Warning icon icon");
    gives(json!({"screenshots": ["none.png"]}), "Warning missing-file screenshots.0");
}

#[test]
fn odd_names_versions_and_repeats_are_warnings() {
    gives(json!({"name": "@acme/weather"}), "");
    gives(json!({"name": "../A b", "version": "1"}), "Warning name name; Warning version version");
    gives(json!({"tools": [{"name": "t"}, {"name": "t"}]}), "Warning duplicate tools.1.name");
    let compatibility = json!({"compatibility": {"runtimes": {"node": "new", "python": ">=3,<4"}}});
    gives(compatibility, "Warning version compatibility.runtimes.node");
}

#[test]
fn a_missing_file_stops_the_server_only_where_it_is_run() {
    let launch = |entry: &str, command: &str, args: Value| json!({"server": {"entry_point": entry, "mcp_config": {"command": command, "args": args}}});
    gives(launch("x.js", "node", json!(["${__dirname}/x.js"])), "Warning no-program args.0");
    gives(launch("main.js", "${__dirname}/x", json!([])), "Warning no-program command");
    gives(launch("x.js", "npx", json!(["x"])), "Warning missing-file server.entry_point");
    gives(launch("main.js", "node", json!(["${__dirname}/main", "${__dirname}/out.log"])), "");
    gives(launch("main.js", "node", json!(["main.js"])), "Warning relative-path args.0");
    gives(launch("main.js", "", json!([])), "Warning no-command command");
    let mut windows = launch("tool", "${__dirname}/tool", json!([]));
    windows["server"]["type"] = json!("binary");
    gives(windows, "");
}

#[test]
fn overrides_that_do_not_do_what_they_seem_to_are_warnings() {
    let overrides = json!({"windows": {}, "win32": {"env": {}}, "linux": {"env": {"A": "2"}}});
    gives(
        config(json!({"env": {"A": "1"}, "platform_overrides": overrides})),
        "Warning override platform_overrides.windows; \
         Warning override platform_overrides.win32.env",
    );
}

#[test]
fn variables_must_exist_and_options_must_be_used() {
    gives(config(json!({"env": {"A": "${user_config.x}"}})), "Warning undeclared-option env.A");
    gives(config(json!({"env": {"A": "${BUNDLE_DIR}"}})), "Warning unknown-variable env.A");
    gives(option(json!({"default": "${HOME}/a"})), "");
    gives(option(json!({"default": "${USER}"})), "Warning unknown-variable user_config.k.default");
    let mut list = option(json!({"multiple": true}));
    gives(list.clone(), "");
    merge(&mut list, config(json!({"args": [], "env": {"A": "${user_config.k}"}})));
    gives(list.clone(), "Warning list-in-text env.A");
    merge(&mut list, config(json!({"env": "<absent>"})));
    gives(list, "Warning unused-option user_config.k");
}

#[test]
fn settings_of_an_option_must_agree() {
    for (fields, expected) in [
        (json!({"default": 3}), "default user_config.k.default"),
        (json!({"default": ["a"]}), "default user_config.k.default"),
        (json!({"type": "number", "default": 0, "min": 1}), "default user_config.k.default"),
        (json!({"type": "number", "min": 2, "max": 1}), "option-setting user_config.k.min"),
        (json!({"type": "number", "sensitive": true}), "option-setting user_config.k.sensitive"),
    ] {
        gives(option(fields), &format!("Warning {expected}"));
    }
}

#[test]
fn a_literal_token_is_a_warning() {
    let token = format!("ghp_{}", "q7Lm2ZxR9".repeat(4));
    gives(config(json!({"env": {"A": token}})), "Warning secret env.A");
}

#[test]
fn other_kinds_of_manifest_are_not_taken_for_a_bundle() {
    for other in [r#"{"manifest_version": 3}"#, r#"{"start_url": "/", "server": "a"}"#, "{"] {
        assert!(!is_bundle_manifest(other), "{other}");
    }
    for ours in [r#"{"manifest_version": "0.3"}"#, r#"{"server": {"mcp_config": "#] {
        assert!(is_bundle_manifest(ours), "{ours}");
    }
}
