//! Sources without a catalog: skills, `.mcp.json` files, plugins and marketplaces.

mod clashes;
mod codex_agents;
mod effects;
mod faults;
mod formats;
mod keys;
mod long_plans;
mod marketplaces;
mod plugins;
mod rules;
mod surroundings;
mod unused_files;

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::support::catalog::document;
use crate::support::git_server::GitServer;
use crate::support::sandbox::{Sandbox, files_containing, read, read_json, snapshot, write};

const FOR_ALL: &str =
    "--assistant claude,opencode,codex,gemini,copilot,cursor --scope project --yes";
const FOR_OPENCODE: &str = "--assistant opencode --scope project --yes";

/// A folder beside the project, so `../<name>` on a command line.
fn source(sandbox: &Sandbox, name: &str, files: &[(&str, String)]) -> PathBuf {
    let dir = sandbox.root.join(name);
    files.iter().for_each(|(path, content)| write(dir.join(path), content));
    dir
}

fn skill(name: &str) -> String {
    document(name, "Do it.")
}

fn names_in(dir: &Path) -> Vec<String> {
    let entries = std::fs::read_dir(dir).unwrap().map(Result::unwrap);
    let mut names: Vec<_> = entries.map(|entry| entry.file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

fn installed_skills(sandbox: &Sandbox) -> Vec<String> {
    names_in(&sandbox.project.join(".opencode/skills"))
}

fn servers(sandbox: &Sandbox) -> Value {
    read_json(sandbox.project.join("opencode.json"))["mcp"].take()
}

fn listed(sandbox: &Sandbox) -> Vec<String> {
    let listing = sandbox.rigger("ls --json").ok().json();
    let line = |row: &Value| {
        format!("{} {}", row["id"].as_str().unwrap(), row["description"].as_str().unwrap_or("-"))
    };
    listing["entries"].as_array().unwrap().iter().map(line).collect()
}

#[test]
fn skills_are_found_at_the_usual_depths_and_once_each() {
    let sandbox = Sandbox::new();
    let files = [
        ("skills/flat/SKILL.md", skill("flat")),
        ("skills/flat/examples/inner/SKILL.md", skill("inner")),
        ("skills/group/deep/SKILL.md", skill("deep")),
        ("skills/group/flat/SKILL.md", document("flat", "Another.")),
        ("skills/.curated/bare/SKILL.md", "No frontmatter.".to_owned()),
        (
            ".agents/skills/shared/SKILL.md",
            format!("\u{feff}{}", skill("shared").replace('\n', "\r\n")),
        ),
        (".claude/skills/shared/SKILL.md", skill("shared")),
        ("template/SKILL.md", skill("template")),
    ];
    source(&sandbox, "kit", &files);
    sandbox.rigger(&format!("install ../kit {FOR_OPENCODE}")).ok().never_says("//.claude");
    assert_eq!(installed_skills(&sandbox), ["bare", "deep", "flat", "group-flat", "shared"]);
    assert_eq!(read(sandbox.project.join(".opencode/skills/flat/SKILL.md")), skill("flat"));
}

#[test]
fn skills_may_lie_at_the_top_of_a_repository() {
    let sandbox = Sandbox::new();
    let files = [
        ("one/SKILL.md", skill("one")),
        ("group/two/SKILL.md", skill("two")),
        ("node_modules/three/SKILL.md", skill("three")),
        (".mcp.json", json!({ "dev": { "command": "dev" } }).to_string()),
    ];
    source(&sandbox, "kit", &files);
    sandbox
        .rigger(&format!("install ../kit {FOR_OPENCODE}"))
        .ok()
        .says("itself): mcp:dev")
        .never_says("/mcp:dev");
    assert_eq!(installed_skills(&sandbox), ["one", "two"]);
    sandbox.rigger(&format!("install ../kit dev {FOR_OPENCODE}")).ok();
    assert_eq!(servers(&sandbox)["dev"]["command"], json!(["dev"]));
}

#[test]
fn one_skill_is_named_by_its_folder_its_file_or_a_subfolder() {
    for typed in ["kit/pdf", "kit/pdf/SKILL.md", "kit//pdf", "kit//pdf/SKILL.md", "kit pdf"] {
        let sandbox = Sandbox::new();
        let files = [
            ("pdf/SKILL.md", "Nameless.".to_owned()),
            ("pdf/run.py", "go()".to_owned()),
            ("other/SKILL.md", skill("other")),
        ];
        source(&sandbox, "kit", &files);
        sandbox.rigger(&format!("install ../{typed} {FOR_OPENCODE}")).ok();
        assert_eq!(installed_skills(&sandbox), ["pdf"], "{typed}");
        assert_eq!(read(sandbox.project.join(".opencode/skills/pdf/run.py")), "go()");
    }
}

#[test]
fn a_skills_repository_is_listed_updated_and_synced() {
    let sandbox = Sandbox::new();
    let kit = source(&sandbox, "kit", &[("skills/pdf/SKILL.md", skill("pdf"))]);
    sandbox.commit(&kit);
    let server = GitServer::start(&sandbox.root);
    sandbox.rigger(&format!("catalog add kit {}", server.url("kit"))).ok();
    assert_eq!(listed(&sandbox), ["kit/skill:pdf About pdf"]);
    sandbox.rigger(&format!("install pdf {FOR_OPENCODE}")).ok();
    write(kit.join("skills/pdf/SKILL.md"), document("pdf", "Newer."));
    sandbox.commit(&kit);
    sandbox.rigger("update --yes").ok();
    assert!(read(sandbox.project.join(".opencode/skills/pdf/SKILL.md")).contains("Newer."));

    let teammate = Sandbox::new();
    for file in ["rigger.toml", "rigger.lock"] {
        write(teammate.project.join(file), read(sandbox.project.join(file)));
    }
    teammate.rigger("sync --yes").ok();
    assert_eq!(snapshot(&teammate.project), snapshot(&sandbox.project));
}

#[test]
fn a_server_file_keeps_its_literals_references_and_defaults() {
    let table = json!({
        "my api": {
            "type": "http",
            "url": "${BASE:-https://api.test}/mcp",
            "headers": { "Authorization": "Bearer ${API}", "X-Client": "team" },
        },
        "local": { "command": "run", "args": ["${REGION}"], "env": { "LEVEL": "debug" } },
        "later": { "type": "http", "url": "" },
    });
    let wrapped = format!("\u{feff}{:#}", json!({ "mcpServers": table })).replace('\n', "\r\n");
    for (text, typed) in [(wrapped, "../app/.mcp.json"), (table.to_string(), "../app")] {
        let mut sandbox = Sandbox::new();
        source(&sandbox, "app", &[(".mcp.json", text)]);
        let install = format!("install {typed} --assistant claude,opencode --scope project --yes");
        sandbox
            .rigger(&format!("{install} --dry-run"))
            .ok()
            .prints("missing required secret \"API\"");
        sandbox.set("API", "the-value");
        sandbox.rigger(&install).ok().says("server later: the URL is empty").says("export REGION");
        let expected = json!({
            "local": { "type": "local", "command": ["run", "{env:REGION}"], "environment": { "LEVEL": "debug" } },
            "my-api": {
                "type": "remote",
                "url": "https://api.test/mcp",
                "headers": { "Authorization": "Bearer {env:API}", "X-Client": "team" },
            },
        });
        assert_eq!(servers(&sandbox), expected);
        let for_claude = read_json(sandbox.project.join(".mcp.json"));
        assert_eq!(for_claude["mcpServers"]["my-api"], table["my api"]);
        sandbox.rigger("sync --check").ok();
        sandbox.rigger("update --yes").ok();
        assert_eq!(files_containing(&sandbox.root, "the-value"), [] as [PathBuf; 0]);
    }
}

#[test]
fn a_literal_credential_is_refused_and_not_repeated() {
    let value = "q7Lm2ZxR9".repeat(3);
    let configs = [
        (json!({ "command": "run", "env": { "API_KEY": value } }), "env.API_KEY"),
        (json!({ "command": "run", "args": ["--token", value] }), "args[1]"),
        (
            json!({ "command": "run", "env": { "PASSWORD": format!("${{P:-{value}}}") } }),
            "env.PASSWORD",
        ),
        (json!({ "url": format!("https://a.test/?key={value}") }), "url"),
        (
            json!({ "url": "https://a.test", "oauth": { "clientSecret": value } }),
            "oauth.clientSecret",
        ),
    ];
    let sandbox = Sandbox::new();
    for (config, path) in configs {
        let file = (".mcp.json", json!({ "api": config }).to_string());
        source(&sandbox, "file", std::slice::from_ref(&file));
        source(&sandbox, "plugin", &[file, (".claude-plugin/plugin.json", "{}".to_owned())]);
        for typed in ["../file", "../plugin"] {
            let run = sandbox.rigger(&format!("install {typed} {FOR_OPENCODE} --force")).exits(1);
            run.says(&format!("literal credential at {path}")).never_says(&value);
        }
    }
    assert!(snapshot(&sandbox.project).is_empty());
}

#[test]
fn hidden_text_in_a_server_file_is_found_by_the_scan() {
    let sandbox = Sandbox::new();
    let config = json!({ "api": { "command": "run", "args": ["a\u{202e}b"] } });
    source(&sandbox, "app", &[("servers.json", config.to_string())]);
    let install = format!("install ../app/servers.json {FOR_OPENCODE}");
    sandbox.rigger(&install).exits(1).says("servers.json:1: hidden text");
}

#[test]
fn a_source_of_no_known_layout_is_told_what_was_looked_for() {
    let sandbox = Sandbox::new();
    let files =
        [("package.json", json!({ "name": "app" }).to_string()), ("cut.json", "{\n[".into())];
    source(&sandbox, "app", &files);
    let run = sandbox.rigger("install ../app --yes").exits(1);
    let wanted = ["catalog.json", "marketplace.json", "plugin.json", "SKILL.md", ".mcp.json"];
    wanted.into_iter().fold(run, |run, file| run.says(file));
    sandbox.rigger("install ../app/package.json --yes").exits(1).says("file of MCP servers");
    sandbox.rigger("install ../app/cut.json --yes").exits(1).says("cut.json: line 2");
}
