//! `rigger validate` against the programs whose verdict it predicts.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use crate::clients;
use crate::support::sandbox::{Run, write};

const MANIFEST: &str = ".claude-plugin/plugin.json";
const MARKETPLACE: &str = ".claude-plugin/marketplace.json";

fn merged(mut base: Value, extra: Value) -> Value {
    base.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
    base
}

fn manifest(extra: Value) -> String {
    let base = json!({"name": "p", "version": "1", "description": "d", "author": {"name": "Ann"}});
    merged(base, extra).to_string()
}

fn option(extra: Value) -> Value {
    merged(json!({"type": "string", "title": "t", "description": "d"}), extra)
}

/// The paths in one list of a report, with `[0]` spelt `.0`.
fn paths(report: &Value, list: &str) -> BTreeSet<String> {
    let files = [&report["manifest"]].into_iter().chain(report["contents"].as_array().unwrap());
    let issues = files.flat_map(|file| file[list].as_array().unwrap());
    let paths = issues.map(|issue| issue["path"].as_str().unwrap().rsplit(" → ").next().unwrap());
    paths.map(|path| path.replace('[', ".").replace(']', "")).collect()
}

/// Both tools must give the same verdict and the same errors, and rigger every warning too.
/// Returns the errors and warnings of `claude`.
#[track_caller]
fn compare(files: &[(&str, &str)]) -> [BTreeSet<String>; 2] {
    let sandbox = clients::sandbox();
    files.iter().for_each(|(path, text)| write(sandbox.project.join(path), text));
    let claude = Run::of(sandbox.command("claude").args(["plugin", "validate", "--json", "."]));
    let rigger = sandbox.rigger("validate --json").exits(claude.code.unwrap());
    let [[errors, warnings], [our_errors, our_warnings]] = [claude.json(), rigger.json()]
        .map(|report| ["errors", "warnings"].map(|l| paths(&report, l)));
    // Where one tool names a whole value, the other may name the part that is wrong.
    let is_within = |a: &str, b: &str| a.strip_prefix(b).is_some_and(|rest| rest.starts_with('.'));
    let unmatched = |these: &BTreeSet<String>, those: &BTreeSet<String>| -> Vec<String> {
        let is_matched = |a: &String| those.iter().any(|b| is_within(a, b) || is_within(b, a));
        these.difference(those).filter(|path| !is_matched(path)).cloned().collect()
    };
    assert_eq!(unmatched(&errors, &our_errors), [""; 0], "errors that rigger misses");
    assert_eq!(unmatched(&our_errors, &errors), [""; 0], "errors that only rigger has");
    assert_eq!(unmatched(&warnings, &(&our_warnings | &our_errors)), [""; 0], "missed warnings");
    [errors, warnings]
}

#[track_caller]
fn compare_servers(
    extra: Value,
    servers: impl IntoIterator<Item = Value>,
) -> [BTreeSet<String>; 2] {
    let named: Map<_, _> =
        servers.into_iter().enumerate().map(|(n, s)| (format!("s{n}"), s)).collect();
    let servers = json!({"mcpServers": named}).to_string();
    compare(&[(MANIFEST, &manifest(extra)), (".mcp.json", &servers)])
}

#[test]
fn every_key_of_every_transport_takes_the_same_values() {
    let values = json!([
        null, true, 0, 1, 1.5, 1e20, "", "x", "https://host.test", [], ["a"], [1], {}, {"a": "ask"},
        {"a": 1}, [{"name": "a"}], [{"name": "a", "permission_policy": "x"}],
    ]);
    let keys = "type command args env url headers headersHelper oauth tools toolPermissions \
                discoveryCache bareElicitationCapability timeout alwaysLoad cwd";
    let mut bases = vec![json!({"command": "x"})];
    bases.extend(["http", "streamable-http", "sse", "ws"].map(|t| json!({"type": t, "url": ""})));
    let mut servers = vec![
        json!({"url": "https://host.test"}),
        json!(1),
        json!({}),
        json!({"type": "sdk", "name": "n"}),
    ];
    for value in values.as_array().unwrap() {
        for base in &bases {
            servers.extend(keys.split(' ').map(|key| merged(base.clone(), json!({key: value}))));
        }
        for key in ["clientId", "callbackPort", "authServerMetadataUrl", "scopes"] {
            servers.push(json!({"type": "http", "url": "", "oauth": {key: value}}));
        }
    }
    assert!(compare_servers(json!({}), servers)[0].len() > 500);
}

#[test]
fn urls_get_the_same_verdicts() {
    let urls = " ${A} ${} $URL host.test/mcp https://host.test:99999 localhost:3000 http:// \
        http://host.test HTTP://HOST.TEST ws://host.test http://localhost http://a.localhost \
        http://localhost. http://127.1 http://127.0.0.2 http://0.0.0.0 http://[::1] \
        http://[::ffff:127.0.0.1] http://${H} http://host.test:${P} http://u:${P}@host.test \
        http://host.test/${P} http://host.test?${Q} ${U:-nope} ftp://host.test";
    let servers = urls.split(' ').map(|url| json!({"type": "http", "url": url}));
    let [errors, warnings] = compare_servers(json!({}), servers);
    assert_eq!((errors.len(), warnings.len()), (5, 11));
}

#[test]
fn no_credential_in_a_header_is_missed() {
    let random = |len: usize| "Q7LM2ZXR9VKD4TBW8NYC3HSJ6FPG5".repeat(2)[..len].to_owned();
    let shapes = [
        ("sk-", 16),
        ("a sk-", 16),
        ("ghp_", 30),
        ("github_pat_", 30),
        ("xoxb-", 10),
        ("glpat-", 20),
        ("AKIA", 16),
        ("AIza", 35),
        ("Bearer ", 20),
        ("Basic  ", 20),
        ("", 20),
        ("Bearer $", 20),
    ];
    let values = shapes.map(|(prefix, len)| format!("{prefix}{}", random(len)));
    let web_token = format!("eyJ{0}.{0}.a", random(10));
    let servers = values.into_iter().chain([web_token]).map(
        |value| json!({"type": "http", "url": "", "headers": {"X-Note": value, "X-Token-Name": value}}),
    );
    assert!(compare_servers(json!({}), servers)[1].len() >= 20);
}

#[test]
fn option_references_get_the_same_verdicts() {
    let declared = json!({
        "userConfig": {"key": option(json!({}))},
        "channels": [{"server": "s0", "userConfig": {"own": option(json!({}))}}],
    });
    let servers = ["own", "key", "KEY", "key:-x", ""].into_iter().flat_map(|key| {
        let text = format!("${{user_config.{key}}}");
        [
            json!({"command": text, "args": [text], "env": {"A": text}}),
            json!({"type": "http", "url": text, "headers": {"A": text}, "oauth": {"clientId": text}}),
            json!({"type": "ws", "url": "", "headersHelper": text}),
        ]
    });
    assert_eq!(compare_servers(declared, servers)[0].len(), 16);
}

#[test]
fn server_files_get_the_same_verdicts() {
    let texts = [
        "",
        "\u{feff}{}",
        "{} // note",
        "{\"a\": {\"command\": \"x\"},}",
        "{\u{a0}}",
        "null",
        "[]",
        r#"[{"command": "x"}]"#,
        r#"{"mcpServers": "x"}"#,
        r#"{"mcpServers": null}"#,
        r#"{"$schema": "x"}"#,
        r#"{"mcpServers": {}, "$schema": "x"}"#,
    ];
    for text in texts {
        compare(&[(MANIFEST, &manifest(json!({}))), (".mcp.json", text)]);
    }
    compare(&[(MANIFEST, "{"), (".mcp.json", r#"{"a": {"command": "${user_config.a}"}}"#)]);
    compare(&[(MANIFEST, &manifest(json!({}))), ("hooks/hooks.json", "{}")]);
}

#[test]
fn manifests_get_the_same_verdicts() {
    let choices = |extra| option(merged(json!({"options": ["a", "b"]}), extra));
    for extra in [
        json!({"name": "Not_Kebab", "description": "", "category": "x"}),
        json!({"name": "for-claude", "mcpServers": {"s": {"type": "sdk", "name": "n"}}}),
        json!({"name": "claude-tools", "skills": "./absent", "commands": ["./../x"]}),
        json!({"name": "a b", "author": "Ann", "homepage": "x", "repository": {}, "version": 1}),
        json!({"mcpServers": ["x.json", "./absent.json", "./absent.mcpb", "https://h.test/a.mcpb?x"]}),
        json!({"mcpServers": ["http://host.test/a.mcpb", {"s": {"type": "ws", "url": "ws://h.test"}}]}),
        json!({"mcpServers": {"s": {"command": ["x"]}}, "channels": [{"server": "s", "x": 1}]}),
        json!({"userConfig": {
            "1a": option(json!({})), "b": option(json!({"type": "text", "hint": ""})),
            "c": choices(json!({})), "d": choices(json!({"default": "z"})),
            "e": choices(json!({"required": true, "sensitive": true})),
            "f": choices(json!({"default": "a"})), "g": option(json!({"default": 1, "min": 2, "max": 1})),
        }}),
    ] {
        compare(&[(MANIFEST, &manifest(extra))]);
    }
}

#[test]
fn marketplaces_get_the_same_verdicts() {
    let listing = |sources: Value| {
        let entry = |(n, source)| json!({"name": format!("p{n}"), "source": source});
        let plugins: Vec<_> = sources.as_array().unwrap().iter().enumerate().map(entry).collect();
        json!({"name": "m", "owner": {"name": "Ann"}, "plugins": plugins}).to_string()
    };
    let refused = json!([
        "bare", "../up", "./a/../b", {"source": "git", "url": "x"}, {"source": "github"},
        {"source": "github", "repo": "a/b", "sha": "abc"}, {"source": "command", "command": ""},
        {"source": "archive", "url": "http://host.test/a.zip"}, {"source": "git-subdir", "url": "x"},
    ]);
    assert_eq!(compare(&[(MARKETPLACE, &listing(refused))])[0].len(), 9);
    let accepted = json!([
        ".", "./absent", "./sub", {"source": "github", "repo": "x"}, {"source": "url", "url": "x"},
        {"source": "npm", "package": "a"}, {"source": "archive", "url": "https://host.test/a.zip"},
    ]);
    let (accepted, sub) = (listing(accepted), format!("sub/{MANIFEST}"));
    let files = [(MARKETPLACE, &*accepted), (&sub, r#"{"name": "s"}"#), ("sub/.mcp.json", "{")];
    assert_eq!(compare(&files)[0].len(), 0);
    let inline = manifest(json!({"mcpServers": {"s": {"type": "http", "url": "x"}}}));
    assert_eq!(compare(&[files[0], (&sub, &inline)])[0].len(), 1);
    compare(&[(MARKETPLACE, &listing(json!([])))]);
    compare(&[(MARKETPLACE, &listing(json!([".", "."])).replace("p1", "p0"))]);
}

#[test]
fn frontmatter_fails_the_same_files() {
    const HEADERS: &str = "description: d|description: Use when: x|description: \"open|\
        description: [a|description: [a]|description: [a] b|description: {{x}}|m: {{x}}|\
        description: \"a\" or \"b\"|description: \"a\" b|description: 'it's'|description: a:|\
        description: *a|description: @a|description: - a|description: 1|description:d|\
        description: \"a --- b\"|description: a --- b\njunk|description: d\njunk|- a|text||# c|\
        description: a\n  more: c|description: >\n  a\nname: a: b|k1: a: b|m:\n  k: a: b|\
        m:\n\tk: v|name: 1\nname: a|name: a\nname: 1|name: 1.10|name: 0x1F|name: true|name: yes|\
        name: [a]|name:|allowed-tools: 1|allowed-tools: [a, null]|allowed-tools: [a, b]|\
        allowed-tools: {a: b}|m: a: b\nallowed-tools: {a: b}|m: a: b\nallowed-tools: [1]|\
        allowed-tools: [a,\nb]|m: \"a\nb\"|m: [\n  a\n]|m:\n- a\n-\nk: v|\
        m: >\n  a\n\n  b\n# c\nk: v|m: , a|m:\n  k:\nj: v|shell: zsh|shell: Bash|shell: 1|metadata: 1|a: 1\n...\nb: 2";
    let mut texts: Vec<_> =
        HEADERS.split('|').map(|it| format!("---\n{it}\n---\nbody\n")).collect();
    let others = ["", "body", "---\n- a", "\u{feff}---\r\n- a\r\n---", "\n---\n- a\n---\n"];
    texts.extend(others.map(str::to_owned));
    let sandbox = clients::sandbox();
    write(sandbox.project.join(MANIFEST), manifest(json!({})));
    for (n, text) in texts.iter().enumerate() {
        for path in
            ["skills/#/SKILL.md", "skills/#/below/SKILL.md", "agents/#.md", "commands/a/#.MD"]
        {
            write(sandbox.project.join(path.replace('#', &n.to_string())), text);
        }
    }
    let claude = Run::of(sandbox.command("claude").args(["plugin", "validate", "--json", "."]));
    let [theirs, ours] = [claude.exits(1), sandbox.rigger("validate --json").exits(1)].map(|run| {
        let issues = |file: &Value| {
            let place = |list: &'static str| {
                let issues = file[list].as_array().unwrap().iter();
                // This one is about the other assistants.
                let issues = issues.filter(|issue| issue["code"] != "unportable-skill");
                issues.map(move |issue| format!("{list} {} {}", file["file"], issue["path"]))
            };
            place("errors").chain(place("warnings")).collect::<Vec<_>>()
        };
        run.json()["contents"].as_array().unwrap().iter().flat_map(issues).collect::<BTreeSet<_>>()
    });
    assert!(theirs.len() > 100);
    assert_eq!(theirs.symmetric_difference(&ours).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn opencode_refuses_the_configs_that_rigger_calls_fatal() {
    let sandbox = clients::sandbox();
    let local = json!({"type": "local", "command": ["x"]});
    write(sandbox.project.join("opencode.json"), "{\"mcp\":\u{a0}{}}");
    sandbox.rigger("validate").exits(1);
    Run::of(sandbox.command("opencode").args(["debug", "config"])).exits(1);
    for (config, code) in [
        (json!({"mcp": {"a": local, "b": {"enabled": false}, "servers": {"c": local}}}), 0),
        (json!({"mcp": {"a": {"type": "http", "url": "https://host.test"}}}), 1),
        (json!({"permission": {"websearch": {"*": "deny"}}}), 1),
        (json!({"permission": {"doom_loop": {"*": "deny"}}}), 1),
        (
            json!({"permission": {"skill": {"*": "deny"}, "lsp": {"*": "ask"}, "webfetch": "ask"}}),
            0,
        ),
    ] {
        write(sandbox.project.join("opencode.json"), config.to_string());
        sandbox.rigger("validate").exits(code);
        Run::of(sandbox.command("opencode").args(["debug", "config"])).exits(code);
    }
}
