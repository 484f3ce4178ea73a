//! Credentials in configs, and references that a client has replaced with their values.

use std::path::PathBuf;

use serde_json::json;

use super::{findings, machine, publish};
use crate::support::sandbox::{Sandbox, files_containing, read, write};

const VALUE: &str = "plain-words-only";

/// A server in Gemini CLI's settings, and their text.
fn installed() -> (Sandbox, PathBuf, String) {
    let (mut sandbox, mut catalog) = machine();
    sandbox.set("MY_PAT", VALUE);
    let config = json!({
        "command": "git", "args": ["--key=${TOKEN}"], "env": { "TOKEN": "${TOKEN}", "X": "${SPARE}" },
    });
    let secrets = json!([{ "ref": "TOKEN", "required": true }, { "ref": "SPARE" }]);
    catalog.server("tickets", config).with(json!({ "targets": ["gemini"], "secrets": secrets }));
    publish(&sandbox, &catalog);
    sandbox.rigger("install tickets --assistant gemini --secret-env TOKEN=MY_PAT --yes").ok();
    let settings = sandbox.home.join(".gemini/settings.json");
    let text = read(&settings);
    (sandbox, settings, text)
}

fn spelt_out(text: &str, value: &str) -> String {
    text.replace("${MY_PAT}", value).replace("${SPARE:-}", "")
}

#[test]
fn a_reference_is_put_back_and_the_value_is_kept_nowhere() {
    let (sandbox, settings, text) = installed();
    write(&settings, spelt_out(&text, VALUE));
    assert_eq!(findings(&sandbox), ["drift fix"]);
    sandbox.rigger("check --diff").exits(3).says("rigger doctor --fix").never_says(VALUE);
    sandbox.rigger("doctor --fix --dry-run --json").exits(3).never_says(VALUE);
    assert_eq!(read(&settings), spelt_out(&text, VALUE));
    sandbox.rigger("doctor --fix --yes").ok().says("[fixed]").never_says(VALUE);
    assert_eq!(read(&settings), text);
    assert_eq!(files_containing(&sandbox.home, VALUE), [] as [PathBuf; 0]);
    sandbox.rigger("check").ok();
}

#[test]
fn overwriting_a_spelt_out_secret_keeps_the_reference_in_the_history() {
    for command in ["install tickets --assistant gemini", "remove tickets"] {
        let (sandbox, settings, text) = installed();
        write(&settings, spelt_out(&text, VALUE));
        sandbox.rigger(&format!("{command} --overwrite --yes --diff")).ok().never_says(VALUE);
        assert_eq!(files_containing(&sandbox.home, VALUE), [] as [PathBuf; 0]);
        sandbox.rigger("undo --yes").ok();
        assert_eq!(read(&settings), spelt_out(&text, "${MY_PAT}"));
    }
}

#[test]
fn a_diff_hides_a_number_under_a_secret_name() {
    let (sandbox, settings, text) = installed();
    write(&settings, text.replace("\"X\":", "\"PIN\": 471147, \"Y\":"));
    sandbox.rigger("check --diff").exits(3).says("\"PIN\": \"***\"").never_says("471147");
}

#[test]
fn the_users_edits_stay_when_a_reference_is_put_back() {
    let (sandbox, settings, text) = installed();
    let edited = text.replace("\"--key", "\"-v\", /* mine */ \"--key");
    write(&settings, spelt_out(&edited, VALUE));
    sandbox.rigger("doctor --fix --yes").says("[fixed]");
    assert_eq!(read(&settings), edited);
}

#[test]
fn a_value_that_no_variable_holds_is_not_discarded_unasked() {
    let (sandbox, settings, text) = installed();
    write(&settings, spelt_out(&text, "the-only-copy"));
    sandbox.rigger("doctor --fix --yes").exits(3).says("[confirm]").never_says("the-only-copy");
    assert_eq!(read(&settings), spelt_out(&text, "the-only-copy"));
}

#[test]
fn every_config_that_import_reads_is_examined_in_every_key() {
    let servers = json!({ "a": {
        "command": "git", "env": { "DB_PASSWORD": "sunshine" }, "more": { "apiKey": "q8Zr2mK9xPw4" },
    } });
    for (file, key) in [
        (".vscode/mcp.json", "servers"),
        (".github/mcp.json", "mcpServers"),
        (".cursor/mcp.json", "mcpServers"),
        (".gemini/settings.json", "mcpServers"),
        (".mcp.json", "mcpServers"),
    ] {
        let sandbox = Sandbox::new();
        write(sandbox.project.join(file), json!({ key: servers }).to_string());
        (sandbox.rigger("doctor").exits(3))
            .says("a.env.DB_PASSWORD: this looks like a literal credential")
            .says("a.more.apiKey: this looks like a literal credential")
            .never_says("sunshine")
            .never_says("q8Zr");
    }
}

#[cfg(unix)]
#[test]
fn a_reference_is_put_back_under_every_name_of_the_file_unless_it_is_read_only() {
    let (sandbox, settings, text) = installed();
    write(&settings, spelt_out(&text, VALUE));
    let dotfile = sandbox.home.join("dotfile.json");
    std::fs::hard_link(&settings, &dotfile).unwrap();
    let writable = settings.metadata().unwrap().permissions();
    let mut read_only = writable.clone();
    read_only.set_readonly(true);
    std::fs::set_permissions(&settings, read_only).unwrap();
    sandbox.rigger("doctor --fix --yes").exits(2).says("settings.json is read-only");
    std::fs::set_permissions(&settings, writable).unwrap();
    sandbox.rigger("doctor --fix --yes").ok();
    assert_eq!(read(&dotfile), text);
    assert_eq!(files_containing(&sandbox.home, VALUE), [] as [PathBuf; 0]);
}

#[test]
fn a_reference_is_put_back_although_the_folder_has_changed_or_gone() {
    for is_gone in [false, true] {
        let (mut sandbox, mut catalog) = machine();
        sandbox.set("TOKEN", VALUE);
        let inputs = json!({ "targets": ["gemini"], "secrets": [{ "ref": "TOKEN" }] });
        let config = |key: &str| json!({ "command": "git", "env": { key: "${TOKEN}" } });
        catalog.server("a", config("OLD")).with(inputs.clone());
        sandbox.rigger(&format!("install {} --assistant gemini --yes", catalog.path())).ok();
        let settings = sandbox.home.join(".gemini/settings.json");
        write(&settings, read(&settings).replace("${TOKEN:-}", VALUE));
        catalog.without("mcp:a").server("a", config("NEW")).with(inputs);
        if is_gone {
            std::fs::remove_dir_all(sandbox.project.join(catalog.path())).unwrap();
        }
        sandbox.rigger("doctor --fix --yes").says("[fixed]").never_says(VALUE);
        assert!(read(&settings).contains(r#""OLD": "${TOKEN}""#));
        // That the secret was optional is known only to the source.
        super::follow_hints(&sandbox);
        assert_eq!(files_containing(&sandbox.home, VALUE), [] as [PathBuf; 0]);
    }
}
