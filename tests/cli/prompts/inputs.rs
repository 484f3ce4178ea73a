//! Secrets and settings.

use super::*;
use crate::support::sandbox::{files_containing, write};

const VARIABLE: &str = "Variable that holds it";

fn installing(sandbox: &Sandbox, ids: &str) -> Terminal {
    Terminal::start(sandbox, &format!("install {ids} --assistant opencode"))
}

fn bindings(sandbox: &Sandbox, id: &str) -> Value {
    sandbox.rigger(&format!("info {id} --json")).ok().json()["installed"][0]["bindings"].clone()
}

/// A server whose arguments are these settings.
fn with_settings(settings: Value) -> Sandbox {
    let (sandbox, mut catalog) = team();
    let reference = |setting: &Value| format!("${{{}}}", setting["ref"].as_str().unwrap());
    let args: Vec<_> = settings.as_array().unwrap().iter().map(reference).collect();
    catalog
        .server("api", json!({ "command": "sh", "args": args }))
        .with(json!({ "settings": settings }));
    sandbox
}

#[test]
fn a_secret_is_explained_and_defaults_to_its_own_name() {
    let (sandbox, mut catalog) = team();
    let secret = json!({ "ref": "TOKEN", "prompt": "API \u{1b}[2Jtoken", "required": true, "help": "See the wiki", "example": "abc" });
    catalog.secret_server("api").with(json!({ "secrets": [secret] }));
    let terminal = installing(&sandbox, "api").sees(r"API \u{1b}[2Jtoken").sees("See the wiki");
    let terminal = terminal.sees("Example: abc").sees("[TOKEN]").answers("is not set", "-\r");
    let run = terminal.answers("is required", ENTER).answers("Apply this", YES).end();
    run.ok().never_says("\x1b[2J");
    assert_eq!(bindings(&sandbox, "api"), json!({ "TOKEN": { "variable": "TOKEN" } }));
}

#[test]
fn a_set_variable_is_completed_and_offered_for_the_next_secret_of_that_name() {
    let (mut sandbox, mut catalog) = team();
    sandbox.set("my_pat", "value");
    catalog.secret_server("one").secret_server("two");
    let terminal =
        installing(&sandbox, "one two").answers(VARIABLE, "my\t").answers("is set", ENTER);
    let terminal = terminal.sees("same answer as for team/mcp:one").answers("[my_pat]", ENTER);
    terminal.answers("Apply this", YES).end().ok();
    assert_eq!(bindings(&sandbox, "two"), json!({ "TOKEN": { "variable": "my_pat" } }));
}

#[test]
fn a_secret_can_come_from_a_command_or_be_left_out() {
    let (sandbox, mut catalog) = team();
    catalog
        .secret_server("one")
        .secret_server("two")
        .with(json!({ "secrets": [{ "ref": "TOKEN" }] }));
    let terminal = installing(&sandbox, "one two").answers(VARIABLE, "!cat ~/token\r");
    terminal.answers("leaves it out", "-\r").answers("Apply this", YES).end().ok();
    assert_eq!(bindings(&sandbox, "one"), json!({ "TOKEN": { "command": "cat ~/token" } }));
    assert_eq!(bindings(&sandbox, "two"), json!({}));
}

#[test]
fn a_token_that_is_pasted_or_typed_is_in_no_output_and_no_file() {
    let (sandbox, mut catalog) = team();
    catalog.secret_server("api");
    let body = "q7R2m9X4k1Z8".repeat(3);
    let mut terminal = installing(&sandbox, "api").sees(VARIABLE).drawn();
    for prefix in ["ghp_", "", "!ghp_", "!echo ghp_"] {
        terminal = terminal.types(&format!("{prefix}{body}\r")).sees("[error]").drawn();
        for key in prefix.chars().chain(body.chars()) {
            terminal = terminal.types(&key.to_string()).drawn();
        }
        terminal = terminal.types(ENTER).sees("[error]").drawn();
    }
    // Neither a short password nor the later lines of a paste get through.
    let terminal = terminal.types("q7R2m9\rLATER_LINE\r").answers("[error]", "MY_PAT\r");
    let run = terminal.answers("Apply this", YES).end().ok();
    run.never_says("q7").never_says("k1Z8").never_says("LATER_LINE");
    assert!(files_containing(&sandbox.root, "q7R2").is_empty());
    assert_eq!(bindings(&sandbox, "api"), json!({ "TOKEN": { "variable": "MY_PAT" } }));
}

#[test]
fn a_number_is_asked_until_it_is_in_range() {
    let sandbox = with_settings(
        json!([{ "ref": "PORT", "type": "number", "min": 1, "max": 9, "required": true }]),
    );
    let terminal = installing(&sandbox, "api").answers("a number from 1 to 9", ENTER);
    let terminal = terminal.answers("is required", "x\r").answers("must be a number", "10\r");
    terminal.answers("at most 9", "7\r").answers("Apply this", YES).end().ok();
    assert_eq!(bindings(&sandbox, "api"), json!({ "PORT": { "values": ["7"] } }));
}

#[test]
fn the_enter_after_a_y_does_not_answer_the_next_question() {
    let sandbox = with_settings(json!([
        { "ref": "FAST", "type": "boolean", "default": false },
        { "ref": "NAME", "default": "usual" },
        { "ref": "LOUD", "type": "boolean", "default": true },
    ]));
    let terminal = installing(&sandbox, "api").answers("[y/N]", YES).answers("[usual]", "mine\r");
    terminal
        .answers("[Y/n]", ENTER)
        .answers("Apply this", YES)
        .end()
        .ok()
        .says("sh true mine true");
}

#[test]
fn a_token_is_refused_as_a_setting() {
    let sandbox = with_settings(json!([{ "ref": "NAME" }]));
    let token = format!("ghp_{}\r", "q7R2m9X4k1Z8".repeat(3));
    let terminal = installing(&sandbox, "api").answers("setting NAME", &token);
    terminal.answers("like a credential", CTRL_C).end().exits(130).never_says("q7");
}

#[test]
fn several_paths_are_completed_with_tab() {
    let sandbox = with_settings(json!([{ "ref": "ROOTS", "type": "directory", "multiple": true }]));
    for file in ["data/a", "docs/inner/a", "dot.txt"] {
        write(sandbox.project.join(file), "");
    }
    let terminal = installing(&sandbox, "api").answers("Tab completes", "d\t");
    let terminal = terminal.answers("data/  docs/", "o\t\t\r").answers("[no more]", "da\t\r\r");
    terminal.answers("Apply this", YES).end().ok();
    let roots = ["docs/inner", "data"].map(|folder| sandbox.project.join(folder));
    assert_eq!(bindings(&sandbox, "api"), json!({ "ROOTS": { "values": roots } }));
}

#[test]
fn a_choice_is_picked_from_a_list_that_starts_at_the_default() {
    let sandbox = Sandbox::new();
    let option = json!({ "type": "string", "title": "Region", "description": "Where", "options": ["eu", "us", "asia"], "default": "us" });
    let server = json!({ "command": "sh", "args": ["${user_config.region}"] });
    let plugin = json!({ "name": "geo", "userConfig": { "region": option }, "mcpServers": { "geo": server } });
    write(sandbox.project.join("geo/.claude-plugin/plugin.json"), plugin.to_string());
    let terminal = installing(&sandbox, "./geo").sees("> us").types(&format!("{DOWN}\r"));
    terminal.answers("Apply this", YES).end().ok().says("sh asia");
}
