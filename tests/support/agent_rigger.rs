//! Leaves a sandbox as agent-rigger 0.2.0 would: its files, its links and a version 1 state.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::catalog::TestCatalog;
use super::fake_claude;
use super::sandbox::{Run, Sandbox, read, read_json, write};

pub const RULES: &str = "# House rules\n\nReview every change.\nTest first.\n";
const AGENT: &str = "---\ndescription: About scout\nmode: subagent\n---\nLook around.\n";

pub struct Former {
    pub sandbox: Sandbox,
    /// Registered as `acme`, and released as `v1.0.0`.
    pub catalog: TestCatalog,
    pub artifacts: Vec<Value>,
    commit: String,
    scope: &'static str,
}

impl Former {
    pub fn new() -> Self {
        let sandbox = Sandbox::new();
        fake_claude::install(&sandbox);
        let mut catalog = TestCatalog::new(&sandbox, "catalog");
        let needs_lib = json!({ "requires": ["lib:kit"] });
        catalog
            .skill("triage", "Sort the reports.")
            .agent("scout", "Look around.")
            .guardrail("safe", &["shred"])
            .file(
                "opencode/guardrails/safe/permission.json",
                r#"{"permission": {"bash": "ask", "read": {"*.pem": "deny"}, "webfetch": "ask"}}"#,
            )
            .context("house", RULES.trim_end())
            .lib("kit", "export const version = 1;\n")
            .hook("gate.ts", "import './shared/log.ts';\n")
            .with(needs_lib.clone())
            .hook("audit.ts", "// audit\n")
            .hook("spare.ts", "// never installed\n")
            .file("claude/hooks/shared/log.ts", "// log\n")
            .claude_plugin("pal", "Help out.")
            .file("opencode/plugins/bell.ts", "export const Bell = async () => ({});\n")
            .entry("plugin:bell", json!({ "targets": ["opencode"] }))
            .with(needs_lib)
            .secret_server("tickets");
        let commit = catalog.release(&sandbox, "v1.0.0");
        let former = Self { sandbox, catalog, artifacts: Vec::new(), commit, scope: "user" };
        former.name_catalog(former.catalog.dir.to_str().unwrap());
        former
    }

    pub fn own(&self, path: &str) -> PathBuf {
        self.sandbox.home.join(".config/agent-rigger").join(path)
    }

    pub fn name_catalog(&self, url: &str) {
        let config = json!({ "catalogs": [{ "name": "acme", "url": url }] });
        write(self.own("config.json"), format!("// written by agent-rigger\n{config:#}\n"));
    }

    pub fn rigger(&self, line: &str) -> Run {
        self.sandbox.rigger(line)
    }

    /// What follows is installed at project scope.
    pub fn in_project(&mut self) -> &mut Self {
        self.scope = "project";
        self
    }

    fn at(&self, user: &str, project: &str) -> PathBuf {
        match self.scope {
            "user" => self.sandbox.home.join(user),
            _ => self.sandbox.project.join(project),
        }
    }

    fn claude(&self, path: &str) -> PathBuf {
        self.at(".claude", ".claude").join(path)
    }

    fn opencode(&self, path: &str) -> PathBuf {
        self.at(".config/opencode", ".opencode").join(path)
    }

    fn record(&mut self, id: &str, assistant: &str, files: &[&Path], applied: Value) -> &mut Self {
        let requires = ["hook:gate", "plugin:bell"].contains(&id).then_some("acme/lib:kit");
        let mut artifact = json!({
            "id": format!("acme/{id}"), "nature": id.split(':').next(), "ref": "v1.0.0",
            "sha": self.commit, "scope": self.scope, "files": files, "assistant": assistant,
            "installedAt": format!("2026-05-04T10:00:00.{:03}Z", self.artifacts.len()),
            "requires": Vec::from_iter(requires),
        });
        if !applied.is_null() {
            artifact["applied"] = applied;
        }
        self.artifacts.push(artifact);
        self.save()
    }

    pub fn save(&mut self) -> &mut Self {
        let state = json!({ "version": 1, "artifacts": self.artifacts });
        write(self.own("state.json"), format!("{state:#}\n"));
        self
    }

    pub fn copy(&self, from: &str, to: &Path) {
        let from = self.catalog.dir.join(from);
        for file in walkdir::WalkDir::new(&from).into_iter().map(Result::unwrap) {
            if file.file_type().is_file() {
                let below = file.path().strip_prefix(&from).unwrap();
                write(to.iter().chain(below).collect::<PathBuf>(), read(file.path()));
            }
        }
    }

    fn link(&mut self, id: &str, assistant: &str, from: &str, link: &Path) -> &mut Self {
        let store = self.own(from.split_once('/').unwrap().1);
        self.copy(from, &store);
        fs::create_dir_all(link.parent().unwrap()).unwrap();
        rigger::testing::platform::symlink(&store, link).unwrap();
        self.record(id, assistant, &[link], json!({ "kind": "link", "files": [link] }))
    }

    pub fn skill(&mut self) -> &mut Self {
        let [claude, opencode] = [self.claude("skills/triage"), self.opencode("skills/triage")];
        self.link("skill:triage", "claude", "common/skills/triage", &claude);
        self.link("skill:triage", "opencode", "common/skills/triage", &opencode)
    }

    pub fn agent(&mut self) -> &mut Self {
        let [claude, opencode] = [self.claude("agents/scout.md"), self.opencode("agents/scout.md")];
        self.link("agent:scout", "claude", "common/agents/scout.md", &claude);
        write(&opencode, AGENT);
        let applied = json!({ "kind": "context", "block": AGENT });
        self.record("agent:scout", "opencode", &[&opencode], applied)
    }

    pub fn guardrail(&mut self) -> &mut Self {
        let (settings, rule) = (self.claude("settings.json"), "Bash(shred:*)");
        edit(&settings, |all| push(&mut all["permissions"]["deny"], rule.into()));
        let applied = json!({ "kind": "guardrail", "denyRules": [rule], "allowRules": [] });
        self.record("guardrail:safe", "claude", &[&settings, &settings], applied);
        let config = self.at(".config/opencode/opencode.json", "opencode.json");
        let source = read_json(self.catalog.dir.join("opencode/guardrails/safe/permission.json"));
        edit(&config, |all| all["permission"] = source["permission"].clone());
        let applied = json!({ "kind": "opencode-permission", "permission": source["permission"] });
        self.record("guardrail:safe", "opencode", &[&config], applied)
    }

    pub fn claude_context(&mut self, name: &str, text: &str) -> &mut Self {
        let file = self.at(".claude/harness/AGENTS.md", "AGENTS.md");
        let (memory, previous) = (self.claude("CLAUDE.md"), fs::read_to_string(&file).ok());
        write(&file, text);
        let line = if self.scope == "user" { "~/.claude/harness" } else { ".." };
        let own = fs::read_to_string(&memory).map(|own| own + "\n").unwrap_or_default();
        if !own.contains("agent-rigger") {
            let begin = "<!-- BEGIN agent-rigger (managed — do not edit) -->";
            write(&memory, format!("{own}{begin}\n@{line}/AGENTS.md\n<!-- END agent-rigger -->\n"));
        }
        let applied = json!({ "kind": "context", "block": text, "previous": previous });
        self.record(&format!("context:{name}"), "claude", &[&file, &memory], applied)
    }

    pub fn context(&mut self) -> &mut Self {
        self.claude_context("house", RULES);
        let file = self.at(".config/opencode/AGENTS.md", "AGENTS.md");
        write(&file, RULES);
        let applied = json!({ "kind": "context", "block": RULES });
        self.record("context:house", "opencode", &[&file], applied)
    }

    /// Two hooks in one matcher group, an opencode plugin, and the lib that they import.
    pub fn scripts(&mut self) -> &mut Self {
        let (lib, settings) = (self.own("libs/kit"), self.claude("settings.json"));
        self.copy("common/libs/kit", &lib);
        let package = json!({ "name": "agent-rigger-home", "imports": { "#libs/*": "./libs/*" } });
        write(self.own("package.json"), format!("{package:#}\n"));
        self.record("lib:kit", "shared", &[&lib], Value::Null);
        self.copy("claude/hooks", &self.own("hooks"));
        let mut handlers = Vec::new();
        for name in ["gate", "audit"] {
            let command = format!("bun run {}/{name}.ts", self.own("hooks").display());
            handlers.push(json!({ "type": "command", "command": command, "timeout": 5 }));
            let applied = json!({
                "kind": "hook", "event": "PreToolUse", "matcher": "Bash", "command": command,
                "timeout": 5,
            });
            self.record(&format!("hook:{name}"), "claude", &[&settings], applied);
        }
        let group = json!({ "matcher": "Bash", "hooks": handlers });
        edit(&settings, |all| push(&mut all["hooks"]["PreToolUse"], group));
        let link = self.opencode("plugin/bell.ts");
        self.link("plugin:bell", "opencode", "opencode/plugins/bell.ts", &link)
    }

    fn call_claude(&self, args: &[&str]) {
        Run::of(self.sandbox.command(self.sandbox.bin.join("claude")).args(args)).ok();
    }

    pub fn plugin(&mut self) -> &mut Self {
        self.call_claude(&["plugin", "marketplace", "add", self.catalog.dir.to_str().unwrap()]);
        self.call_claude(&["plugin", "install", "pal@market"]);
        self.record("plugin:pal", "claude", &[], Value::Null)
    }

    pub fn claude_server(&mut self, variable: &str) -> &mut Self {
        let env = json!({ "TOKEN": format!("${{{variable}}}") });
        let config = json!({ "command": "server", "args": ["tickets"], "env": env });
        self.call_claude(&["mcp", "add-json", "tickets", &config.to_string(), "-s", self.scope]);
        let applied = json!({
            "kind": "claude-mcp", "server": "tickets", "config": config, "scope": self.scope,
            "secretRefs": { "TOKEN": variable },
        });
        self.record("mcp:tickets", "claude", &[], applied)
    }

    pub fn opencode_server(&mut self) -> &mut Self {
        let file = self.at(".config/opencode/opencode.json", "opencode.json");
        let env = json!({ "TOKEN": "{env:MY_PAT}" });
        let config =
            json!({ "type": "local", "command": ["server", "tickets"], "environment": env });
        edit(&file, |all| all["mcp"]["tickets"] = config.clone());
        let applied = json!({
            "kind": "opencode-mcp", "server": "tickets", "config": config,
            "secretRefs": { "TOKEN": "MY_PAT" },
        });
        self.record("mcp:tickets", "opencode", &[&file], applied)
    }

    pub fn everything(&mut self) -> &mut Self {
        self.skill().agent().guardrail().context().scripts().plugin();
        self.claude_server("MY_PAT").opencode_server()
    }
}

pub fn edit(file: &Path, change: impl FnOnce(&mut Value)) {
    let mut value = if file.exists() { read_json(file) } else { json!({}) };
    change(&mut value);
    write(file, format!("{value:#}\n"));
}

fn push(list: &mut Value, member: Value) {
    *list = list.as_array().into_iter().flatten().cloned().chain([member]).collect();
}
