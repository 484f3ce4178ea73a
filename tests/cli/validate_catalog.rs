use serde_json::{Value, json};

use crate::support::catalog::{TestCatalog, document, starter};
use crate::support::sandbox::{Sandbox, snapshot, write};
use crate::validate::found;

/// The findings on a catalog that `build` fills.
#[track_caller]
fn expect(build: impl FnOnce(&mut TestCatalog) -> &mut TestCatalog, expected: &[&str]) {
    let sandbox = Sandbox::new();
    build(&mut TestCatalog::at(&sandbox.project)).save();
    assert_eq!(found(&sandbox, "."), expected);
}

#[track_caller]
fn expect_server(config: Value, inputs: Value, expected: &[&str]) {
    expect(|catalog| catalog.server("s", config).with(inputs), expected);
}

fn token() -> String {
    format!("ghp_{}", "q7Lm2ZxR9".repeat(4))
}

#[test]
fn the_starter_catalog_passes_strictly_and_nothing_is_written() {
    let sandbox = Sandbox::new();
    let catalog = starter(&sandbox).path();
    let before = snapshot(&sandbox.root);
    sandbox.rigger(&format!("validate --strict {catalog} {catalog}/catalog.json")).ok();
    assert_eq!(snapshot(&sandbox.root), before);
}

#[test]
fn the_working_tree_counts_and_not_the_last_commit() {
    let sandbox = Sandbox::new();
    let mut catalog = TestCatalog::at(&sandbox.project);
    catalog.skill("a", "text").release(&sandbox, "v1.0.0");
    catalog.entry("skill:b", json!({}));
    sandbox.rigger("validate").exits(1).says("common/skills/b is missing");
    catalog.skill("b", "text");
    sandbox.rigger("validate --strict").ok();
}

#[test]
fn a_file_that_is_no_catalog_gets_one_placed_error() {
    let sandbox = Sandbox::new();
    for (text, code) in [("{\"meta\": }", "syntax"), ("", "syntax"), ("[]", "schema")] {
        write(sandbox.project.join("catalog.json"), text);
        assert_eq!(found(&sandbox, "."), [format!("!catalog-{code}@root")]);
    }
    let text =
        "\u{feff}{\"$schema\": \"s.json\", // c\r\n\"meta\": {\"name\": \"n\"}, \"entries\": [],}";
    write(sandbox.project.join("catalog.json"), text);
    assert_eq!(found(&sandbox, "."), [""; 0]);
}

#[test]
fn a_reference_to_an_invalid_entry_is_not_dangling() {
    expect(
        |c| {
            c.skill("a", "").with(json!({"scopes": []}));
            c.skill("b", "").with(json!({"requires": ["skill:a", "other/skill:x"]}))
        },
        &["!catalog-schema@entries.0.scopes"],
    );
}

#[test]
fn dangling_ids_get_suggestions() {
    let sandbox = Sandbox::new();
    let mut catalog = TestCatalog::at(&sandbox.project);
    catalog.meta["required"] = json!(["review"]);
    catalog.skill("review", "").agent("helper", "").with(json!({"requires": ["lib:absent"]}));
    catalog.entry("pack:p", json!({"members": ["skill:review", "agent:hepler"]}));
    let paths = ["meta.required.0", "entries.1.requires.0", "entries.2.members.1"];
    assert_eq!(found(&sandbox, "."), paths.map(|path| format!("!unknown-id@{path}")));
    sandbox.rigger("validate").says("mean `skill:review`?").says("mean `agent:helper`?");
}

#[test]
fn ids_are_unique_and_start_with_their_nature() {
    expect(
        |c| {
            let copy = c.skill("a", "").entries[0].clone();
            c.entries.push(copy);
            c.skill("b", "").with(json!({"id": "agent:b"}))
        },
        &["!duplicate-id@entries.1.id", "id-prefix@entries.2.id"],
    );
}

#[test]
fn a_cycle_is_reported_once_and_a_diamond_never() {
    let sandbox = Sandbox::new();
    let mut catalog = TestCatalog::at(&sandbox.project);
    catalog.entry("pack:p", json!({"members": ["skill:a", "skill:b"]}));
    catalog.skill("a", "").with(json!({"requires": ["skill:b"]})).skill("b", "");
    sandbox.rigger("validate --strict").ok();
    catalog.with(json!({"requires": ["pack:p"]}));
    assert_eq!(found(&sandbox, "."), ["!dependency-cycle@entries.2.requires.0"]);
    sandbox.rigger("validate").says("pack:p → skill:a → skill:b → pack:p");
}

#[test]
fn a_requirement_must_exist_at_every_scope() {
    expect(
        |c| {
            c.skill("a", "").with(json!({"scopes": ["user"]}));
            c.skill("b", "").with(json!({"requires": ["skill:a"]}))
        },
        &["!scope-mismatch@entries.1.requires.0"],
    );
}

#[test]
fn misspelt_and_misplaced_keys_are_warned_of_at_every_depth() {
    expect(
        |c| {
            c.meta["recomended"] = json!([]);
            c.skill("a", "").with(json!({"require": [], "event": "Stop", "$comment": "c"}));
            c.secret_server("s").with(json!({"secrets": [{"ref": "TOKEN", "requird": true}]}));
            c.entry("tool:t", json!({"install": {"brw": "t"}}));
            c.entry("pack:p", json!({"members": ["skill:a"], "member": []}))
        },
        &[
            "!catalog-schema@entries.3.member",
            "unknown-key@meta.recomended",
            "unknown-key@entries.0.require",
            "ignored-key@entries.0.event",
            "unknown-key@entries.1.secrets.0.requird",
            "unknown-key@entries.2.install.brw",
        ],
    );
}

#[test]
fn files_are_looked_for_per_target() {
    let missing = "!entry-files@entries.0.id";
    expect(|c| c.entry("agent:a", json!({"targets": ["*"]})), &[missing]);
    let (file, deny) = ("claude/guardrails/g/deny.json", r#"{"deny": ["Bash(rm:*)"]}"#);
    for (targets, expected) in [
        (json!(["claude", "opencode"]), &[missing][..]),
        (json!(["*"]), &[]),
        (json!(["claude"]), &[]),
    ] {
        expect(|c| c.file(file, deny).entry("guardrail:g", json!({"targets": targets})), expected);
    }
    expect(
        |c| c.guardrail("g", &["rm"]).file(file, "{\"deny\": []}"),
        &["!install-fails@entries.0.id"],
    );
    expect(|c| c.entry("mcp:s", json!({})), &["!missing-key@entries.0.id"]);
}

#[test]
fn a_skip_is_a_finding_only_for_a_named_target() {
    let socket = json!({"type": "ws", "url": "wss://host.example"});
    expect_server(socket.clone(), json!({}), &["skipped-target@entries.0.targets"]);
    expect_server(socket.clone(), json!({"targets": ["*"]}), &[]);
    expect_server(socket, json!({"targets": ["opencode"]}), &["!installs-nowhere@entries.0.id"]);
}

#[test]
fn both_spellings_of_a_server_get_the_shared_rules() {
    let secret = || json!({"secrets": [{"ref": "T", "required": true}]});
    for config in [
        json!({"url": "https://host.example/{env:T}", "oauth": false}),
        json!({"type": "remote", "url": "https://host.example", "headers": {"X": "${T}"}}),
        json!({"type": "local", "command": ["x"], "env": {"T": "${T}"}, "enabled": true, "cwd": "."}),
    ] {
        expect_server(config, secret(), &[]);
    }
    for (config, expected) in [
        (json!({"command": ["npx", "s@latest"]}), "unpinned-package@entries.0.config.command.1"),
        (json!({"command": "npx -y s"}), "unusable-command@entries.0.config.command"),
        (json!({"command": "x", "arg": ["a"]}), "ignored-key@entries.0.config.arg"),
        (json!({"url": "host.example/mcp"}), "!invalid-url@entries.0.config.url"),
        (json!({"url": "http://host.example"}), "cleartext-url@entries.0.config.url"),
    ] {
        expect_server(config, json!({}), &[expected]);
    }
}

#[test]
fn inputs_must_be_declared_and_used() {
    expect_server(
        json!({"command": "x", "args": ["${HOME}", "${LEVEL:-1}", "--t=${API_TOKN}"]}),
        json!({"secrets": [{"ref": "API_TOKEN"}], "settings": [{"ref": "PORT"}]}),
        &[
            "undeclared-input@entries.0.config.args.2",
            "unused-input@entries.0.secrets.0.ref",
            "unused-input@entries.0.settings.0.ref",
        ],
    );
}

#[test]
fn settings_are_rendered_with_their_defaults_or_a_fitting_answer() {
    let settings = |setting: Value| json!({"settings": [setting]});
    let (url, port) = (json!({"url": "${S}/mcp"}), json!({"url": "https://host.example:${S}"}));
    expect_server(url.clone(), settings(json!({"ref": "S", "required": true})), &[]);
    expect_server(port, settings(json!({"ref": "S", "required": true})), &[]);
    let sandbox = Sandbox::new();
    let default = settings(json!({"ref": "S", "default": "nowhere"}));
    TestCatalog::at(&sandbox.project).server("s", url).with(default);
    sandbox.rigger("validate").exits(1).says("install-fails").says("not an absolute URL");
}

#[test]
fn the_result_does_not_depend_on_this_machine() {
    let mut sandbox = Sandbox::new();
    TestCatalog::at(&sandbox.project).secret_server("s").hook("h.ts", "");
    write(sandbox.home.join(".config/opencode/opencode.json"), "{ broken");
    write(sandbox.home.join(".claude.json"), "{ broken");
    sandbox.set("TOKEN", "a\"${b}");
    sandbox.set("PATH", "");
    sandbox.rigger("validate --strict").ok();
}

#[test]
fn frontmatter_that_a_target_would_skip_is_warned_of() {
    let agent = |text: &str, expected: &[&str]| {
        let targets = json!({"targets": ["*"]});
        expect(|c| c.agent("a", "").with(targets).file("common/agents/a.md", text), expected);
    };
    agent("---\ndescription: Use when: asked\n---\n", &[]);
    agent(
        "---\nname: a\n---\n",
        &["!installs-nowhere@entries.0.id", "missing-description@description"],
    );
    agent(&document("b", ""), &["name-mismatch@name"]);
    agent("---\ndescription: \"a\" or \"b\"\n---\n", &["invalid-frontmatter@frontmatter"]);
    expect(|c| c.command("c", "").file("common/commands/c.md", "Explain it."), &[]);
}

#[test]
fn the_scan_names_file_and_line_and_shows_no_value() {
    let sandbox = Sandbox::new();
    let mut catalog = TestCatalog::at(&sandbox.project);
    catalog.skill("a", "fine\nbut \u{202e}this").with(json!({"description": token()}));
    catalog.file("common/skills/a/run.sh", format!("#!/bin/sh\necho {}\n", token()));
    catalog.file("common/skills/a/data.bin", [b"\xff\n\n", token().as_bytes()].concat());
    catalog.server("s", json!({"command": "x", "env": {"PLAIN": "hunter-two"}}));
    let run = sandbox.rigger("validate").exits(1).never_says(&token()).never_says("hunter-two");
    run.says("SKILL.md:6:5").says("run.sh:2:6").says("line 3 holds a GitHub token");
    assert!(found(&sandbox, ".").contains(&"!embedded-credential@entries.0.description".into()));
}

#[test]
fn a_bundle_file_is_opened_and_a_bundle_url_is_not() {
    let hash = "0".repeat(64);
    let bundle = |location: &str| json!({"bundle": location, "sha256": hash});
    expect(|c| c.entry("mcp:b", bundle("https://host.invalid/b.mcpb")), &[]);
    let missing = "!entry-files@entries.0.bundle";
    expect(|c| c.entry("mcp:b", bundle("b.mcpb")), &[missing]);
    expect(|c| c.entry("mcp:b", bundle("../b.mcpb")), &[missing]);
    expect(
        |c| c.file("b.mcpb", "junk").entry("mcp:b", bundle("b.mcpb")),
        &[missing, "!bundle-hash@entries.0.sha256"],
    );
}

#[test]
fn the_hash_that_pack_prints_is_the_one_that_a_catalog_needs() {
    let sandbox = Sandbox::new();
    write(sandbox.project.join("src/server/index.js"), "serve()");
    sandbox.rigger("bundle init src --yes").ok();
    let hash = sandbox.rigger("bundle pack src b.mcpb --json").ok().json()["sha256"].clone();
    let mut catalog = TestCatalog::at(&sandbox.project);
    catalog.entry("mcp:b", json!({"bundle": "b.mcpb", "sha256": hash})).save();
    assert_eq!(found(&sandbox, "."), [""; 0]);
}

#[test]
fn a_value_that_cannot_be_read_is_described_and_not_quoted() {
    for (fields, path, message) in [
        (json!({"requires": "hunter-two"}), "requires", "expected a list, found a string"),
        (json!({"description": null, "timeout": 0}), "timeout", "expected a whole number from 1"),
        (json!({"targets": ["later"], "level": "hunter-two"}), "level", "expected one of"),
        (json!({"nature": "skil"}), "nature", "did you mean `skill`?"),
        (json!({"secrets": [{"prompt": "p"}]}), "secrets.0.ref", "`ref` is missing"),
        (json!({"settings": [{"ref": "A", "min": "1"}]}), "settings.0.min", "expected a number"),
        (json!({"install": "hunter-two"}), "install", "expected an object"),
    ] {
        let sandbox = Sandbox::new();
        TestCatalog::at(&sandbox.project).entry("skill:a", fields).save();
        assert!(
            found(&sandbox, ".").contains(&format!("!catalog-schema@entries.0.{path}")),
            "{path}"
        );
        sandbox.rigger("validate --json").exits(1).says(message).never_says("hunter-two");
    }
}

#[test]
fn a_plugin_in_another_repository_is_not_fetched() {
    let source = json!({"source": "url", "url": "https://host.invalid/p.git"});
    let plugins = json!([{"name": "p", "source": source}]);
    let listing =
        json!({"name": "m", "description": "d", "owner": {"name": "Ann"}, "plugins": plugins});
    let file = ".claude-plugin/marketplace.json";
    expect(|c| c.file(file, listing.to_string()).entry("plugin:p", json!({})), &[]);
}

#[test]
fn a_large_catalog_reports_each_fault_once() {
    let sandbox = Sandbox::new();
    let mut catalog = TestCatalog::at(&sandbox.project);
    catalog.entries.extend((0..300).map(|n| {
        write(sandbox.project.join(format!("agents/a{n}.md")), document(&format!("a{n}"), ""));
        json!({
            "kind": "artifact", "id": format!("agent:a{n}"), "nature": "agent", "targets": ["*"],
            "scopes": ["user"], "requires": [format!("agent:a{}", (n + 1) % 300)],
        })
    }));
    catalog.file("agents/a7.md", document("other", "")).save();
    let expected = ["!dependency-cycle@entries.299.requires.0", "name-mismatch@name"];
    assert_eq!(found(&sandbox, "."), expected);
}

#[test]
fn the_schema_describes_the_keys_and_words_of_the_types() {
    let schema = Sandbox::new().rigger("schema catalog").ok().json();
    let types = &schema["definitions"];
    assert_eq!(schema["required"], json!(["meta", "entries"]));
    assert_eq!(types["Secret"]["required"], json!(["ref"]));
    assert_eq!(types["Setting"]["required"], json!(["ref"]));
    assert!(types["Target"]["enum"].as_array().unwrap().contains(&json!("*")));
    assert!(types["Entry"]["properties"]["settings"].is_object());
}
