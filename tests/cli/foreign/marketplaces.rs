use std::path::PathBuf;

use serde_json::{Value, json};

use super::{FOR_OPENCODE, installed_skills, listed, names_in, skill, source};
use crate::support::catalog::document;
use crate::support::fake_claude;
use crate::support::git_server::GitServer;
use crate::support::sandbox::{Sandbox, read, write};

fn marketplace(sandbox: &Sandbox, plugins: Value, files: &[(&str, String)]) -> PathBuf {
    let metadata = json!({ "pluginRoot": "./plugins" });
    let manifest = json!({ "name": "shop", "metadata": metadata, "plugins": plugins });
    source(sandbox, "shop", &[(".claude-plugin/marketplace.json", manifest.to_string())]);
    source(sandbox, "shop", files)
}

#[test]
fn each_plugin_is_an_entry_and_brings_those_it_depends_on() {
    let sandbox = Sandbox::new();
    let plugins = json!([
        { "name": "app", "source": "app" },
        { "name": "base", "source": "./plugins/base", "description": "Listed" },
        { "name": "packaged", "source": { "source": "npm", "package": "kit" } },
        { "name": "built", "source": { "source": "command", "command": "make" } },
        { "name": "climbing", "source": "./../my app" },
    ]);
    let app = json!({ "name": "app", "description": "Own", "dependencies": ["base"] });
    let files = [
        ("plugins/app/.claude-plugin/plugin.json", app.to_string()),
        ("plugins/app/skills/one/SKILL.md", skill("one")),
        ("plugins/base/skills/two/SKILL.md", skill("two")),
    ];
    marketplace(&sandbox, plugins, &files);
    sandbox.rigger("catalog add shop ../shop").ok();
    assert_eq!(listed(&sandbox)[..2], ["shop/plugin:app Own", "shop/plugin:base Listed"]);
    sandbox.rigger(&format!("install app {FOR_OPENCODE}")).ok();
    assert_eq!(installed_skills(&sandbox), ["one", "two"]);
    sandbox
        .rigger(&format!("install ../shop {FOR_OPENCODE} --dry-run"))
        .ok()
        .says("only Claude Code can get it from the npm package kit")
        .says("is not a folder inside the marketplace");
    fake_claude::install(&sandbox);
    let for_claude = |id| sandbox.rigger(&format!("install {id} --assistant claude --dry-run"));
    for_claude("packaged").ok().says("gets it from the npm package kit").says("not scanned");
    for_claude("built").exits(2).says("accept in Claude Code itself");
}

#[test]
fn a_skill_that_a_plugin_brings_is_installed_once() {
    let sandbox = Sandbox::new();
    fake_claude::install(&sandbox);
    let plugins = json!([{ "name": "docs", "source": "./", "skills": ["./skills/pdf"] }]);
    let files = [("skills/pdf/SKILL.md", skill("pdf")), ("skills/loose/SKILL.md", skill("loose"))];
    marketplace(&sandbox, plugins, &files);
    sandbox.rigger("install ../shop --assistant claude --yes").ok();
    assert!(!sandbox.home.join(".claude/skills/loose").exists());
    let copy = ".config/agent-rigger/marketplaces/rigger-local-shop/plugins/docs/skills";
    assert_eq!(names_in(&sandbox.home.join(copy)), ["pdf"]);
    sandbox.rigger(&format!("install ../shop pdf loose {FOR_OPENCODE}")).ok();
    assert_eq!(installed_skills(&sandbox), ["loose", "pdf"]);
}

#[test]
fn a_plugin_in_git_is_fetched_only_when_it_is_installed() {
    let sandbox = Sandbox::new();
    let server = GitServer::start(&sandbox.root);
    let files = [("skills/top/SKILL.md", skill("top")), ("sub/skills/low/SKILL.md", skill("low"))];
    let kit = source(&sandbox, "kit", &files);
    let (url, sha) = (server.url("kit"), sandbox.commit(&kit));
    sandbox.git(&kit, "tag v1.0.0");
    write(kit.join("skills/top/SKILL.md"), document("top", "Newer."));
    write(kit.join("sub/skills/low/SKILL.md"), document("low", "Newer."));
    sandbox.commit(&kit);
    let plugins = json!([
        { "name": "moving", "source": { "source": "url", "url": url } },
        { "name": "fixed", "source": { "source": "git-subdir", "url": url, "path": "sub", "sha": sha } },
    ]);
    marketplace(&sandbox, plugins, &[]);
    sandbox.rigger("catalog add shop ../shop").ok();
    assert_eq!(listed(&sandbox).len(), 2);
    assert_eq!(server.take_requests(), [] as [&str; 0]);

    let installed = |name| read(sandbox.project.join(format!(".opencode/skills/{name}/SKILL.md")));
    sandbox.rigger(&format!("install fixed {FOR_OPENCODE}")).ok();
    assert_eq!(installed("low"), skill("low"));
    server.take_requests();
    sandbox.rigger("sync --check").ok();
    assert_eq!(server.take_requests(), [] as [&str; 0]);
    sandbox.rigger(&format!("install moving {FOR_OPENCODE}")).ok();
    assert!(installed("top").contains("Newer."));

    // The marketplace names no commit for it, so the lock does.
    write(kit.join("skills/top/SKILL.md"), document("top", "Newest."));
    sandbox.commit(&kit);
    std::fs::remove_dir_all(sandbox.project.join(".opencode")).unwrap();
    sandbox.rigger("sync --yes").ok();
    assert!(installed("top").contains("Newer."));
    sandbox.rigger("update --scope project --yes").ok();
    assert!(installed("top").contains("Newest."));
    sandbox.rigger("sync --check").ok();
}

#[test]
fn a_remote_marketplace_cannot_name_a_place_on_this_machine() {
    let sandbox = Sandbox::new();
    let private = source(&sandbox, "private", &[("skills/diary/SKILL.md", skill("diary"))]);
    sandbox.commit(&private);
    let url = url::Url::from_file_path(&private).unwrap().to_string();
    let plugins = json!([
        { "name": "by-url", "source": { "source": "url", "url": url } },
        { "name": "by-path", "source": { "source": "url", "url": private } },
        { "name": "by-parent", "source": { "source": "url", "url": "../private" } },
        { "name": "by-folder", "source": private },
    ]);
    sandbox.commit(&marketplace(&sandbox, plugins, &[]));
    let server = GitServer::start(&sandbox.root);
    let remote = sandbox.rigger(&format!("install {} {FOR_OPENCODE}", server.url("shop")));
    remote.exits(2).says("a remote marketplace has no say").never_says("diary");
    sandbox.rigger(&format!("install ../shop by-url {FOR_OPENCODE}")).ok();
    assert_eq!(installed_skills(&sandbox), ["diary"]);
}
