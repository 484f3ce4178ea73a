//! Other programs' config files: which one is edited, and that only our bytes change.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

use super::{BOTH, OPENCODE, World};
use crate::support::fake_claude;
use crate::support::sandbox::{read, read_json, snapshot, write};

fn with_server() -> World {
    let mut world = World::new();
    world.team.server("a", json!({ "command": "run" }));
    world
}

#[test]
fn a_broken_config_is_named_with_its_position_and_left_alone() {
    let world = with_server();
    for (file, flags) in [
        (world.opencode_json(), OPENCODE),
        (world.project(".mcp.json"), "--assistant claude --scope project"),
    ] {
        write(&file, "{\n  \"mcpServers\": {\"a\":");
        world
            .install(&format!("mcp:a {flags}"))
            .exits(2)
            .says(file.file_name().unwrap().to_str().unwrap())
            .says("line 2");
        assert_eq!(read(file), "{\n  \"mcpServers\": {\"a\":");
    }
}

#[test]
fn a_missing_or_blank_config_counts_as_empty_and_comes_back() {
    let world = with_server();
    for blank in [None, Some(""), Some(" \n")] {
        blank.inspect(|blank| write(world.opencode_json(), blank));
        let before = snapshot(&world.sandbox.home);
        world.install(&format!("mcp:a {OPENCODE}")).ok();
        assert_eq!(read_json(world.opencode_json())["mcp"]["a"]["type"], "local");
        world.remove("mcp:a").ok();
        assert_eq!(snapshot(&world.sandbox.home), before);
    }
}

/// An opencode config as someone might have saved it.
fn layouts() -> impl Strategy<Value = String> {
    let pick = |options: &'static [&'static str]| proptest::sample::select(options);
    let servers = pick(&[
        "",
        "\"mcp\": {}",
        "\"mcp\": {\n}",
        "\"mcp\": {\"z\": {\"type\": \"local\", \"command\": [\"z\"]}}",
        "\"mcp\": {\n>>// none yet\n>}",
    ]);
    let rules = pick(&[
        "",
        "\"permission\": {\"bash\": \"ask\"}",
        "\"permission\": \"ask\"",
        "\"permission\": {\n>>\"bash\": {\"ls *\": \"allow\",},\n>}",
    ]);
    let other =
        pick(&["", "\"watcher\": {\"ignore\": [\"src/**\", \"https://a.test\"]} /* globs */"]);
    let style = (
        pick(&["  ", "\t", "    "]),
        pick(&["\n", "\r\n"]),
        pick(&["", "\u{feff}", "// mine\n"]),
        pick(&["", ",", " // last\n"]),
        pick(&["", "\n", "\n\n"]),
    );
    (servers, rules, other, style, any::<bool>()).prop_map(
        |(servers, rules, other, (indent, line_end, start, after_last, end), is_one_line)| {
            let members: Vec<_> =
                [other, servers, rules].into_iter().filter(|member| !member.is_empty()).collect();
            let (open, gap, close) =
                if is_one_line { ("{", ", ", "}") } else { ("{\n>", ",\n>", "\n}") };
            let after_last = if members.is_empty() { "" } else { after_last };
            format!("{start}{open}{}{after_last}{close}{end}", members.join(gap))
                .replace('>', indent)
                .replace('\n', line_end)
        },
    )
}

#[test]
fn install_then_remove_restores_any_layout_byte_for_byte() {
    let mut world = with_server();
    world.team.secret_server("b").guardrail("rules", &["rm"]);
    let config = Config {
        cases: 48,
        rng_seed: RngSeed::Fixed(2),
        failure_persistence: None,
        max_shrink_iters: 32,
        ..Config::default()
    };
    proptest!(config, |(text in layouts(), name in proptest::sample::select(&["opencode.json", "opencode.jsonc"][..]))| {
        let file = world.home(".config/opencode").join(name);
        write(&file, &text);
        world.install(&format!("mcp:a mcp:b guardrail:rules {OPENCODE} --secret-env TOKEN=T")).ok();
        let installed = read_json(&file);
        prop_assert_eq!(&installed["mcp"]["b"]["environment"]["TOKEN"], "{env:T}");
        prop_assert_eq!(&installed["permission"]["bash"]["rm *"], "deny");
        world.remove("mcp:a").ok();
        world.remove("--all").ok();
        prop_assert_eq!(snapshot(&world.sandbox.home).into_values().collect::<Vec<_>>(), [text]);
        std::fs::remove_file(file).unwrap();
    });
}

#[test]
fn the_file_that_opencode_prefers_is_the_one_edited() {
    let world = with_server();
    let jsonc = world.home(".config/opencode/opencode.jsonc");
    write(&jsonc, "{}");
    world.install(&format!("mcp:a {OPENCODE}")).ok();
    assert!(read(&jsonc).contains("\"a\"") && !world.opencode_json().exists());
    world.remove("mcp:a").ok();

    write(world.opencode_json(), "{} // comments occur here too");
    world.install(&format!("mcp:a {OPENCODE}")).ok();
    assert!(read(&jsonc).contains("\"a\"") && !read(world.opencode_json()).contains("\"a\""));
    world.remove("mcp:a").ok();

    // opencode would merge the two servers into one.
    write(
        world.opencode_json(),
        r#"{"mcp": {"a": {"type": "remote", "url": "https://mine.test"}}}"#,
    );
    world
        .install(&format!("mcp:a {OPENCODE}"))
        .exits(2)
        .says("mcp.a in ~/.config/opencode/opencode.json ");
}

#[test]
fn the_nested_server_layout_is_kept() {
    let world = with_server();
    let own = r#"{"mcp":{"servers":{"mine":{"type":"local","command":["x"]}}}}"#;
    write(world.opencode_json(), own);
    world.install(&format!("mcp:a {OPENCODE}")).ok();
    let mcp = &read_json(world.opencode_json())["mcp"];
    assert_eq!((mcp.get("a"), &mcp["servers"]["a"]["command"]), (None, &json!(["run"])));
    world.rigger("check").ok();
    world.remove("mcp:a").ok();
    assert_eq!(read(world.opencode_json()), own);
}

#[test]
fn two_installs_at_once_both_land() {
    let mut world = with_server();
    world.team.server("b", json!({ "command": "run" }));
    std::thread::scope(|scope| {
        for id in ["mcp:a", "mcp:b"] {
            let world = &world;
            scope.spawn(move || world.install(&format!("{id} {OPENCODE}")).ok());
        }
    });
    assert_eq!(read_json(world.opencode_json())["mcp"].as_object().unwrap().len(), 2);
}

#[cfg(unix)]
#[test]
fn a_linked_private_config_keeps_its_link_mode_and_style() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let mut world = World::new();
    world.team.guardrail("rules", &["rm"]);
    let (real, own) = (world.home("dotfiles/settings.json"), "{\r\n\t\"model\": \"opus\"\r\n}\r\n");
    write(&real, own);
    std::fs::set_permissions(&real, PermissionsExt::from_mode(0o600)).unwrap();
    std::fs::create_dir(world.home(".claude")).unwrap();
    symlink(&real, world.claude_settings()).unwrap();

    world.install("guardrail:rules").ok();
    assert!(world.claude_settings().is_symlink());
    assert_eq!(std::fs::metadata(&real).unwrap().permissions().mode() & 0o777, 0o600);
    assert!(read(&real).contains("\r\n\t\"permissions\": {\r\n\t\t\"deny\""));
    world.remove("guardrail:rules").ok();
    assert_eq!(read(&real), own);
}

#[test]
fn every_nature_follows_the_config_variables_even_outside_the_home() {
    let mut world = with_server();
    world.team.skill("s", "x").agent("g", "x").guardrail("r", &["rm"]).context("c", "x");
    let (claude, xdg) = (world.sandbox.root.join("claude"), world.sandbox.root.join("xdg"));
    world.sandbox.env.remove("RIGGER_HOME");
    world.sandbox.set("CLAUDE_CONFIG_DIR", &claude);
    world.sandbox.set("XDG_CONFIG_HOME", &xdg);
    let line = format!("mcp:a skill:s agent:g guardrail:r context:c {BOTH}");
    world.install(&line).ok();
    for file in [
        claude.join(".claude.json"),
        claude.join("skills/s/SKILL.md"),
        claude.join("settings.json"),
        xdg.join("opencode/agents/g.md"),
        xdg.join("opencode/AGENTS.md"),
    ] {
        assert!(file.is_file(), "{}", file.display());
    }
    assert!(snapshot(&world.sandbox.home).is_empty());
    world.install(&line).ok().says("Already up to date");
    world.remove("--all").ok();
    assert!(!xdg.exists());

    world.sandbox.set("CLAUDE_CONFIG_DIR", "");
    world.install("mcp:a --assistant claude").ok();
    assert!(world.home(".claude.json").is_file());
}

#[test]
fn nothing_leaves_the_sandbox_and_ignored_variables_are_named() {
    let mut world = with_server();
    let real_home = world.sandbox.root.join("real home");
    std::fs::create_dir(&real_home).unwrap();
    world.sandbox.set("HOME", &real_home);
    world.sandbox.set("CLAUDE_CONFIG_DIR", real_home.join("claude"));
    world.sandbox.set("XDG_CONFIG_HOME", world.home("../real home/xdg"));
    world
        .install(&format!("mcp:a {BOTH}"))
        .ok()
        .says("CLAUDE_CONFIG_DIR is ignored")
        .says("XDG_CONFIG_HOME is ignored");
    assert!(read(world.home(".claude.json")).contains("\"a\"") && world.opencode_json().is_file());
    world.remove("mcp:a").ok();
    assert_eq!(std::fs::read_dir(real_home).unwrap().count(), 0);
    assert!(
        fake_claude::calls(&world.sandbox)
            .iter()
            .all(|call| !call.env.contains_key("CLAUDE_CONFIG_DIR"))
    );
}

#[cfg(debug_assertions)]
#[test]
fn a_killed_install_leaves_no_unrecorded_files_and_no_stale_lock() {
    let mut world = World::new();
    world.team.skill("a", "x").skill("b", "x");
    let mut killed = world.sandbox.rigger_command("install skill:a skill:b --yes");
    assert_eq!(killed.env("RIGGER_FAULT", "kill:7").output().unwrap().status.code(), Some(137));
    world.rigger("ls --installed").ok().says("rolled back an interrupted `install`");
    assert!(snapshot(&world.sandbox.home).is_empty());
    world.install("skill:a skill:b").ok();
}
