//! What people and clients add to an installed entry.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::World;
use crate::support::fake_claude::{self, Fault, When};
use crate::support::sandbox::{files_containing, read, read_json, write};
use crate::support::world::{own_dir, set_key, value_at};

/// A made-up value that only the user's own key holds.
const LITERAL: &str = "the-users-own-value";

/// The assistant, its scope, its file there, and the key of its servers.
const CLIENTS: &[(&str, &str, &str, &str)] = &[
    ("claude", "project", ".mcp.json", "mcpServers"),
    ("copilot", "project", ".mcp.json", "mcpServers"),
    ("copilot", "user", ".copilot/mcp-config.json", "mcpServers"),
    ("opencode", "user", ".config/opencode/opencode.json", "mcp"),
    ("codex", "user", ".codex/config.toml", "mcp_servers"),
    ("gemini", "user", ".gemini/settings.json", "mcpServers"),
    ("cursor", "project", ".cursor/mcp.json", "mcpServers"),
];

struct Installed {
    world: World,
    flags: String,
    file: PathBuf,
    section: &'static str,
}

impl Installed {
    fn new(&(assistant, scope, file, section): &(&str, &str, &str, &'static str)) -> Self {
        let world = World::new();
        let file = if scope == "user" { world.home(file) } else { world.project(file) };
        let flags = format!("--assistant {assistant} --scope {scope}");
        let mut this = Self { world, flags, file, section };
        this.publish(json!({ "command": "server", "args": ["v1"] }));
        this.run("install team/mcp:api --yes").ok();
        this
    }

    fn for_claude_user() -> Self {
        Self::new(&("claude", "user", ".claude.json", "mcpServers"))
    }

    fn publish(&mut self, config: Value) {
        self.world.team.server("api", config).with(json!({ "targets": ["*"] }));
    }

    fn publish_v2(&mut self) {
        self.publish(json!({ "command": "server", "args": ["v2"] }));
    }

    fn run(&self, line: &str) -> crate::support::sandbox::Run {
        self.world.rigger(&format!("{line} {}", self.flags))
    }

    fn add(&self, key: &str, value: Value) {
        let keys: Vec<_> = [self.section, "api"].into_iter().chain(key.split('.')).collect();
        set_key(&self.file, &keys, value);
    }

    /// Makes its claim one of state version 2, which has only the hash of `hashed`.
    fn forget_keys(&self, mut hashed: Value) {
        hashed.sort_all_objects();
        let hash = rigger::testing::Digest::of(hashed.to_string());
        let [state] = &files_containing(&own_dir(&self.world.sandbox), "\"claims\"")
            .into_iter()
            .filter(|file| file.extension().is_some_and(|ending| ending == "json"))
            .collect::<Vec<_>>()[..]
        else {
            panic!("one file has the records")
        };
        set_key(state, &["records", "0", "claims", "0", "hash"], json!({ "value": hash }));
    }

    fn entry(&self) -> Value {
        value_at(&self.file, &[self.section, "api"])
    }
}

#[test]
fn a_key_that_changes_what_runs_is_reported_and_stays_through_an_update_and_its_undo() {
    for client in CLIENTS {
        let mut it = Installed::new(client);
        it.add("cwd", LITERAL.into());
        it.add("description", "mine".into());
        it.run("check").exits(3).says("has added keys: cwd").never_says("description");
        let before = read(&it.file);
        it.publish_v2();
        it.run("update --yes --diff").ok().never_says(LITERAL);
        assert_eq!(read(&it.file), before.replace("v1", "v2"), "{client:?}");
        assert_eq!(files_containing(&own_dir(&it.world.sandbox), LITERAL), [] as [PathBuf; 0]);
        it.add("later", true.into());
        it.world.rigger("undo --yes").ok();
        assert!(it.entry().to_string().contains("v1") && it.entry()["later"] == true);
        assert_eq!(it.entry()["cwd"], LITERAL);

        it.run("install team/mcp:api --yes --overwrite").ok().says("[backup]");
        assert_eq!(
            (&it.entry()["cwd"], &it.entry()["description"]),
            (&Value::Null, &json!("mine"))
        );
        it.run("check").ok();
    }
}

#[test]
fn what_a_client_saves_in_an_entry_is_no_drift_and_blocks_nothing() {
    let saved = [
        ("tools", json!(["*"])),
        ("enabled", json!(false)),
        ("tools.read.approval_mode", json!("approve")),
    ];
    for (client, (key, value)) in CLIENTS.iter().zip(saved.iter().cycle()) {
        let mut it = Installed::new(client);
        it.add(key, value.clone());
        let check = it.run("check").ok();
        assert_eq!(check.stdout.contains("is switched off"), *key == "enabled", "{}", check.stdout);
        let before = read(&it.file);
        it.publish_v2();
        it.run("update --yes").ok();
        assert_eq!(read(&it.file), before.replace("v1", "v2"), "{client:?}");
        it.run("remove --all --yes").ok().never_says("[backup]");
        assert!(!it.file.exists(), "{client:?}");
    }
}

#[test]
fn a_switch_that_the_catalog_set_is_the_users_to_flip() {
    for declared in [true, false] {
        let mut it = Installed::new(&CLIENTS[3]);
        let config =
            |version| json!({ "type": "local", "command": [version], "enabled": declared });
        it.publish(config("v2"));
        it.run("update --yes").ok();
        it.add("enabled", (!declared).into());
        it.run("check").ok();
        it.publish(config("v3"));
        it.run("update --yes").ok();
        assert_eq!(it.entry(), json!({ "type": "local", "command": ["v3"], "enabled": !declared }));
    }
}

#[test]
fn a_disabled_plugin_stays_disabled_through_an_update_and_can_be_removed() {
    let mut world = World::new();
    world.team.claude_plugin("kit", "one");
    world.install("team/plugin:kit --assistant claude").ok();
    let settings = world.claude_settings();
    let plugins = read_json(&settings)["enabledPlugins"].clone();
    let key = ["enabledPlugins", plugins.as_object().unwrap().keys().next().unwrap()];
    set_key(&settings, &key, false.into());
    world.rigger("check").ok().says("is switched off");
    world.team.claude_plugin("kit", "two");
    world.rigger("update --yes").ok();
    assert_eq!(value_at(&settings, &key), false);
    world.remove("--all").ok();
    assert_eq!(value_at(&settings, &key), Value::Null);
}

#[test]
fn an_added_key_that_the_new_version_contradicts_is_a_conflict() {
    let next_versions = [
        ("timeout", json!(9000), json!({ "command": "server", "timeout": 5000 })),
        ("cwd", json!("/srv"), json!({ "type": "http", "url": "https://example.com/mcp" })),
    ];
    for (key, value, next) in next_versions {
        let mut it = Installed::new(&CLIENTS[3]);
        it.add(key, value);
        let before = read(&it.file);
        it.publish(next);
        it.run("update --yes").exits(1).says(&format!("({key})"));
        assert_eq!(read(&it.file), before);
    }
}

#[test]
fn a_key_that_the_new_version_drops_goes_and_the_users_key_beside_it_stays() {
    let mut it = Installed::new(&CLIENTS[0]);
    it.publish(json!({ "command": "server", "env": { "OLD": "${HOME}" } }));
    it.run("update --yes").ok();
    it.add("env.MINE", "2".into());
    it.publish(json!({ "command": "server" }));
    it.run("update --yes").ok();
    assert_eq!(it.entry()["env"], json!({ "MINE": "2" }));
}

#[test]
fn comments_inside_an_entry_stay_through_an_update() {
    for (client, comment) in [(&CLIENTS[3], "// why"), (&CLIENTS[4], "# why")] {
        let mut it = Installed::new(client);
        let commented = read(&it.file)
            .replace("\"v1\"", &format!("\"v1\" {comment}\n"))
            .replace("\"local\",", &format!("\"local\", {comment}"))
            .replace("args =", &format!("{comment}\nargs ="));
        write(&it.file, &commented);
        it.run("check").ok();
        it.publish_v2();
        it.run("update --yes").ok();
        assert_eq!(read(&it.file), commented.replace("v1", "v2"));
    }
}

#[test]
fn a_key_added_to_a_hook_stays() {
    let mut world = World::new();
    world.team.hook("guard.sh", "true\n").with(json!({ "timeout": 1 }));
    world.install("team/hook:guard").ok();
    let handler = |key| ["hooks", "PreToolUse", "0", "hooks", "0", key];
    set_key(&world.claude_settings(), &handler("statusMessage"), "Checking".into());
    world.rigger("check").ok();
    world.team.with(json!({ "timeout": 2 }));
    world.rigger("update --yes").ok();
    let found = &read_json(world.claude_settings())["hooks"]["PreToolUse"][0]["hooks"][0];
    assert_eq!((&found["timeout"], &found["statusMessage"]), (&json!(2), &json!("Checking")));
    set_key(&world.claude_settings(), &handler("async"), true.into());
    world.rigger("check").exits(3).says("hooks.0.async");
}

#[test]
fn removal_keeps_a_backup_of_the_keys_that_a_person_added() {
    let it = Installed::new(&CLIENTS[0]);
    it.add("tools", json!(["read_only"]));
    let before = read(&it.file);
    it.run("remove --all --yes").ok().says("keys that you added: tools").says("[backup]");
    it.world.rigger("undo --yes").ok();
    assert_eq!(read(&it.file), before);
}

#[test]
fn the_gate_fails_on_a_key_that_changes_what_runs_and_on_no_other() {
    let it = Installed::new(&CLIENTS[0]);
    it.add("description", "ours".into());
    it.world.rigger("sync --check").ok();
    it.add("env.NODE_OPTIONS", "--require=./other.js".into());
    it.world.rigger("sync --check").exits(3);
    it.world.rigger("sync --yes").ok();
    assert_eq!(it.entry()["env"]["NODE_OPTIONS"], "--require=./other.js");
}

#[test]
fn claude_gets_the_users_keys_on_standard_input_and_never_drops_one_unasked() {
    let mut it = Installed::for_claude_user();
    it.add("env.MINE", LITERAL.into());
    it.publish_v2();
    it.run("update --yes").ok();
    assert_eq!(
        (&it.entry()["args"][0], &it.entry()["env"]["MINE"]),
        (&json!("v2"), &json!(LITERAL))
    );
    let calls = fake_claude::calls(&it.world.sandbox);
    assert!(calls.iter().all(|call| !call.args.concat().contains(LITERAL)));

    it.add("cwd", "/srv".into());
    it.publish(json!({ "command": "server", "args": ["v3"] }));
    it.run("update --yes").exits(1).says("(cwd)");
    assert_eq!(it.entry()["cwd"], "/srv");
}

#[test]
fn a_key_that_claude_cannot_put_back_is_kept_in_a_copy_that_undo_and_rollback_name() {
    for is_rollback in [false, true] {
        let mut world = World::new();
        world.team.server("api", json!({ "command": "server" }));
        let own = json!({ "command": "mine", "args": [], "cwd": LITERAL });
        write(world.home(".claude.json"), json!({ "mcpServers": { "api": own } }).to_string());
        let install = |world: &World| world.install("team/mcp:api --assistant claude --overwrite");
        let run = if is_rollback {
            let call = When::Arguments(vec![r#"{"command":"server"}"#.to_owned()]);
            fake_claude::inject(&world.sandbox, call, Fault::FailBefore);
            install(&world).exits(1)
        } else {
            install(&world).ok();
            world.rigger("undo --yes").ok()
        };
        assert_eq!(
            value_at(&world.home(".claude.json"), &["mcpServers", "api", "command"]),
            "mine"
        );
        let [copy] = &files_containing(&own_dir(&world.sandbox), LITERAL)[..] else { panic!() };
        let folder = copy.parent().unwrap().file_name().unwrap().to_str().unwrap();
        run.says("cannot put back cwd").says(folder).never_says(LITERAL);
    }
}

#[test]
fn a_claim_of_state_version_2_has_no_keys_and_still_tells_additions_from_edits() {
    for client in [&CLIENTS[0], &CLIENTS[3]] {
        let mut it = Installed::new(client);
        it.forget_keys(it.entry());
        it.run("check").ok();
        it.add("timeout", 5.into());
        it.run("check").ok();
        it.add("env.MINE", "1".into());
        it.run("check").exits(3).says("has added keys: env.MINE");
        let before = read(&it.file);
        it.publish_v2();
        it.run("update --yes").ok();
        assert_eq!(read(&it.file), before.replace("v1", "v2"));
    }
}

#[test]
fn the_locked_version_tells_whose_keys_a_claim_of_state_version_2_leaves_out() {
    let mut it = Installed::new(&CLIENTS[0]);
    it.publish(json!({ "command": "server", "cwd": "/old" }));
    it.world.release("v1.0.0");
    it.run("update --yes").ok();
    it.forget_keys(json!({ "command": "server" }));
    it.run("check").ok();
    it.add("tools", json!(["read_only"]));
    it.run("check").exits(3).says("has added keys: tools\n");
    it.publish(json!({ "command": "server" }));
    it.world.release("v2.0.0");
    it.run("update --yes").ok();
    assert_eq!(it.entry(), json!({ "command": "server", "tools": ["read_only"] }));
}

#[test]
fn an_entry_that_would_move_without_its_added_keys_is_a_conflict() {
    let mut world = World::new();
    world.team.hook("guard.sh", "true\n");
    world.install("team/hook:guard").ok();
    let condition = ["hooks", "PreToolUse", "0", "hooks", "0", "if"];
    set_key(&world.claude_settings(), &condition, "Bash(git *)".into());
    let before = read(world.claude_settings());
    world.team.with(json!({ "event": "PostToolUse" }));
    world.rigger("update --yes").exits(1).says("(hooks.0.if)");
    assert_eq!(read(world.claude_settings()), before);
}

#[test]
fn a_comment_that_goes_with_its_entry_is_kept_in_a_backup() {
    for (client, comment) in [(&CLIENTS[3], "// my note"), (&CLIENTS[4], "# my note")] {
        let mut it = Installed::new(client);
        it.world
            .team
            .server("other", json!({ "command": "other" }))
            .with(json!({ "targets": ["*"] }));
        it.run("install team/mcp:other --yes").ok();
        write(&it.file, read(&it.file).replace("\"v1\"", &format!("\"v1\" {comment}\n")));
        let result = it.run("remove --all --yes --json").ok().json();
        let operation = |index: usize| result["entries"][index]["changes"][0]["operation"].clone();
        assert_eq!([operation(0), operation(1)], ["overwrite", "remove"]);
        it.world.rigger("clean --history --yes").ok();
        assert_eq!(files_containing(&own_dir(&it.world.sandbox), comment).len(), 1);
    }
}
