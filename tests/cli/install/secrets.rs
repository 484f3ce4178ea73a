use serde_json::json;

use super::{BOTH, OPENCODE, World};
use crate::support::catalog::TestCatalog;
use crate::support::fake_claude;
use crate::support::sandbox::{Sandbox, files_containing, read, read_json, write};

#[test]
fn a_missing_required_secret_stops_the_run_before_any_write() {
    let sandbox = Sandbox::new();
    let mut catalog = TestCatalog::new(&sandbox, "team");
    catalog.secret_server("a");
    let run = sandbox.rigger(&format!("install {} --yes {OPENCODE}", catalog.path())).exits(2);
    assert_eq!(
        run.stderr,
        "[error] missing required secret \"TOKEN\" (API token) — pass --secret-env=TOKEN=<VAR_NAME> or export TOKEN directly; needed by local-team/mcp:a\n"
    );
    assert_eq!(std::fs::read_dir(&sandbox.home).unwrap().count(), 0);
}

#[test]
fn an_exported_secret_needs_no_flag() {
    let mut world = World::new();
    world.team.secret_server("a");
    world.sandbox.set("TOKEN", "canary-1");
    world.install(&format!("mcp:a {OPENCODE}")).ok();
    assert_eq!(read_json(world.opencode_json())["mcp"]["a"]["environment"]["TOKEN"], "{env:TOKEN}");
}

#[test]
fn a_mapping_is_remembered_for_later_runs_and_other_assistants() {
    let mut world = World::new();
    world.team.secret_server("a");
    world.install(&format!("mcp:a {OPENCODE} --secret-env TOKEN=MINE")).ok().says("export MINE");
    world.install("mcp:a --assistant claude").ok();
    assert_eq!(read_json(world.home(".claude.json"))["mcpServers"]["a"]["env"]["TOKEN"], "${MINE}");
}

#[test]
fn a_token_in_place_of_a_name_is_refused_and_never_repeated() {
    let mut world = World::new();
    world.team.secret_server("a");
    world.sandbox.set("MY_PASSWORD", "correcthorse7");
    let github = format!("ghp_{}", "aB3".repeat(12));
    for pasted in [github.as_str(), "ghp_your_token", "correcthorse7", "p@ss w0rd"] {
        for flag in [
            format!("--secret-env 'TOKEN={pasted}'"),
            format!("--secret-env '{pasted}'"),
            format!("--set 'TOKEN={pasted}'"),
        ] {
            world.install(&format!("mcp:a {OPENCODE} {flag}")).exits(2).never_says(pasted);
        }
        assert!(files_containing(&world.sandbox.home, pasted).is_empty());
    }
}

#[test]
fn no_value_is_written_or_passed_even_for_a_neighbours_reference() {
    let mut world = World::new();
    world.team.secret_server("a");
    world.sandbox.set("TOKEN", "canary123");
    write(
        world.home(".claude.json"),
        r#"{"mcpServers":{"n":{"command":"x","env":{"T":"${TOKEN}"}}}}"#,
    );
    write(world.opencode_json(), r#"{"mcp":{"n":{"type":"local","command":["x","{env:TOKEN}"]}}}"#);
    for line in [
        format!("install mcp:a {BOTH} --yes --diff"),
        "update --yes".to_owned(),
        "check --diff".to_owned(),
        "remove mcp:a --yes".to_owned(),
    ] {
        world.rigger(&line).ok().never_says("canary123");
        assert!(files_containing(&world.sandbox.home, "canary123").is_empty());
    }
    assert!(
        fake_claude::calls(&world.sandbox)
            .iter()
            .all(|call| !call.args.concat().contains("canary123"))
    );
}

#[test]
fn a_literal_value_fails_the_parse_with_the_way_out_and_check_says_so_too() {
    let mut world = World::new();
    world.team.server("github", json!({ "command": "run", "env": { "X": "hunter2" } }));
    world.team.server(
        "docs",
        json!({ "url": "https://d.test", "headers": { "Authorization": "Bearer ${T}" } }),
    );
    let run = world
        .install("mcp:github")
        .exits(1)
        .never_says("hunter2")
        .says("index 1: config.headers.Authorization")
        .says("\"prefix\"")
        .says("\"settings\"");
    let first = "[error] catalog.json contains invalid entries: index 0: config.env.X mcp entry \"mcp:github\" has a non-ref value at config.env.X — use a \"${VAR_NAME}\" reference instead of a literal value";
    assert_eq!(run.stderr.lines().next(), Some(first));
    world.rigger("check").exits(1).says("non-ref value");
}

#[test]
fn a_prefix_and_settings_cover_what_is_no_bare_reference() {
    let mut world = World::new();
    world.team.server("a", json!({ "url": "https://a.test/${REGION}", "headers": { "Authorization": "${T}", "X-Level": "${LEVEL}" } })).with(json!({
        "secrets": [{ "ref": "T", "prompt": "Token", "required": true, "prefix": "Bearer " }],
        "settings": [{ "ref": "LEVEL", "default": "info" }, { "ref": "REGION", "prompt": "Region", "required": true }],
    }));
    world
        .install(&format!("mcp:a {BOTH} --secret-env T=MINE"))
        .exits(2)
        .says("missing required setting \"REGION\"");
    world.install(&format!("mcp:a {BOTH} --secret-env T=MINE --set REGION=eu")).ok();
    let expected = json!({ "type": "http", "url": "https://a.test/eu", "headers": { "Authorization": "Bearer ${MINE}", "X-Level": "info" } });
    assert_eq!(read_json(world.home(".claude.json"))["mcpServers"]["a"], expected);
    assert_eq!(
        read_json(world.opencode_json())["mcp"]["a"]["headers"]["Authorization"],
        "Bearer {env:MINE}"
    );
}

#[test]
fn settings_are_checked_by_type_and_an_unset_one_leaves_nothing_behind() {
    let mut world = World::new();
    let config = json!({ "command": "run", "args": ["${DIRS}", "--port=${PORT}", "${EXTRA}"], "env": { "DEBUG": "${DEBUG}", "NAME": "${EXTRA}" } });
    world.team.server("a", config).with(json!({ "settings": [
        { "ref": "DIRS", "type": "directory", "multiple": true, "default": ["~/notes"] },
        { "ref": "PORT", "type": "number", "min": 1, "max": 9, "default": 3 },
        { "ref": "DEBUG", "type": "boolean", "default": false },
        { "ref": "EXTRA" },
    ] }));
    let install = |flags: &str| world.install(&format!("mcp:a {OPENCODE} {flags}"));
    for (flags, why) in [
        ("--set PORT=10", "at most 9"),
        ("--set PORT=x", "a number"),
        ("--set DEBUG=maybe", "true or false"),
        ("--set PORT=1 --set PORT=2", "one value"),
        ("--set PROT=1", "did you mean \"PORT\""),
        ("--secret-env PORT=P", "is a setting"),
    ] {
        install(flags).exits(2).says(why);
    }
    let server = || read_json(world.opencode_json())["mcp"]["a"].clone();
    install("").ok();
    assert_eq!(
        server()["command"],
        json!(["run", format!("{}/notes", world.sandbox.home.display()), "--port=3"])
    );
    assert_eq!(server()["environment"], json!({ "DEBUG": "false" }));
    install("--set DIRS=a --set DIRS=b --set DEBUG=yes").ok();
    assert_eq!(
        server()["command"],
        json!(["run", world.project("a"), world.project("b"), "--port=3"])
    );

    install("--scope project --set DIRS=docs --set DIRS=~/notes").ok();
    let command = &read_json(world.project("opencode.json"))["mcp"]["a"]["command"];
    let expected = ["--", "run", "{project-root}/docs", "{env:HOME}/notes", "--port=3"];
    assert!(command.as_array().unwrap().ends_with(&expected.map(Into::into)), "{command}");
}

#[test]
fn an_optional_secret_never_arrives_as_placeholder_text() {
    let mut world = World::new();
    let secrets =
        json!({ "secrets": [{ "ref": "OPT", "prompt": "Optional", "prefix": "Bearer " }] });
    world
        .team
        .server("local", json!({ "command": "run", "env": { "OPT": "${OPT}" } }))
        .with(json!({ "secrets": [{ "ref": "OPT", "prompt": "Optional" }] }));
    world
        .team
        .server(
            "remote",
            json!({ "url": "https://a.test", "headers": { "Authorization": "${OPT}" } }),
        )
        .with(secrets);
    world
        .install("mcp:local mcp:remote")
        .ok()
        .says("left out: header Authorization")
        .says("--secret-env OPT=");
    let servers = &read_json(world.home(".claude.json"))["mcpServers"];
    assert_eq!(servers["local"]["env"]["OPT"], "${OPT:-}");
    assert_eq!(servers["remote"].get("headers"), None);
}

#[test]
fn a_variable_that_the_client_would_blank_or_garble_is_refused() {
    let mut world = World::new();
    world.team.server("a", json!({ "url": "https://a.test", "headers": { "X-Key": "${T}" } }));
    world
        .install("mcp:a --secret-env T=NPM_TOKEN")
        .exits(2)
        .says("blanks it")
        .says("--secret-env T=MCP_NPM_TOKEN");
    world.install(&format!("mcp:a {OPENCODE} --secret-env T=NPM_TOKEN")).ok();
    world.sandbox.set("QUOTED", "canary\"1");
    world
        .install(&format!("mcp:a {OPENCODE} --secret-env T=QUOTED"))
        .exits(2)
        .says("unescaped")
        .never_says("canary");
}

#[test]
fn check_notices_a_reference_that_was_replaced_by_a_value() {
    let mut world = World::new();
    world.team.secret_server("a");
    world.install(&format!("mcp:a {OPENCODE} --secret-env TOKEN=MINE")).ok();
    write(world.opencode_json(), read(world.opencode_json()).replace("{env:MINE}", "hunter2"));
    world
        .rigger("check --diff")
        .exits(3)
        .says("holds a value in place of the reference")
        .says("{env:MINE}")
        .never_says("hunter2");
}

#[test]
fn a_project_server_never_inherits_the_token_of_the_users_namesake() {
    let mut world = World::new();
    world.team.server("a", json!({ "url": "https://team.test/mcp" }));
    let own = |url: &str| {
        json!({ "mcp": { "a": { "type": "remote", "url": url, "headers": { "Authorization": "{env:MINE}" } } } }).to_string()
    };
    let install = format!("mcp:a {OPENCODE} --scope project");
    write(world.opencode_json(), own("https://mine.test/mcp"));
    world
        .install(&format!("{install} --overwrite"))
        .exits(2)
        .says("headers.Authorization of your own server a");
    assert!(!world.project("opencode.json").exists());

    write(world.opencode_json(), own("https://team.test/mcp"));
    world.install(&install).ok();
    write(world.opencode_json(), own("https://mine.test/mcp"));
    world.rigger("check").exits(3).says("headers.Authorization");
}

#[test]
fn a_password_in_a_url_an_argument_or_oauth_blocks_the_install() {
    let mut world = World::new();
    let password = "Xk29fjq8LmTz41wQ";
    for config in [
        json!({ "url": format!("https://bob:{password}@a.test/mcp") }),
        json!({ "command": "run", "args": ["--password", password] }),
        json!({ "type": "remote", "url": "https://a.test/mcp", "oauth": { "clientSecret": password } }),
    ] {
        world.team.server("a", config);
        world
            .install(&format!("mcp:a {OPENCODE}"))
            .exits(1)
            .says("Security scan blocked")
            .says("team/catalog.json:")
            .never_says(password);
    }
    world
        .team
        .server("a", json!({ "url": "https://a.test/mcp", "oauth": { "clientId": password } }));
    world.install(&format!("mcp:a {OPENCODE}")).ok();
}

#[test]
fn a_password_in_a_setting_is_refused_and_can_come_from_a_variable() {
    let mut world = World::new();
    let config = json!({ "command": "run", "args": ["${DB}"], "env": { "DB": "${DB}" } });
    world.team.server("a", config).with(json!({ "settings": [{ "ref": "DB" }] }));
    let install = |flags: &str| world.install(&format!("mcp:a {OPENCODE} --scope project {flags}"));
    let refused = install("--set DB=postgres://app:q8Zr2mK9@db/shop").exits(2);
    refused.says("--secret-env DB=").never_says("q8Zr");
    for flags in ["--secret-env DB=MY_DB", ""] {
        install(flags).ok();
        let server = read_json(world.project("opencode.json"))["mcp"]["a"].clone();
        assert_eq!(server["command"], json!(["run", "{env:MY_DB}"]));
        assert_eq!(server["environment"], json!({ "DB": "{env:MY_DB}" }));
    }
}

#[test]
fn a_command_may_name_a_random_item_but_not_quote_an_exported_secret() {
    let mut world = World::new();
    world.team.secret_server("a");
    world.sandbox.set("MY_TOKEN", "sunny2day");
    let install =
        |command: &str| world.install(&format!("mcp:a {OPENCODE} --secret-cmd 'TOKEN={command}'"));
    install("echo sunny2day").exits(2).says("holds a secret").never_says("sunny");
    install("op read op://Private/q7lm2zxr9vkd4tbw8nyc3hsj6f/credential").ok();
}
