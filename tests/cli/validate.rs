use std::path::Path;

use serde_json::{Value, json};

use crate::support::sandbox::{Sandbox, read, write};

const MANIFEST: &str = ".claude-plugin/plugin.json";
const MARKETPLACE: &str = ".claude-plugin/marketplace.json";

fn merged(mut base: Value, extra: Value) -> String {
    base.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
    format!("{base:#}")
}

fn manifest(extra: Value) -> String {
    let author = json!({"name": "Ann"});
    merged(json!({"name": "p", "version": "1.0.0", "description": "d", "author": author}), extra)
}

fn marketplace(plugins: Value) -> String {
    json!({"name": "m", "description": "d", "owner": {"name": "Ann"}, "plugins": plugins})
        .to_string()
}

fn option(extra: Value) -> Value {
    let base = json!({"type": "string", "title": "t", "description": "d"});
    serde_json::from_str(&merged(base, extra)).unwrap()
}

fn project(files: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::new();
    files.iter().for_each(|(path, text)| write(sandbox.project.join(path), text));
    sandbox
}

/// Each diagnostic as `code@path`, with `!` before an error.
#[track_caller]
pub fn found(sandbox: &Sandbox, target: &str) -> Vec<String> {
    let run = sandbox.rigger(&format!("validate --json {target}"));
    let report = run.json();
    let mut found = Vec::new();
    for file in [&report["manifest"]].into_iter().chain(report["contents"].as_array().unwrap()) {
        for (list, mark) in [("errors", "!"), ("warnings", "")] {
            found.extend(file[list].as_array().unwrap().iter().map(|issue| {
                format!(
                    "{mark}{}@{}",
                    issue["code"].as_str().unwrap(),
                    issue["path"].as_str().unwrap()
                )
            }));
        }
    }
    run.exits(found.iter().any(|issue| issue.starts_with('!')).into());
    found
}

#[track_caller]
fn expect(files: &[(&str, &str)], expected: &[&str]) {
    assert_eq!(found(&project(files), "."), expected);
}

#[test]
fn warnings_fail_only_under_strict() {
    project(&[(MANIFEST, &manifest(json!({})))]).rigger("validate --strict").ok().says("passed");
    let sandbox = project(&[(MANIFEST, r#"{"name": "p"}"#)]);
    sandbox.rigger("validate").ok().says("passed with 3 warnings");
    sandbox.rigger("validate --strict").exits(1).says("3 warnings");
}

#[test]
fn a_problem_is_shown_with_its_line_path_and_fix() {
    let options = manifest(json!({"userConfig": {"api_token": option(json!({}))}}));
    let servers =
        "{\r\n  \"s\": {\"command\": \"x\", \"args\": [\"${user_config.api_tokn}\"]}\r\n}";
    project(&[(MANIFEST, &options), (".mcp.json", servers)]).rigger("validate").exits(1).says(
        r#".mcp.json:2:34
  |
2 |   "s": {"command": "x", "args": ["${user_config.api_tokn}"]}
  |                                  ^^^^^^^^^^^^^^^^^^^^^^^^^ s.args[0]
  |
  = help: did you mean `api_token`?"#,
    );
}

#[test]
fn servers_are_checked_in_all_three_places() {
    let declared = manifest(json!({"mcpServers": ["./more.json", {"c": {"command": ""}}]}));
    let files = [
        (MANIFEST, &*declared),
        (".mcp.json", r#"{"mcpServers": {"a": {"command": ""}}}"#),
        ("more.json", r#"{"b": {"command": ""}}"#),
    ];
    let paths = ["mcpServers[1].c", "mcpServers.a", "b"];
    assert_eq!(
        found(&project(&files), "."),
        paths.map(|at| format!("!invalid-value@{at}.command"))
    );
}

#[test]
fn lost_servers_are_reported() {
    let plain = manifest(json!({}));
    let [a, b] = [r#"{"command": "a"}"#, r#"{"command": "b"}"#];
    let twice = format!(r#"{{"mcpServers": {{"s": {a}, "s": {b}}}, "t": {a}}}"#);
    expect(
        &[(MANIFEST, &plain), (".mcp.json", &twice)],
        &["duplicate-server@mcpServers.s", "misplaced-server@t"],
    );
    let inline = manifest(json!({"mcpServers": {"s": {"command": "a"}}}));
    expect(
        &[(MANIFEST, &inline), (".mcp.json", &format!(r#"{{"s": {b}}}"#))],
        &["duplicate-server@mcpServers.s"],
    );
    expect(&[(MANIFEST, &plain), ("mcp.json", "{}")], &["unused-file@file"]);
    expect(
        &[(MANIFEST, &manifest(json!({"mcpServers": {" s": {"command": "a"}}})))],
        &["server-name@mcpServers. s"],
    );
}

#[test]
fn deliberate_repetition_is_not_reported() {
    let inline = manifest(json!({"mcpServers": {"s": {"command": "a"}}}));
    let root = r#"{"s": {"command": "a"}}"#;
    expect(&[(MANIFEST, &inline), (".mcp.json", root), ("mcp.json", root)], &[]);
    let named = manifest(json!({"mcpServers": ["./.mcp.json", "./own.json"]}));
    let variant = r#"{"s": {"command": "a", "args": ["--plugin"]}}"#;
    expect(&[(MANIFEST, &named), (".mcp.json", root), ("own.json", variant)], &[]);
}

#[test]
fn a_plugins_bundles_must_be_sound_and_safely_downloaded() {
    let declared =
        manifest(json!({"mcpServers": ["./junk.mcpb", "./bare.mcpb", "http://host.test/a.mcpb"]}));
    let sandbox = project(&[(MANIFEST, &declared), ("junk.mcpb", "junk")]);
    let source = sandbox.root.join("source");
    write(source.join("manifest.json"), r#"{"manifest_version": "0.3"}"#);
    sandbox.commit(&source);
    sandbox.git(&source, "archive --format=zip -o '../my app/bare.mcpb' HEAD");
    sandbox.rigger("validate").ok().says("this bundle gives no server: name");
    let expected = [
        "invalid-bundle@mcpServers[0]",
        "invalid-bundle@mcpServers[1]",
        "cleartext-url@mcpServers[2]",
    ];
    assert_eq!(found(&sandbox, "."), expected);
}

#[test]
fn options_are_checked_against_their_use() {
    let declared = manifest(json!({
        "userConfig": {
            "idle": option(json!({})),
            "for_hook": option(json!({"type": "number", "default": "1"})),
            "for_skill": option(json!({"type": "number", "min": 2, "max": 1})),
        },
        "channels": [{"server": "nobody"}],
    }));
    expect(
        &[
            (MANIFEST, &declared),
            ("run.sh", "echo $CLAUDE_PLUGIN_OPTION_FOR_HOOK"),
            ("skills/a/SKILL.md", "---\ndescription: d\n---\n${user_config.for_skill}"),
        ],
        &[
            "unused-option@userConfig.idle",
            "option-default@userConfig.for_hook.default",
            "option-range@userConfig.for_skill.min",
            "unknown-server@channels.0.server",
        ],
    );
}

#[test]
fn a_marketplace_checks_each_subfolder_once_and_in_order() {
    let entry = |n| json!({"name": format!("p{n}"), "source": format!("./plugins/{}", n / 2)});
    let sandbox = project(&[(MARKETPLACE, &marketplace((0..42).map(entry).collect()))]);
    let mut expected = ["40", "41"].map(|n| format!("missing-path@plugins[{n}].source")).to_vec();
    for n in 0..20 {
        let folder = sandbox.project.join(format!("plugins/{n}"));
        write(folder.join(MANIFEST), manifest(json!({})));
        write(folder.join(".mcp.json"), format!(r#"{{"s{n}": {{"command": ""}}}}"#));
        expected.push(format!("invalid-value@s{n}.command"));
    }
    assert_eq!(found(&sandbox, "."), expected);
}

#[test]
fn a_folder_of_several_kinds_gets_every_check() {
    expect(
        &[
            (MARKETPLACE, &marketplace(json!([{"name": "p", "source": "./"}]))),
            (MANIFEST, &manifest(json!({"keyword": []}))),
            (".mcp.json", r#"{"s": 1}"#),
            ("opencode.jsonc", r#"{"mcp": {"t": 1}}"#),
        ],
        &["unknown-key@keyword", "!wrong-type@s", "!wrong-type@mcp.t"],
    );
}

#[test]
fn a_lone_server_file_is_judged_by_where_it_stands() {
    let servers = r#"{"s": {"command": "x", "args": ["${CLAUDE_PLUGIN_ROOT}"]}}"#;
    let sandbox = project(&[(".mcp.json", servers)]);
    assert_eq!(
        found(&sandbox, ".mcp.json"),
        ["misplaced-server@root", "unexpanded-variable@s.args[0]"]
    );
    write(sandbox.project.join(MANIFEST), r#"{"name": "p"}"#);
    assert_eq!(found(&sandbox, ".mcp.json"), [""; 0]);
}

#[test]
fn a_bom_is_refused_only_where_claude_code_refuses_it() {
    let servers = (".mcp.json", "\u{feff}{\"mcpServers\": {}}");
    expect(&[servers], &[]);
    expect(
        &[(MANIFEST, &format!("\u{feff}{}", manifest(json!({})))), servers],
        &["!invalid-json@json"],
    );
}

#[test]
fn opencode_configs_are_checked_in_both_layouts() {
    let config = r#"{
        // a comment
        "mcp": {"a": {"type": "local", "command": "x"}, "servers": {"b": {"type": "http"},}},
        "permission": {"webfetch": {"*": "deny"}, "bash": {"rm *": "deny", "*": "allow"}},
    }"#;
    let expected = [
        "!wrong-type@mcp.a.command",
        "!invalid-value@mcp.servers.b.type",
        "!wrong-type@permission.webfetch",
        "shadowed-rule@permission.bash.rm *",
    ];
    expect(&[("opencode.json", config)], &expected);
    expect(
        &[("opencode.json", r#"{"mcp": {"servers": {"type": "local", "command": ["x"]}}}"#)],
        &[],
    );
    expect(&[("opencode.json", "")], &[]);
    expect(&[("opencode.json", "// only this")], &["!invalid-json@json"]);
}

#[test]
fn no_format_shows_a_credential() {
    let secret = "q7Lm2ZxR9".repeat(12);
    let servers = json!({"mcpServers": {"s": {
        "command": "npx -y x",
        "args": ["--token", secret, format!("ghp_{secret}")],
        "env": {"PASSWORD": "plainword", "DB": format!("postgres://app:{secret}@db")},
    }}});
    let broken = format!("{{\"env\": {{\"TOKEN\": \"{secret}\" \"b\": 1}}}}");
    for text in [servers.to_string(), format!("{servers:#}"), broken] {
        let sandbox = project(&[(".mcp.json", &text)]);
        for format in ["human", "json", "github"] {
            let run = sandbox.rigger(&format!("validate --strict --format {format}"));
            run.exits(1).never_says("Lm2Z").never_says("plainword");
        }
    }
}

#[test]
fn a_long_line_is_cut_around_the_spot() {
    let text = json!({"a": "é".repeat(5000), "mcpServers": {"s": 1}, "z": "é".repeat(5000)});
    let run = project(&[(".mcp.json", &text.to_string())]).rigger("validate").exits(1);
    assert!(run.says(".mcp.json:1:5027").says(r#"{"s":1}"#).stdout.len() < 1000);
}

#[test]
fn text_from_a_file_cannot_drive_the_terminal_or_the_workflow() {
    let servers = "{\"mcpServers\": {\"a\\n::stop-commands::%0A\\u001b\u{202e}\": 1}}";
    let sandbox = project(&[("a,b/.mcp.json", servers)]);
    sandbox.rigger("validate a,b").exits(1).never_says("\u{1b}").never_says("\u{202e}");
    let run = sandbox.rigger("validate ./a,b --format github").exits(1).says("%250A");
    assert_eq!(run.stdout.lines().count(), 2);
    run.says("::error file=a%2Cb/.mcp.json,line=1,col=51,title=wrong-type::mcpServers.a\\n::stop");
}

#[test]
fn broken_frontmatter_fails_a_plugin_but_only_warns_its_marketplace() {
    let listing = marketplace(json!([{"name": "p", "source": "./p"}]));
    let sandbox = project(&[
        (MARKETPLACE, &listing),
        ("p/.claude-plugin/plugin.json", &manifest(json!({}))),
        (
            "p/skills/a/SKILL.md",
            "---\r\ndescription: Use when: x\r\nargument-hint: [a] [b]\r\n---\r\n",
        ),
        ("p/agents/deep/a.md", "---\ndescription: d\nname: 1.10\n---\n"),
        ("p/commands/c.md", "---\nname: c\ndescription: 'it's'\n---\n"),
    ]);
    assert_eq!(
        found(&sandbox, "p"),
        ["!invalid-frontmatter@name", "!invalid-frontmatter@frontmatter"]
    );
    assert_eq!(
        found(&sandbox, "."),
        ["invalid-frontmatter@name", "invalid-frontmatter@frontmatter"]
    );
    sandbox.rigger("validate p").says("a.md:3:1").says("c.md:3:1");
}

#[test]
fn json_has_the_shape_that_scripts_read() {
    let sandbox = project(&[(MANIFEST, &manifest(json!({}))), (".mcp.json", "{\n \"s\": 1}")]);
    let [target, servers] = [
        sandbox.project.join(".claude-plugin").join("plugin.json"),
        sandbox.project.join(".mcp.json"),
    ];
    let issue = json!({
        "path": "s",
        "message": "expected an object, found a number; Claude Code drops this server",
        "code": "wrong-type", "line": 2, "column": 7, "fix": null,
    });
    let expected = json!({
        "success": false, "strict": true, "target": target,
        "manifest": {"file": target, "type": "plugin", "errors": [], "warnings": [], "notes": []},
        "contents": [{"file": servers, "type": "mcp", "errors": [issue], "warnings": [], "notes": []}],
    });
    assert_eq!(sandbox.rigger("validate --json --strict").exits(1).json(), expected);
}

#[test]
fn a_path_that_cannot_be_checked_fails_without_stopping_the_others() {
    let sandbox = project(&[("good/.mcp.json", "{}"), ("other/notes.txt", "")]);
    write(sandbox.project.join("binary/.mcp.json"), b"\xff\xfe{\0");
    let reports = sandbox.rigger("validate --json absent other binary good").exits(1).json();
    let passed: Vec<_> = reports.as_array().unwrap().iter().map(|r| &r["success"]).collect();
    assert_eq!(passed, [false, false, false, true]);
    sandbox.rigger("validate other binary").says("nothing to validate").says("save it as UTF-8");
}

#[cfg(unix)]
#[test]
fn nothing_outside_the_folder_is_read() {
    let sandbox = project(&[(MANIFEST, &manifest(json!({"mcpServers": "./../private.json"})))]);
    let private = sandbox.root.join("private.json");
    write(&private, r#"{"private-text": 1"#);
    for name in [".mcp.json", "opencode.json"] {
        std::os::unix::fs::symlink(&private, sandbox.project.join(name)).unwrap();
    }
    let skipped = "skipped-file@directory";
    assert_eq!(found(&sandbox, "."), ["!escaping-path@mcpServers", skipped, skipped]);
}

#[test]
fn every_code_in_the_source_is_documented() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let page = read(root.join("docs/validation.md")) + &read(root.join("docs/bundles.md"));
    let is_code = |word: &&str| word.bytes().all(|b| b.is_ascii_lowercase() || b == b'-');
    let mut codes = Vec::new();
    for file in walkdir::WalkDir::new(root.join("src")).into_iter().flatten() {
        let source = if file.file_type().is_file() { read(file.path()) } else { continue };
        let calls = ["error(", "warning(", "problems.add(", "add_with_fix("]
            .iter()
            .flat_map(|call| source.split(call).skip(1));
        let literals =
            calls.filter_map(|rest| rest.trim_start().strip_prefix('"')?.split_once("\","));
        codes.extend(literals.map(|(code, _)| code).filter(is_code).map(str::to_owned));
    }
    assert!(codes.contains(&"cleartext-url".to_owned()));
    codes.retain(|code| !page.contains(&format!("| `{code}` |")));
    assert_eq!(codes, [""; 0], "add these to docs/validation.md");
}
