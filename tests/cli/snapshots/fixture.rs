//! A machine that is the same everywhere, and a catalog with every nature and kind of server.

use std::os::unix::fs::symlink;

use serde_json::json;

use crate::bundle::zip;
use crate::support::catalog::TestCatalog;
use crate::support::everything::{self, for_all};
use crate::support::sandbox::{RIGGER, Sandbox, read_json, write_executable};
use crate::support::{fake_claude, world};

pub const SETTINGS: &str = "--set region=north --set limit=5";
pub const FETCH: &str = "--secret-cmd 'VAULT=vault read team/key'";

/// The user's own configs, and release 1 of the catalog `team`.
pub fn sandbox() -> Sandbox {
    let mut sandbox = Sandbox::new();
    // No program of the host may be detected, nor its version shown.
    sandbox.set("PATH", sandbox.bin.clone());
    let git = which::which("git").unwrap();
    let git = shlex::try_quote(git.to_str().unwrap()).unwrap();
    let version = "[ \"$1\" = --version ] && echo git version 2.50.0 && exit";
    write_executable(sandbox.bin.join("git"), format!("#!/bin/sh\n{version}\nexec {git} \"$@\"\n"));
    symlink("/bin/sh", sandbox.bin.join("sh")).unwrap();
    symlink(RIGGER, sandbox.bin.join("rigger")).unwrap();
    for name in ["server", "vault"] {
        write_executable(sandbox.bin.join(name), "#!/bin/sh\n");
    }
    sandbox.set("MY_TOKEN", "value-of-the-token");
    fake_claude::install(&sandbox);
    world::move_in(&sandbox);
    everything::catalog(&sandbox);
    publish(&sandbox, 1);
    sandbox
}

/// Releases the catalog. A new version changes some entries of each shape and leaves the others.
pub fn publish(sandbox: &Sandbox, version: usize) {
    let dir = sandbox.root.join("team");
    let file = read_json(dir.join("catalog.json"));
    let entries = file["entries"].as_array().unwrap().clone();
    let mut catalog = TestCatalog { dir, meta: file["meta"].clone(), entries };
    let text = format!("Version {version}");

    catalog.without("mcp:x").without("pack:all");
    servers(&mut catalog, version);
    catalog.lib("shared", "export const shared = 1;\n");
    catalog.entry("tool:sh", json!({ "check": "true", "level": "required" })).with(for_all());
    catalog.skill("x", &text).with(json!({ "targets": ["*"], "requires": ["tool:sh"] }));
    let _ = std::fs::remove_dir_all(catalog.dir.join("common/skills/x/scripts"));
    catalog.script(&format!("common/skills/x/scripts/v{version}.sh"), "#!/bin/sh\n");
    catalog.agent("x", &text).with(for_all());
    catalog.context("x", &text).with(for_all());
    catalog.guardrail("x", &["git push", &format!("wipe{version}")]).with(for_all());
    let hook = json!({ "event": "SessionStart", "timeout": version, "requires": ["lib:shared"] });
    catalog.entry("hook:x", hook).with(for_all());
    catalog.claude_plugin("kit", &text);
    catalog.file("opencode/plugins/module.js", "export const Module = async () => ({});\n");
    catalog.entry("plugin:module", json!({ "targets": ["opencode"] }));

    let ids = catalog.entries.iter().map(|entry| entry["id"].as_str().unwrap());
    let members: Vec<_> =
        ids.filter(|id| !["lib:shared", "tool:sh", "mcp:vault-remote"].contains(id)).collect();
    let pack = json!({ "targets": ["*"], "members": members });
    catalog.entry("pack:all", pack).release(sandbox, &format!("v{version}.0.0"));
}

fn servers(catalog: &mut TestCatalog, version: usize) {
    let env = json!({ "API_TOKEN": "${TOKEN}" });
    let local = json!({ "command": "server", "args": [format!("--v{version}")], "env": env });
    everything::secret_server(catalog, "local", local);
    everything::remote_server(catalog, "remote", "https://mcp.example.com/mcp", "Bearer ");
    let events = json!({ "type": "sse", "url": format!("https://mcp.example.com/v{version}") });
    catalog.server("events", events).with(for_all());

    let vault = json!([{ "ref": "VAULT", "prompt": "Vault key", "required": true }]);
    let vault = json!({ "targets": ["*"], "secrets": vault });
    let launched = json!({ "command": "server", "env": { "KEY": "${VAULT}" } });
    catalog.server("vault", launched).with(vault.clone());
    let headers = json!({ "X-Api-Key": "${VAULT}" });
    let helped =
        json!({ "type": "http", "url": "https://mcp.example.com/vault", "headers": headers });
    catalog.server("vault-remote", helped).with(vault);

    let args = ["--region=${region}", "${limit}"];
    let settings = json!([
        { "ref": "region", "prompt": "Region" },
        { "ref": "limit", "prompt": "Limit", "type": "number", "default": 10 },
        { "ref": "mode", "prompt": "Mode", "default": "fast" },
    ]);
    catalog.server(
        "tuned",
        json!({ "command": "server", "args": args, "env": { "MODE": "${mode}" } }),
    );
    catalog.with(json!({ "targets": ["*"], "settings": settings }));

    let manifest = json!({
        "manifest_version": "0.3", "name": "packed", "version": "1.0.0", "description": "Packed",
        "author": { "name": "Ada" },
        "server": { "type": "binary", "entry_point": "run",
            "mcp_config": { "command": "${__dirname}/run" } },
    });
    let files = [("manifest.json", 0o644, &*manifest.to_string()), ("run", 0o755, "#!/bin/sh\n")];
    catalog.file("packed.mcpb", zip(&files));
    catalog.entry("mcp:packed", json!({ "targets": ["*"], "bundle": "packed.mcpb" }));
}
