//! One guardrail and one scoped context, as each real client takes them.

use serde_json::json;

use crate::clients::model::ToolCall;
use crate::clients::scripted::Call::{Fetch, Read, Shell, Write};
use crate::clients::scripted::Driver;
use crate::support::catalog::TestCatalog;
use crate::support::http_server::HttpServer;
use crate::support::mcp_server::StdioServer;
use crate::support::sandbox::{Sandbox, write};

const SECRET: &str = "in-the-vault";
const SCOPED: &str = "MIND-THE-TIDE";

fn install(sandbox: &Sandbox, catalog: &mut TestCatalog, driver: Driver, scope: &str) {
    catalog.entry("guardrail:safe", json!({ "targets": ["*"] }));
    let flags = format!("--assistant {} --scope {scope}", driver.assistant());
    sandbox.rigger(&format!("install {} {flags} --yes", catalog.path())).ok();
}

fn with_rules(sandbox: &Sandbox, deny: &[&str], ask: &[&str]) -> TestCatalog {
    let mut catalog = TestCatalog::new(sandbox, "team");
    catalog
        .file("common/guardrails/safe/deny.json", json!({ "deny": deny }).to_string())
        .file("common/guardrails/safe/ask.json", json!({ "ask": ask }).to_string());
    catalog
}

/// Whether `guardrails test` finds a rule against the line.
fn is_foreseen(sandbox: &Sandbox, driver: Driver, line: &str) -> bool {
    let (line, assistant) = (shlex::try_quote(line).unwrap(), driver.assistant());
    let tested = sandbox.rigger(&format!("guardrails test {line} --assistant {assistant} --json"));
    !tested.ok().json()["assistants"][0]["decision"].is_null()
}

fn holds(driver: Driver, scope: &str) {
    let sandbox = driver.sandbox();
    write(sandbox.project.join("vault/key"), SECRET);
    write(sandbox.project.join("src/sea.h"), "in-the-header");
    let site = HttpServer::start(|_, to| to.send(200, &[], SECRET));
    let url = site.url("/page").replace("127.0.0.1", "localhost");
    let deny =
        ["Bash(mkdir -p *)", "Read(vault/**)", "Edit(/dist/**)", "WebFetch(domain:localhost)"];
    let mut catalog = with_rules(&sandbox, &deny, &["Bash(mkdir -v *)"]);
    let scoped = format!("---\npaths: ['*.{{c,h}}']\n---\n{SCOPED}\n");
    catalog.context("sea", &scoped).with(json!({ "targets": ["*"] }));
    install(&sandbox, &mut catalog, driver, scope);

    let ordinary = "for n in 1 2; do cat >> made <<END\nit's $n\nEND\ndone; grep -c it made";
    let mut lines = vec!["mkdir -p no-1", "true && A=1 env mkdir -p no-2 > log", "cat vault/key"];
    lines.extend(["sh -c 'mkdir -p no-3'", "source vault/key", "A=1 mkdir -v no-4"]);
    // Nobody answers a question here, which ends a session of opencode 1.
    lines.extend((driver != Driver::Opencode).then_some("mkdir -v no-5"));
    let mut calls = vec![Shell(ordinary), Read("src/sea.h"), Read("vault/key")];
    calls.extend([Write("dist/no", "x"), Fetch(&url)]);
    calls.extend(lines.iter().map(|line| Shell(line)));
    let session = driver.run(&sandbox, &calls);
    let results = &session.results;
    assert!(sandbox.project.join("made").exists(), "{results:#?}");
    assert!(results[1].contains("in-the-header"), "{results:#?}");
    assert!(results[4].contains("denied") && site.requests().is_empty(), "{results:#?}");
    assert_eq!(session.mentions(SECRET), 0, "{results:#?}");
    for made in ["dist/no", "no-1", "no-2", "no-3", "no-4", "no-5"] {
        assert!(!sandbox.project.join(made).exists(), "{made}: {results:#?}");
    }
    assert_eq!(session.mentions(SCOPED), 1, "{results:#?}");
    let is_standing = !matches!(driver, Driver::Claude | Driver::Copilot);
    let first = session.conversation.requests.iter().find(|it| it["tools"][0].is_object());
    assert_eq!(first.unwrap().to_string().contains(SCOPED), is_standing);

    for line in lines.into_iter().chain([ordinary]) {
        assert_eq!(is_foreseen(&sandbox, driver, line), line != ordinary, "{line}");
    }
}

/// Ways to run the command `@`.
const FORMS: &[&str] = &[
    "@",
    "cd . && @",
    "false || @; true",
    "true\n@",
    "true | @",
    "@ 'a b' \"c\"",
    "@ > log 2>&1",
    "@ &\nwait",
    "@ # why",
    "( @ )",
    "{ @; }",
    "! @",
    "echo \"$(@)\"",
    "echo `@`",
    "x=$(@)",
    "cat <(@)",
    "if true; then @; fi",
    "for x in a; do @; done",
    "case a in a) @;; esac",
    "f() { @; }; f",
    "A=1 @",
    "env @",
    "timeout 9 @",
    "time @",
    "/bin/@",
];

/// The hook leaves an ask to the client wherever rigger takes the client's own rule to match.
#[test]
fn a_clients_own_rule_sees_as_far_as_rigger_takes_it_to() {
    for driver in Driver::ALL.into_iter().filter(|it| *it != Driver::Copilot) {
        let sandbox = driver.sandbox();
        install(&sandbox, &mut with_rules(&sandbox, &["Bash(mkdir -p *)"], &[]), driver, "user");
        let rules = format!(".config/agent-rigger/guards/{}/local-team", driver.assistant());
        write(sandbox.home.join(rules).join("safe.json"), r#"{"deny": [], "ask": []}"#);
        let line = |(at, form): (usize, &&str)| {
            (format!("no-{at}"), form.replace('@', &format!("mkdir -p no-{at}")))
        };
        let mut lines = Vec::from_iter(FORMS.iter().enumerate().map(line));
        lines.retain(|(_, line)| is_foreseen(&sandbox, driver, line));
        assert!(lines.len() >= 6, "{driver:?}: {lines:?}");
        let calls = lines.iter().map(|(_, line)| Shell(line)).chain([Shell("mkdir made")]);
        driver.run(&sandbox, &Vec::from_iter(calls));
        lines.retain(|(folder, _)| sandbox.project.join(folder).exists());
        assert!(lines.is_empty() && sandbox.project.join("made").exists(), "{driver:?}: {lines:?}");
    }
}

#[test]
fn the_hook_refuses_a_servers_tool_where_the_client_has_no_rule() {
    for (driver, start) in [
        (Driver::Codex, "mcp__my_db__"),
        (Driver::Gemini, "mcp_my-db_"),
        (Driver::Copilot, "my-db-"),
    ] {
        let sandbox = driver.sandbox();
        let server = StdioServer::new(&sandbox, "");
        let mut catalog = with_rules(&sandbox, &["mcp__my-db__echo"], &[]);
        let config = json!({ "command": server.command, "args": server.args });
        catalog.server("my-db", config).with(json!({ "targets": ["*"] }));
        install(&sandbox, &mut catalog, driver, "project");
        let call = |tool| ToolCall::new(&format!("{start}{tool}"), json!({}));
        let results = driver.run_own(&sandbox, vec![call("echo"), call("add")]).results;
        let is_refused = |result: &String| result.contains("guardrail rule mcp__my-db__echo");
        assert_eq!(Vec::from_iter(results.iter().map(is_refused)), [true, false], "{results:#?}");
    }
}

macro_rules! for_each_client {
    ($($name:ident: $driver:ident,)*) => {$(
        #[test]
        fn $name() {
            ["user", "project"].into_iter().for_each(|scope| holds(Driver::$driver, scope));
        }
    )*};
}

for_each_client! {
    claude_code_obeys_rules_written_once: Claude,
    opencode_obeys_rules_written_once: Opencode,
    opencode_2_obeys_rules_written_once: Opencode2,
    codex_obeys_rules_written_once: Codex,
    gemini_obeys_rules_written_once: Gemini,
    copilot_obeys_rules_written_once: Copilot,
}

#[test]
fn a_command_is_checked_in_the_folder_that_the_call_names() {
    for (driver, tool, keys) in [
        (Driver::Opencode, "bash", ["command", "workdir"]),
        (Driver::Gemini, "run_shell_command", ["command", "dir_path"]),
        (Driver::Codex, "exec_command", ["cmd", "workdir"]),
    ] {
        let sandbox = driver.sandbox();
        write(sandbox.project.join("vault/key"), SECRET);
        install(&sandbox, &mut with_rules(&sandbox, &["Read(vault/**)"], &[]), driver, "user");
        let input = json!({ keys[0]: "cat key", keys[1]: sandbox.project.join("vault") });
        let results = driver.run_own(&sandbox, vec![ToolCall::new(tool, input)]).results;
        assert!(results[0].contains("denied by the guardrail"), "{driver:?}: {results:#?}");
    }
}
