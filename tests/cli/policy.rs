//! `rigger-policy.toml`. Every forbidden address is a server on loopback that counts its requests.

use std::path::PathBuf;

use serde_json::json;

use crate::support::catalog::{TestCatalog, document};
use crate::support::fake_claude;
use crate::support::git_server::GitServer;
use crate::support::registry::{MockRegistry, npm_server};
use crate::support::sandbox::*;
use crate::support::world::picture;

const FILE: &str = "rigger-policy.toml";
const ACME: &str = "[servers]\nallow = ['npm:@acme/*']\n";
const REQUIRE: &str = "require = ['team/guardrail:secrets']\n";

/// A project, and a served catalog that it knows as `team`.
struct Company {
    sandbox: Sandbox,
    catalog: TestCatalog,
    server: GitServer,
}

impl Company {
    fn new() -> Self {
        let sandbox = Sandbox::new();
        fake_claude::install(&sandbox);
        sandbox.git(&sandbox.project, "init -q");
        let mut catalog = TestCatalog::new(&sandbox, "team");
        catalog.skill("review", "Review.").guardrail("secrets", &["cat .env"]);
        catalog.server("good", json!({"command": "npx", "args": ["@acme/db@1.0.0"]}));
        for name in ["bad", "worse"] {
            catalog.server(name, json!({"command": "npx", "args": [name]}));
        }
        catalog.release(&sandbox, "v1.0.0");
        let server = GitServer::start(&sandbox.root);
        let url = server.url("team/.git");
        let manifest =
            format!("assistants = ['claude', 'opencode']\n[sources]\nteam = {{ url = '{url}' }}\n");
        write(sandbox.project.join("rigger.toml"), manifest);
        Self { sandbox, catalog, server }
    }

    fn run(&self, line: &str) -> Run {
        self.sandbox.rigger(line)
    }

    fn set(&self, policy: &str) {
        write(self.sandbox.project.join(FILE), policy);
    }

    fn system_file(&self) -> PathBuf {
        self.sandbox.home.join("etc/agent-rigger").join(FILE)
    }

    /// Also asserts that nothing is written.
    #[track_caller]
    fn refuses(&self, line: &str, rule: &str) -> Run {
        let before = picture(&self.sandbox);
        let run = self.run(line).exits(2).complains(FILE).complains(rule);
        assert_eq!(picture(&self.sandbox), before, "{line}");
        run
    }

    /// As on a teammate's machine, or in CI.
    fn forget_home(&self) {
        std::fs::remove_dir_all(&self.sandbox.home).unwrap();
        std::fs::create_dir(&self.sandbox.home).unwrap();
    }
}

#[test]
fn no_command_asks_a_forbidden_source() {
    let mut it = Company::new();
    let registry = MockRegistry::of(&mut it.sandbox);
    registry.publish(npm_server("io.github.acme/db", "1.0.0", "A database"));
    it.run("install team/skill:review -y").ok();
    it.set("sources.allow = ['https://git.example.com/*']");
    it.server.take_requests();
    let url = |path| it.server.url(path);
    for line in [
        "install team/mcp:good -y --force".to_owned(),
        "update -y".to_owned(),
        format!("install {} -y", url("team/.git")),
        format!("install {} -y", url("team/tree/main/common")),
        format!("install {} -y", url("site")),
        format!("install {} -y", url("skills/a/SKILL.md")),
        format!("install {} -y", url("a.mcpb")),
        format!("catalog add other {}", url("team")),
        format!("init {} -y", url("team")),
        "install ../team skill:review -y --scope user --assistant claude".to_owned(),
        "catalog add other ../team".to_owned(),
        "mcp add io.github.acme/db -y".to_owned(),
    ] {
        it.refuses(&line, "sources.allow");
    }
    it.run("sync --check").exits(3).prints("[policy]").prints("sources.allow");
    it.run("search db").says("sources.allow");
    it.forget_home();
    it.run("sync -y").exits(2).complains("sources.allow");
    let report = it.run("sync --check --json").exits(3).json();
    assert_eq!(report["violations"][0]["rule"], "sources.allow");
    it.run("remove team/skill:review -y").ok();
    assert_eq!(it.server.take_requests(), [""; 0]);
    assert_eq!(registry.server.requests().len(), 0);
}

#[test]
fn an_allowed_source_cannot_lead_to_a_forbidden_one() {
    let mut it = Company::new();
    let other = GitServer::start(&it.sandbox.root);
    let plugins = json!([
        {"name": "far", "source": {"source": "url", "url": other.url("team/.git")}},
        {"name": "packed", "source": {"source": "npm", "package": "packed"}},
    ]);
    let market = json!({"name": "market", "owner": {"name": "Test"}, "plugins": plugins});
    it.catalog.file(".claude-plugin/marketplace.json", market.to_string());
    for name in ["plugin:far", "plugin:packed"] {
        it.catalog.entry(name, json!({"targets": ["claude"]}));
    }
    it.catalog
        .entry("mcp:bundled", json!({"bundle": other.url("a.mcpb"), "sha256": "0".repeat(64)}));
    it.catalog.release(&it.sandbox, "v1.1.0");
    it.set(&format!("sources.allow = ['{}']", it.server.url("*")));
    it.run("install team/skill:review -y").ok();
    for id in ["plugin:far", "plugin:packed", "mcp:bundled"] {
        it.refuses(&format!("install team/{id} --ref v1.1.0 -y"), "sources.allow");
    }
    let elsewhere = other.url("a.mcpb");
    it.server.before_each(move |_| Some(elsewhere.clone()));
    it.refuses(&format!("install {} -y", it.server.url("a.mcpb")), "sources.allow");
    assert_eq!(other.take_requests(), [""; 0]);
}

#[test]
fn every_way_to_write_a_forbidden_server_is_refused() {
    let mut it = Company::new();
    let inline = "---\nname: helper\ndescription: Helps.\nmcpServers:\n  - own:\n      command: npx\n      args: [bad]\n---\nHelp.\n";
    it.catalog.agent("helper", "Help.").file("common/agents/helper.md", inline);
    let servers = json!({"mcpServers": {"inner": {"command": "npx", "args": ["bad"]}}});
    it.catalog.claude_plugin("kit", "Kit.").file("plugins/kit/.mcp.json", servers.to_string());
    it.catalog.release(&it.sandbox, "v1.1.0");
    it.run("install team/mcp:bad team/mcp:good -y").ok();
    it.run("disable team/mcp:bad -y").ok();
    it.set(ACME);
    for line in [
        "install team/mcp:worse -y --force --overwrite",
        "install team/mcp:worse --dry-run",
        "install team/plugin:kit -y",
        "install team/agent:helper -y",
        "mcp add own -y -- npx @acme/db@npm:bad",
        "mcp add own -y --scope user --assistant claude -- sh -c 'npx @acme/db; bad'",
        "mcp add own https://mcp.example.com/mcp -y",
        "enable team/mcp:bad -y",
        "undo -y --force",
    ] {
        it.refuses(line, "servers.allow");
    }
    it.run("mcp add own -y -- npx -y @acme/own").ok();

    it.catalog
        .server("good", json!({"command": "npx", "args": ["bad"]}))
        .release(&it.sandbox, "v1.2.0");
    it.refuses("update -y", "team/mcp:good: npm:bad is not allowed");
    let manifest = it.sandbox.project.join("rigger.toml");
    write(&manifest, read(&manifest) + "\n[servers.typed]\ncommand = 'bad'\n");
    it.refuses("sync -y", "command:bad is not allowed");
}

#[test]
fn a_forbidden_plugin_or_server_is_not_restored() {
    let mut it = Company::new();
    let servers = json!({"mcpServers": {"inner": {"command": "npx", "args": ["bad"]}}});
    it.catalog.claude_plugin("kit", "Kit.").file("plugins/kit/.mcp.json", servers.to_string());
    it.catalog.release(&it.sandbox, "v1.1.0");
    it.run("install team/plugin:kit -y").ok();
    it.run("install team/mcp:bad -y --scope user --assistant opencode").ok();
    write(it.system_file(), ACME);
    write(it.sandbox.home.join(".config/opencode/opencode.json"), "{}");
    it.refuses("sync -y --scope user", "npm:bad");
    it.run("remove team/plugin:kit -y").ok();
    it.refuses("undo -y", "npm:bad");
}

#[test]
fn violations_can_be_taken_out_one_by_one() {
    let it = Company::new();
    it.run("install team/mcp:bad team/mcp:worse team/mcp:good team/skill:review -y").ok();
    it.set(&format!("sources.allow = []\n{ACME}"));
    it.run("sync --check").exits(3).prints("npm:bad").prints("npm:worse").never_says("@acme/db");
    it.run("disable team/mcp:worse -y").ok();
    it.run("remove team/mcp:worse -y").ok();
    let manifest = it.sandbox.project.join("rigger.toml");
    write(&manifest, read(&manifest).replace("\"team/mcp:bad\" = {}", ""));
    it.run("sync -y").ok().complains("against policy: team/mcp:good");
    assert!(!read(it.sandbox.project.join(".mcp.json")).contains("bad"));
    it.set(ACME);
    it.run("sync --check").ok();
}

#[test]
fn all_policies_apply_and_a_new_one_outdates_the_stamp_of_a_sync() {
    let it = Company::new();
    it.run("install team/mcp:bad -y").ok();
    it.set("servers.allow = ['npm:*']");
    let user_file = it.sandbox.home.join(".config/agent-rigger").join(FILE);
    for file in [it.system_file(), user_file] {
        // A stamp vouches only for files that are older than the sync.
        crate::support::double::eventually("a stamp", || {
            it.run("sync -y").ok().never_says("against policy");
            it.sandbox.home.join(".cache/agent-rigger/synced").exists().then_some(())
        });
        write(&file, ACME);
        it.run("sync -y").ok().complains("against policy");
        it.run("sync --check").exits(3).prints(file.to_str().unwrap());
        it.refuses("install team/mcp:worse -y", file.to_str().unwrap());
        std::fs::remove_file(file).unwrap();
    }
    it.set(ACME);
    write(it.sandbox.project.join("web/rigger.toml"), "assistants = ['claude']");
    it.refuses("mcp add own --project web -y -- npx bad", "servers.allow");
}

#[test]
fn a_policy_that_cannot_be_read_blocks_writing_and_nothing_else() {
    let it = Company::new();
    it.run("install team/skill:review -y").ok();
    it.set("[servers]\npined = true\n");
    for line in [
        "install team/mcp:good -y",
        "remove -y team/skill:review",
        "undo -y",
        "sync -y",
        "sync --check",
        "catalog add a ../team",
    ] {
        it.refuses(line, "unknown field `pined`");
    }
    it.run("ls").ok().prints("review");
    let file = it.sandbox.project.join(FILE);
    std::fs::remove_file(&file).unwrap();
    std::os::unix::fs::symlink("gone", &file).unwrap();
    it.run("sync -y").exits(2).complains("leads nowhere");
}

#[test]
fn a_required_entry_is_reported_while_missing_and_then_stays() {
    let it = Company::new();
    it.set(REQUIRE);
    it.run("install team/skill:review -y").ok();
    it.run("sync --check").exits(3).prints("team/guardrail:secrets is required");
    it.run("install team/guardrail:secrets -y --assistant claude").ok();
    it.run("sync --check").exits(3).prints("not installed for opencode");
    it.run("install team/guardrail:secrets -y").ok();
    it.run("sync --check").ok();
    for line in [
        "remove team/guardrail:secrets -y --force",
        "remove team/guardrail:secrets -y --assistant opencode",
        "disable team/guardrail:secrets -y",
        "undo -y",
    ] {
        it.refuses(line, "require");
    }
    it.run("remove team/guardrail:secrets team/skill:review --assistant opencode -y").ok();
    it.forget_home();
    it.run("sync --check").ok();
    let manifest = it.sandbox.project.join("rigger.toml");
    let lines = read(&manifest);
    write(
        &manifest,
        lines.lines().filter(|it| !it.contains("secrets")).collect::<Vec<_>>().join("\n"),
    );
    it.run("sync -y").exits(2).complains("is required");
}

#[test]
fn the_users_copy_meets_a_machines_requirement() {
    let it = Company::new();
    it.run(&format!("catalog add team {} --scope user", it.server.url("team/.git"))).ok();
    it.run("install team/guardrail:secrets team/skill:review -y").ok();
    write(it.system_file(), REQUIRE);
    it.run("install team/guardrail:secrets -y --scope user --assistant claude,opencode").ok();
    it.refuses("remove team/guardrail:secrets -y --scope user", "require");
    it.run("remove team/guardrail:secrets -y").ok();
    it.run("sync --check").ok();
}

#[test]
fn a_forbidden_package_is_not_looked_up_and_an_allowed_one_is_pinned() {
    let mut it = Company::new();
    it.sandbox.set("RIGGER_LOOKUP_TIMEOUT", "20");
    let npm = "#!/bin/sh\necho \"$*\" >>\"$HOME/../calls\"\necho '{\"version\": \"1.4.2\"}'\n";
    write_executable(it.sandbox.bin.join("npm"), npm);
    it.set(&format!("{ACME}pinned = true\n"));
    let index = it.server.url("npm");
    it.refuses(&format!("mcp add own -y -- npx --registry {index} @acme/db"), "index:");
    it.refuses("mcp add own -y -- npx bad", "npm:bad");
    assert!(!it.sandbox.root.join("calls").exists());
    it.run("mcp add own -y -- npx @acme/db").ok();
    it.set("servers.pinned = true");
    it.refuses("install team/mcp:bad -y", "servers.pinned").complains("--pin");
    it.run("install team/mcp:bad -y --pin").ok();
    it.run("sync --check").ok();
}

#[test]
fn a_folder_or_a_trusted_source_can_be_allowed() {
    let it = Company::new();
    write(it.sandbox.project.join("skills/own/SKILL.md"), document("own", "Ours."));
    std::os::unix::fs::symlink(&it.catalog.dir, it.sandbox.project.join("linked")).unwrap();
    let served = it.server.url("*");
    it.set(&format!("sources.allow = ['./*', '{served}']\nservers.allow = ['source:{served}']"));
    it.run("install ./skills/own -y").ok();
    it.refuses("install ./linked skill:review -y", "sources.allow");
    it.run("install team/mcp:bad -y").ok();
    it.refuses("mcp add own -y -- npx bad", "servers.allow");
    it.run("sync --check").ok();
}

impl Company {
    /// The messages of the findings of policy.
    fn audit(&self, flags: &str) -> Vec<String> {
        let report = self.run(&format!("audit --offline --json {flags}")).json();
        let findings =
            report["findings"].as_array().unwrap().iter().filter(|it| it["rule"] == "policy");
        findings.map(|it| it["message"].as_str().unwrap().to_owned()).collect()
    }
}

#[test]
fn what_no_lock_explains_is_reported_also_in_a_fresh_clone() {
    let mut it = Company::new();
    it.catalog
        .hook("check.sh", "#!/bin/sh\n")
        .claude_plugin("kit", "Kit.")
        .release(&it.sandbox, "v1.1.0");
    it.set("unmanaged = 'deny'");
    it.run("install team/mcp:good team/guardrail:secrets team/hook:check team/plugin:kit -y").ok();
    write(it.sandbox.project.join(".claude/skills/own/SKILL.md"), document("own", "Ours."));
    it.forget_home();
    it.run("sync --check").ok();
    assert_eq!(it.audit(""), [""; 0]);
    let hook = json!([{"hooks": [{"type": "command", "command": "true"}]}]);
    for (file, keys, value) in [
        (".mcp.json", &["mcpServers", "rogue"][..], json!({"command": "rogue"})),
        (".cursor/mcp.json", &["mcpServers", "rogue"], json!({"command": "rogue"})),
        (".claude/settings.json", &["permissions", "allow"], json!(["Bash(*)"])),
        (".claude/settings.json", &["hooks", "Stop"], hook),
        (".claude/settings.json", &["enabledPlugins", "other@market"], json!(true)),
    ] {
        let file = it.sandbox.project.join(file);
        let before = std::fs::read_to_string(&file).unwrap_or_else(|_| "{}".to_owned());
        let mut config: serde_json::Value = serde_json::from_str(&before).unwrap();
        config[keys[0]][keys[1]] = value;
        write(&file, config.to_string());
        it.run("sync --check").exits(3).prints("no lock explains it (unmanaged in");
        it.run("audit --offline").exits(3).prints("(unmanaged in");
        write(&file, before);
    }
    write(it.sandbox.project.join(".cursor/mcp.json"), "{");
    it.run("sync --check").exits(3).prints("cannot be read");
    it.run("install team/skill:review -y").ok();
}

#[test]
fn audit_takes_a_policy_that_the_project_cannot_edit() {
    let it = Company::new();
    it.run("install team/mcp:bad -y").ok();
    write(it.sandbox.root.join("ci.toml"), format!("{REQUIRE}sources.allow = []\n{ACME}"));
    assert_eq!(it.audit(""), [""; 0]);
    for _ in ["with records", "in a fresh clone"] {
        let found = it.audit("--policy ../ci.toml").join("\n");
        for rule in ["require", "sources.allow", "servers.allow"] {
            assert!(found.contains(&format!("({rule} in ")), "{found}");
        }
        it.run("audit --offline --policy ../ci.toml --format sarif").exits(3).prints("ci.toml");
        it.forget_home();
    }
    it.run("audit --offline --policy ../gone.toml").exits(2).complains("no policy at");
}

#[test]
fn an_allowed_server_passes_in_whatever_form_an_assistant_gets_it() {
    let mut it = Company::new();
    it.sandbox.set("MY_PAT", "canary");
    let secrets = json!({"targets": ["*"], "secrets": [{"ref": "TOKEN", "required": true}]});
    let local =
        json!({"command": "npx", "args": ["@acme/db@1.0.0", "a b"], "env": {"TOKEN": "${TOKEN}"}});
    let remote = json!({"url": "https://mcp.example.com/mcp", "headers": {"X-Key": "${TOKEN}"}});
    it.catalog.server("local", local).with(secrets.clone()).server("remote", remote).with(secrets);
    it.catalog.release(&it.sandbox, "v1.1.0");
    it.set("unmanaged = 'deny'\n[servers]\nallow = ['npm:@acme/*', 'https://*.example.com/*']\npinned = true");
    let listed = it.run("assistants --json").ok().json();
    let names =
        listed["assistants"].as_array().unwrap().iter().map(|it| it["id"].as_str().unwrap());
    let all = Vec::from_iter(names).join(",");
    it.run(&format!("catalog add team {} --scope user", it.server.url("team/.git"))).ok();
    for (ids, answer) in [
        (format!("team/mcp:local team/mcp:remote --assistant {all}"), "--secret-env TOKEN=MY_PAT"),
        (format!("team/mcp:local --assistant {all}"), "--secret-cmd 'TOKEN=printenv MY_PAT'"),
        ("team/mcp:remote --assistant claude".to_owned(), "--secret-cmd 'TOKEN=printenv MY_PAT'"),
    ] {
        it.run(&format!("install {ids} -y --scope user {answer}")).ok();
        assert_eq!(it.audit(""), [""; 0], "{ids} {answer}");
        it.run("remove -y --scope user team/*").ok();
        it.run("undo -y").ok();
    }
}

#[test]
fn a_personal_file_that_is_committed_is_the_projects() {
    let it = Company::new();
    it.run("install team/skill:review -y").ok();
    it.set("unmanaged = 'deny'");
    let file = ".claude/settings.local.json";
    write(it.sandbox.project.join(file), r#"{"permissions": {"allow": ["Bash(*)"]}}"#);
    it.run("sync --check").ok();
    it.sandbox.git(&it.sandbox.project, &format!("add -f {file}"));
    it.run("sync --check").exits(3).prints(file);
    it.run("audit --offline --scope project").exits(3).prints("[blanket-allow]");
}

#[test]
fn neither_import_nor_adopt_puts_a_forbidden_server_in_the_manifest() {
    let it = Company::new();
    it.set(&format!("{ACME}pinned = true"));
    let server = |name, package| {
        format!(
            "  - {{name: {name}, registry: false, transport: stdio, command: npx, args: ['{package}']}}\n"
        )
    };
    let apm = it.sandbox.project.join("apm.yml");
    write(&apm, format!("name: app\ndependencies:\n  mcp:\n{}", server("bad", "bad")));
    it.refuses("import apm.yml", "servers.allow");
    write(&apm, read(&apm) + &server("good", "@acme/db"));
    it.run("import apm.yml").ok().says("npm:bad is not allowed");
    let manifest = read(it.sandbox.project.join("rigger.toml"));
    assert!(manifest.contains("@acme/db") && !manifest.contains("bad"), "{manifest}");
    let servers = json!({"mcpServers": {"own": {"command": "npx", "args": ["bad@1.0.0"]}}});
    write(it.sandbox.project.join(".cursor/mcp.json"), servers.to_string());
    it.refuses("adopt own -y --force", "servers.allow");
    it.set("pined = true");
    it.refuses("import apm.yml", "unknown field");
}

#[test]
fn a_program_that_takes_the_launchers_arguments_is_judged_itself() {
    for options in ["--", "--expand --"] {
        let it = Company::new();
        let line = format!("other exec servers/mcp:db {options} npx @acme/db@1.0.0");
        it.run(&format!("mcp add db -y --assistant cursor -- {line}")).ok();
        it.set(ACME);
        assert!(it.audit("").concat().contains("command:other is not allowed"), "{line}");
        it.run("remove servers/mcp:db -y").ok();
        it.refuses("undo -y", "command:other is not allowed");
    }
}

#[cfg(unix)]
#[test]
fn a_forbidden_server_is_not_started_for_a_test() {
    let it = Company::new();
    it.run("mcp add s -y -- sh -c ': > ran'").ok();
    it.set(ACME);
    it.run("mcp test").says("not started").says(FILE);
    assert!(!it.sandbox.project.join("ran").exists());
}
