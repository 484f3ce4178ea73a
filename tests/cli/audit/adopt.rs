//! `rigger adopt`.

use serde_json::{Value, json};

use crate::support::fake_claude;
use crate::support::sandbox::*;
#[cfg(unix)]
use crate::support::terminal::Terminal;

const KEY: &str = "k3Jx9QmZ7pLw2VbN8rTy";

fn docs(key: &str) -> Value {
    json!({ "command": "docs-mcp", "args": ["--stdio"], "env": { "API_KEY": key, "LEVEL": "info" } })
}

fn with_servers(files: &[(&str, Value)]) -> Sandbox {
    let sandbox = Sandbox::new();
    fake_claude::install(&sandbox);
    for (file, server) in files {
        let servers = json!({ "mcpServers": { "docs": server, "other": { "command": "other" } } });
        write(sandbox.root.join(file), format!("{servers:#}\n"));
    }
    sandbox
}

#[test]
fn a_server_moves_into_the_manifest_and_its_secret_stays_only_in_the_announced_backup() {
    for (file, manifest) in [
        ("my app/.mcp.json", "my app/rigger.toml"),
        ("my home/.claude.json", "my home/.config/agent-rigger/rigger.toml"),
        ("my home/.cursor/mcp.json", "my home/.config/agent-rigger/rigger.toml"),
        ("my app/.gemini/settings.json", "my app/rigger.toml"),
    ] {
        let mut sandbox = with_servers(&[(file, docs(KEY))]);
        sandbox.set("API_KEY", KEY);
        let holders = |sandbox: &Sandbox| {
            [&sandbox.home, &sandbox.project].map(|it| files_containing(it, KEY)).concat()
        };
        sandbox.rigger("adopt docs --dry-run --diff --json").ok().never_says(KEY);
        sandbox.rigger("adopt docs --yes --diff").ok().never_says(KEY).says("clean --backups");
        assert!(read(sandbox.root.join(manifest)).contains("API_KEY = \"${API_KEY}\""));
        assert!(holders(&sandbox).iter().all(|it| it.to_str().unwrap().contains("history")));
        sandbox.rigger("ls --all").ok().says("1 managed, 1 unmanaged");
        sandbox.rigger("check").ok();
        sandbox.rigger("adopt docs --yes").exits(2).says("rigger installed it");
        sandbox.rigger("undo --yes --diff").ok().never_says(KEY);
        assert_eq!(
            read_json(sandbox.root.join(file))["mcpServers"]["docs"]["env"],
            docs(KEY)["env"]
        );
        sandbox.rigger("adopt docs --yes").ok();
        sandbox.rigger("clean --backups --yes").ok();
        assert_eq!(holders(&sandbox), [""; 0].map(std::path::PathBuf::from), "{file}");
    }
}

#[cfg(unix)]
#[test]
fn the_only_copy_of_a_secret_is_not_taken_unasked() {
    let mut sandbox = with_servers(&[("my app/.mcp.json", docs(KEY))]);
    let before = snapshot(&sandbox.project);
    sandbox
        .rigger("adopt docs --yes")
        .exits(2)
        .says("only copy")
        .says("env.API_KEY")
        .never_says(KEY);
    sandbox.set("API_KEY", "another value");
    sandbox.rigger("adopt docs --yes").exits(2).says("API_KEY does not hold");
    Terminal::start(&sandbox, "adopt docs").answers("Go on?", "n\r").end().never_says(KEY);
    assert_eq!(snapshot(&sandbox.project), before);
    sandbox.rigger("adopt docs --yes --overwrite").ok().says("[backup]").never_says(KEY);
    sandbox.rigger("undo --yes").ok();
    sandbox.set("MY_KEY", KEY);
    sandbox.rigger("adopt docs --yes --secret-env API_KEY=MY_KEY").ok();
    assert!(read(sandbox.project.join(".mcp.json")).contains("${MY_KEY}"));
}

#[test]
fn the_hint_names_the_secret_that_has_no_other_copy() {
    let secrets = [("API_KEY", KEY), ("ACCESS_TOKEN", "p8Wd3HsK6vYc1ZnQ4xFb")];
    let server = json!({ "command": "docs-mcp", "env": Value::from_iter(secrets) });
    for ((exported, value), unsaved) in secrets.into_iter().zip(["ACCESS_TOKEN", "API_KEY"]) {
        let mut sandbox = with_servers(&[("my app/.mcp.json", server.clone())]);
        sandbox.set(exported, value);
        sandbox.rigger("adopt docs --yes").exits(2).says(&format!("--secret-cmd {unsaved}="));
    }
}

#[test]
fn a_server_without_a_secret_is_riggers_to_remove_afterwards() {
    let server = json!({ "type": "http", "url": "https://example.com/mcp" });
    let sandbox = with_servers(&[("my app/.mcp.json", server)]);
    sandbox.rigger("adopt docs --yes").ok().never_says("secret");
    sandbox.rigger("remove docs --yes").ok();
    assert_eq!(
        read_json(sandbox.project.join(".mcp.json"))["mcpServers"],
        json!({ "other": { "command": "other" } })
    );
}

#[test]
fn equal_copies_become_one_entry_and_others_need_a_choice() {
    let files = ["my home/.cursor/mcp.json", "my home/.gemini/settings.json"];
    let mut sandbox = with_servers(&files.map(|file| (file, docs(KEY))));
    sandbox.set("API_KEY", KEY);
    sandbox.rigger("adopt docs --yes").ok();
    sandbox.rigger("ls --all").ok().says("2 managed, 2 unmanaged");

    let mut sandbox =
        with_servers(&[(files[0], docs(KEY)), (files[1], docs("a0Second9Key7Value"))]);
    sandbox.set("API_KEY", KEY);
    sandbox.rigger("adopt docs --yes").exits(2).says("differ").says("--assistant");
    sandbox.rigger("adopt docs --yes --assistant cursor").ok();
    assert!(read(sandbox.root.join(files[1])).contains("a0Second9Key7Value"));

    let sandbox = with_servers(&[(files[0], docs("${A}")), ("my app/.mcp.json", docs("${A}"))]);
    sandbox.rigger("adopt docs --yes").exits(2).says("several scopes");
    sandbox.rigger("adopt doc --yes").exits(2).says("did you mean docs?");
    sandbox.rigger("adopt docs --yes --scope project").ok();
}

#[test]
fn a_value_that_opencode_reads_from_a_file_is_not_made_text() {
    let sandbox = Sandbox::new();
    let server =
        json!({ "type": "local", "command": ["docs"], "environment": { "A": "{file:~/a}" } });
    write(sandbox.project.join("opencode.json"), json!({ "mcp": { "docs": server } }).to_string());
    let before = snapshot(&sandbox.project);
    sandbox.rigger("adopt docs -a opencode --yes").exits(2).complains("--secret-cmd NAME='cat");
    assert_eq!(snapshot(&sandbox.project), before);
}
