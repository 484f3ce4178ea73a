//! Claude Code's plugins, which it loads from files.

use serde_json::{Value, json};

use super::World;
use crate::support::fake_claude;
use crate::support::sandbox::{Run, Sandbox, files_containing, read, read_json, snapshot, write};
use crate::support::{catalog, world};

const FOLDER: &str = ".config/agent-rigger/marketplaces/rigger-local-shop";

/// The marketplace `../shop`, with a plugin for each of `manifests`.
fn shop(sandbox: &Sandbox, manifests: &[Value]) {
    let dir = sandbox.root.join("shop");
    let listing = |manifest: &Value| {
        let name = manifest["name"].as_str().unwrap();
        write(dir.join(name).join(".claude-plugin/plugin.json"), manifest.to_string());
        write(dir.join(name).join("skills/s/SKILL.md"), catalog::document("s", "One."));
        let source = manifest.get("source").cloned().unwrap_or(format!("./{name}").into());
        json!({ "name": name, "source": source })
    };
    let plugins: Vec<_> = manifests.iter().map(listing).collect();
    let marketplace = json!({ "name": "shop", "plugins": plugins });
    write(dir.join(".claude-plugin/marketplace.json"), marketplace.to_string());
}

fn named(names: &[&str]) -> Vec<Value> {
    names.iter().map(|name| json!({ "name": name })).collect()
}

fn calls(sandbox: &Sandbox) -> Vec<String> {
    fake_claude::calls(sandbox).iter().map(|call| call.args.join(" ")).collect()
}

/// Claude Code lists them so once a session has started, or `claude plugin install` has run.
fn list_in_claude(sandbox: &Sandbox, names: &[&str], scope: &str) {
    let claude = |args: &[&str]| {
        Run::of(sandbox.command(sandbox.bin.join("claude")).arg("plugin").args(args)).ok()
    };
    claude(&["marketplace", "add", sandbox.home.join(FOLDER).to_str().unwrap()]);
    for name in names {
        claude(&["install", &format!("{name}@rigger-local-shop"), "-s", scope]);
    }
}

#[test]
fn a_plugin_needs_no_claude_at_either_scope() {
    for scope in ["user", "project"] {
        let sandbox = Sandbox::new();
        world::move_in(&sandbox);
        let (settings, project) = (sandbox.home.join(".claude"), snapshot(&sandbox.project));
        let before = snapshot(&settings);
        shop(&sandbox, &named(&["a", "b"]));
        let run = |line: &str| sandbox.rigger(&format!("{line} --scope {scope} --yes")).ok();
        run("install ../shop --assistant claude");
        write(sandbox.root.join("shop/a/skills/s/SKILL.md"), catalog::document("s", "Two."));
        run("update");
        assert!(
            read(sandbox.home.join(FOLDER).join("plugins/a/skills/s/SKILL.md")).contains("Two")
        );
        run("remove --all");
        sandbox.rigger("undo --yes").ok();
        sandbox.rigger("check").ok().says("plugin:b");
        assert!(files_containing(&sandbox.project.join(".claude"), "my home").is_empty());
        run("remove --all");
        assert_eq!((snapshot(&settings), snapshot(&sandbox.project)), (before, project));
    }
}

#[test]
fn claude_is_called_only_to_forget_what_it_lists() {
    for scope in ["user", "project"] {
        let World { sandbox, .. } = World::new();
        shop(&sandbox, &named(&["a", "b", "c"]));
        let run = |line: &str| sandbox.rigger(&format!("{line} --scope {scope} --yes")).ok();
        run("install ../shop --assistant claude");
        assert_eq!(calls(&sandbox), [""; 0]);

        list_in_claude(&sandbox, &["a", "b", "c"], scope);
        let earlier = calls(&sandbox).len();
        write(sandbox.root.join("shop/a/README.md"), "New");
        run("update");
        run("remove a");
        sandbox.rigger("undo --yes").ok();
        sandbox.rigger("check").ok().says("plugin:a");
        run("remove --all");
        let expected = [
            &format!("plugin uninstall a@rigger-local-shop -s {scope}"),
            "plugin marketplace remove rigger-local-shop",
        ];
        assert_eq!(calls(&sandbox)[earlier..], expected);
        assert!(files_containing(&sandbox.home.join(".claude"), "rigger").is_empty());
        assert!(snapshot(&sandbox.project).is_empty());
    }
}

#[test]
fn a_plugin_that_another_scope_has_keeps_its_options_in_claude() {
    let world = World::new();
    shop(&world.sandbox, &named(&["a"]));
    world.install("../shop --assistant claude --scope user").ok();
    list_in_claude(&world.sandbox, &["a"], "user");
    world.install("../shop --assistant claude --scope project").ok();
    world.remove("a --scope user").ok();
    assert_eq!(calls(&world.sandbox).len(), 2);
    assert_eq!(read_json(world.claude_settings())["enabledPlugins"], Value::Null);
}

#[test]
fn only_claude_can_fetch_a_plugin_from_npm() {
    let sandbox = Sandbox::new();
    shop(&sandbox, &[json!({ "name": "a", "source": { "source": "npm", "package": "a" } })]);
    let install = "install ../shop a --assistant claude --yes";
    sandbox.rigger(install).exits(1).says("only it can fetch this plugin");
    fake_claude::install(&sandbox);
    sandbox.rigger(install).ok().says("npm ci");
    let expected = [
        &format!("plugin marketplace add {}", sandbox.home.join(FOLDER).display()),
        "plugin install a@rigger-local-shop -s user",
    ];
    assert_eq!(
        calls(&sandbox).join("\n").replace('\\', "/"),
        expected.join("\n").replace('\\', "/")
    );
}

fn with_options(hook: &str) -> Value {
    let option =
        |kind: &str| json!({ "type": kind, "title": "T", "description": "D", "required": true });
    let env = json!({ "KEY": "${user_config.key}" });
    json!({
        "name": "a",
        "mcpServers": { "db": { "command": "run", "env": env } },
        "hooks": { "hooks": { "Stop": [{ "hooks": [{ "type": "command", "command": hook }] }] } },
        "userConfig": {
            "port": option("number"),
            "strict": option("boolean"),
            "host": option("string"),
            "tags": { "type": "string", "title": "T", "description": "D", "multiple": true },
            "key": { "type": "string", "title": "T", "description": "D", "required": true, "sensitive": true },
        },
    })
}

#[test]
fn options_are_typed_and_a_sensitive_one_is_a_reference() {
    let mut sandbox = Sandbox::new();
    sandbox.set("MY_KEY", "the-value");
    shop(&sandbox, &[with_options("true")]);
    let install = |flags: &str| {
        sandbox.rigger(&format!("install ../shop --assistant claude --scope project --yes {flags}"))
    };
    install("--set key=typed").exits(2).says("is a secret");
    install("--set 'host=${MY_KEY}'").exits(1).says("as a variable");
    install("--set port=80 --set strict=yes --set tags=1 --secret-env key=MY_KEY")
        .ok()
        .says("set host with `/plugin configure a@rigger-local-shop`");
    let settings = sandbox.home.join(".claude/settings.json");
    assert_eq!(
        read_json(&settings)["pluginConfigs"]["a@rigger-local-shop"]["options"],
        json!({ "port": 80, "strict": true, "tags": ["1"], "key": "${MY_KEY}" })
    );
    assert!(files_containing(&sandbox.root, "the-value").is_empty());
    sandbox.rigger("sync --check").ok();
    sandbox.rigger("remove a --scope project --yes").ok();
    assert!(!settings.exists());
}

#[test]
fn a_sensitive_option_that_a_hook_reads_is_left_to_claude() {
    for hook in ["send $CLAUDE_PLUGIN_OPTION_KEY", "send ${user_config.key}"] {
        let mut sandbox = Sandbox::new();
        sandbox.set("key", "the-value");
        shop(&sandbox, &[with_options(hook)]);
        sandbox.rigger("install ../shop --assistant claude --yes").ok().says("host, key with");
        assert!(!read(sandbox.home.join(".claude/settings.json")).contains("pluginConfigs"));
    }
}

#[test]
fn an_option_that_claude_can_ask_for_is_still_required_for_another_assistant() {
    let sandbox = Sandbox::new();
    shop(&sandbox, &[with_options("true")]);
    let run = sandbox.rigger("install ../shop a --assistant claude,opencode --yes");
    run.exits(2).says("missing required secret \"key\"");
}

#[test]
fn packages_that_nobody_installs_are_a_next_step() {
    let sandbox = Sandbox::new();
    shop(&sandbox, &[with_options("true")]);
    write(sandbox.root.join("shop/a/package.json"), r#"{"dependencies": {"b": "1"}}"#);
    write(sandbox.root.join("shop/a/package-lock.json"), "{}");
    sandbox.rigger("install ../shop --assistant claude --yes").ok().says("npm ci --ignore-scripts");
    write(sandbox.home.join(FOLDER).join("plugins/a/node_modules/b/index.js"), "");
    sandbox.rigger("check").ok();
    write(sandbox.root.join("shop/a/README.md"), "New");
    sandbox.rigger("update --yes").ok();
    sandbox.rigger("remove a --yes").ok();
}

#[test]
fn a_dependency_may_name_its_marketplace_by_the_published_name() {
    let sandbox = Sandbox::new();
    let from = |name: &str, marketplace: &str| json!({ "name": name, "marketplace": marketplace });
    let needs = json!(["b@shop@^1", from("c", "shop"), from("d", "mall")]);
    let plugins = [vec![json!({ "name": "a", "dependencies": needs })], named(&["b", "c", "d"])];
    shop(&sandbox, &plugins.concat());
    let run = sandbox.rigger("install ../shop a --assistant claude --yes").ok();
    run.says("a depends on the plugin d@mall").never_says("the plugin b;");
    let plugins = sandbox.home.join(FOLDER).join("plugins");
    assert_eq!(["b", "c", "d"].map(|name| plugins.join(name).exists()), [true, true, false]);
    assert_eq!(
        read_json(plugins.join("a/.claude-plugin/plugin.json"))["dependencies"],
        json!(["b@^1", { "name": "c" }, from("d", "mall")])
    );
}

#[test]
fn two_sources_of_one_name_keep_each_others_plugins_listed() {
    let sandbox = Sandbox::new();
    shop(&sandbox, &named(&["a"]));
    let other = sandbox.project.join("vendor/shop");
    std::fs::create_dir(other.parent().unwrap()).unwrap();
    std::fs::rename(sandbox.root.join("shop"), &other).unwrap();
    shop(&sandbox, &named(&["b"]));
    let manifest = sandbox.home.join(FOLDER).join(".claude-plugin/marketplace.json");
    let listed = |key: &str| -> Vec<Value> {
        read_json(&manifest)["plugins"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it[key].clone())
            .collect()
    };
    let run = |line: &str| sandbox.rigger(&format!("{line} --scope project --yes")).ok();
    run("install ./vendor/shop --assistant claude");
    run("install ../shop --assistant claude");
    assert_eq!(listed("name"), ["a", "b"]);

    let file = other.join(".claude-plugin/marketplace.json");
    write(&file, read(&file).replace(r#""name":"a""#, r#""name":"a","version":"2""#));
    run("update");
    assert_eq!(listed("version"), [json!("2"), Value::Null]);
    sandbox.rigger("sync --check").ok();

    std::fs::remove_dir_all(world::own_dir(&sandbox)).unwrap();
    run("sync");
    assert_eq!(listed("name"), ["a", "b"]);
    sandbox.rigger("check").ok();
}

#[test]
fn a_plugin_that_its_marketplace_drops_stays_listed_while_it_is_installed() {
    let sandbox = Sandbox::new();
    shop(&sandbox, &named(&["a"]));
    sandbox.rigger("install ../shop --assistant claude --yes").ok();
    shop(&sandbox, &named(&["b"]));
    sandbox.rigger("install ../shop b --assistant claude --yes").ok();
    let listed = read_json(sandbox.home.join(FOLDER).join(".claude-plugin/marketplace.json"));
    assert_eq!([&listed["plugins"][0]["name"], &listed["plugins"][1]["name"]], ["a", "b"]);
    sandbox.rigger("check").ok();
    sandbox.rigger("remove --all --yes").ok();
    assert!(!sandbox.home.join(FOLDER).exists());
}
