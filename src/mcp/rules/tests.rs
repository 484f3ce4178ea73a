use serde_json::{Value as Json, json};

use super::*;
use crate::formats::json::{self, JsonDialect, Node};
use crate::model::diagnostic::Diagnostic;
use crate::model::text;

/// Each diagnostic as `code@path`, with `!` before an error.
fn summary(entry: &Json, check: impl Fn(&Node, &mut Vec<Diagnostic>)) -> String {
    let source = entry.to_string();
    let mut out = Vec::new();
    check(&json::parse(&source, JsonDialect::Strict).unwrap().unwrap(), &mut out);
    let mark = |found: &Diagnostic| if found.is_error() { "!" } else { "" };
    text::join(out.iter().map(|d| format!("{}{}@{}", mark(d), d.code, d.path)), " ")
}

fn in_plugin(entry: &Json) -> String {
    let table = |keys: &[(&str, bool)]| keys.iter().map(|(k, s)| (k.to_string(), *s)).collect();
    let options = PluginOptions {
        common: table(&[("host", false), ("token", true)]),
        by_server: [
            ("s".into(), table(&[("own", false)])),
            ("t".into(), table(&[("other", false)])),
        ]
        .into(),
    };
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let plugin = Some(PluginContext { root: Some(root), options: Some(&options) });
    summary(entry, |node, out| {
        claude_server("s", node, "", &RuleContext { shared: true, plugin }, out)
    })
}

#[track_caller]
fn expect(cases: &[(Json, &str)]) {
    for (entry, expected) in cases {
        assert_eq!(in_plugin(entry), *expected, "{entry}");
    }
}

fn run(command: &str, args: &[&str]) -> Json {
    json!({"command": command, "args": args})
}

fn remote(url: &str) -> Json {
    json!({"type": "http", "url": url})
}

fn with(key: &str, value: Json) -> Json {
    json!({"type": "http", "url": "https://host.test", key: value})
}

#[test]
fn entries_that_are_dropped_are_errors() {
    expect(&[
        (json!(7), "!wrong-type@root"),
        (json!({"url": "https://host.test"}), "!missing-type@type"),
        (json!({"type": "HTTP", "url": ""}), "!invalid-value@type"),
        (json!({"type": "sdk", "name": "n"}), "!internal-transport@type"),
        (json!({"cmd": "x"}), "!missing-key@command ignored-key@cmd"),
        (
            json!({"command": "x", "args": [1], "env": {"A": 1}}),
            "!wrong-type@args.0 !wrong-type@env.A",
        ),
        (with("timeout", json!(1.5)), "!invalid-value@timeout"),
        (with("oauth", json!({"scopes": ["a"]})), "!wrong-type@oauth.scopes"),
    ]);
}

#[test]
fn options_must_be_declared_and_used_safely() {
    expect(&[
        (run("x", &["${user_config.host}", "${user_config.own}"]), ""),
        (run("x", &["${user_config.other}${user_config.other}"]), "!undeclared-option@args[0]"),
        (run("x", &["${user_config.host:-a}"]), "!undeclared-option@args[0]"),
        (run("x", &["${user_config.token}"]), "secret-in-arguments@args[0]"),
        (run("/bin/sh", &["-c", "x ${user_config.host}"]), "option-in-shell@args[1]"),
        (with("headersHelper", json!("x ${user_config.host}")), "!option-in-helper@headersHelper"),
        (
            with("oauth", json!({"clientId": "${user_config.id}"})),
            "undeclared-option@oauth.clientId",
        ),
    ]);
}

#[test]
fn urls_are_judged_with_their_defaults() {
    for (urls, expected) in [
        (" ${URL} ${U:-}/mcp http://127.1 http://a.localhost http://localhost:${P}", ""),
        ("http://${H:-localhost}/ http://localhost:8080${PATH} https://${H}:${P}", ""),
        ("host.test/mcp https://host.test:99999 ${}", "!invalid-url@url"),
        ("localhost:3000/mcp ftp://host.test wss://host.test ${U:-nope}", "unusable-url@url"),
        ("http://127.0.0.2 http://${HOST} ${U:-http://host.test}", "cleartext-url@url"),
    ] {
        urls.split(' ').for_each(|url| expect(&[(remote(url), expected)]));
    }
}

#[test]
fn credentials_are_found_in_every_field() {
    let secret = "q7Lm2ZxR9".repeat(3);
    let at = |path: &str| format!("literal-credential@{path}");
    expect(&[
        (run("x", &["--token", &secret]), &at("args[1]")),
        (run("x", &[&format!("--api-key={secret}")]), &at("args[0]")),
        (run("x", &[&format!("${{API_TOKEN:-{secret}}}")]), &at("args[0]")),
        (run("x", &["--commit", &secret, "-e", "TOKEN=${TOKEN}"]), ""),
        (json!({"command": "x", "env": {"A": format!("sk_live_{secret}")}}), &at("env.A")),
        (remote(&format!("https://me:{secret}@host.test")), &at("url")),
        (with("headers", json!({"Cookie": format!("id={secret}")})), &at("headers.Cookie")),
        (with("oauth", json!({"clientSecret": secret})), &at("oauth.clientSecret")),
        (with("headersHelper", json!(format!("get --token {secret}"))), &at("headersHelper")),
    ]);
}

#[test]
fn commands_must_start_on_another_machine() {
    expect(&[
        (run("npx -y server", &[]), "unusable-command@command"),
        (run(" ", &[]), "unusable-command@command"),
        (run("C:\\Program Files\\node.exe", &[]), ""),
        (run("./server", &[]), "relative-path@command"),
        (run("node", &["dist/a.js"]), "relative-path@args[0]"),
        (run("uv", &["run", "--directory", "${CLAUDE_PLUGIN_ROOT}", "a.py"]), ""),
        (run("${CLAUDE_PLUGIN_ROOT}/Cargo.toml", &["${CLAUDE_PLUGIN_ROOT}/new.log"]), ""),
        (run("node", &["${CLAUDE_PLUGIN_ROOT}/no.js"]), "missing-program@args[0]"),
        (run("node", &["${CLAUDE_PLUGIN_ROOT}/a/../../b"]), "escaping-path@args[0]"),
        (
            run("x", &["--dir=/Users/ann/a", "C:\\Users\\ann"]),
            "machine-path@args[0] machine-path@args[1]",
        ),
        (run("docker", &["-w", "/home/node"]), ""),
        (run("npx", &["server@latest"]), "unpinned-package@args[0]"),
    ]);
}

#[test]
fn a_persons_own_config_need_not_be_portable() {
    let entry = run("/home/ann/bin/npx", &["server@latest"]);
    assert_eq!(
        summary(&entry, |node, out| claude_server("s", node, "", &RuleContext::default(), out)),
        ""
    );
}

#[test]
fn misspelt_variables_and_keys_are_warnings() {
    let written =
        "${CLAUDE_PLUGIN_ROT} ${userConfig.k} ${env:X} ${input:x} ${__dirname} {env:X} $HOME/a";
    for text in written.split(' ') {
        expect(&[(run("x", &[text]), "unexpanded-variable@args[0]")]);
    }
    expect(&[
        (run("sh", &["-c", "$HOME/a ${1} ${A%b}"]), ""),
        (json!({"command": "x", "arg": ["a"], "url": "u"}), "ignored-key@arg ignored-key@url"),
        (json!({"command": "x", "description": "d", "disabled": false, "headers": {}}), ""),
        (
            with("headers", json!({"A b": "c", "D": "e\nf"})),
            "invalid-header@headers.A b invalid-header@headers.D",
        ),
        (with("oauth", json!({"callbackPort": 70000})), "invalid-port@oauth.callbackPort"),
    ]);
}

#[test]
fn opencode_entries_have_their_own_shape_and_variables() {
    for (entry, expected) in [
        (json!({"enabled": false}), ""),
        (json!({"type": "local", "command": ["x", "{env:A}"], "timeout": 5}), ""),
        (json!({"type": "remote", "url": "{env:URL}", "oauth": false}), ""),
        (remote("https://host.test"), "!invalid-value@type"),
        (
            json!({"type": "local", "command": "x", "args": ["a"]}),
            "!wrong-type@command ignored-key@args",
        ),
        (json!({"type": "local", "command": []}), "unusable-command@command"),
        (json!({"type": "local", "command": ["x", "${A}"]}), "unexpanded-variable@command[1]"),
        (json!({"type": "remote", "url": "http://host.test/{env:A}"}), "cleartext-url@url"),
    ] {
        assert_eq!(summary(&entry, |node, out| opencode_server("s", node, "", out)), expected);
    }
}
