//! A server that is added by a command line starts in the real assistants.

use crate::clients::{self, claude, codex, copilot, gemini, opencode};
use crate::support::mcp_server::{Remote, StdioServer};
use crate::support::sandbox::{read, write};

const SECRET: &str = "canary-7f3a91";
const FOR_ALL: &str = "--yes --assistant claude,opencode,codex,gemini,copilot";

#[test]
fn each_client_starts_what_a_command_line_added() {
    let mut sandbox = clients::sandbox();
    sandbox.git(&sandbox.project, "init -q");
    sandbox.set("DOCS_KEY", SECRET);
    let local = StdioServer::new(&sandbox, "--report API_KEY");
    let remote = Remote::default().demanding("Authorization", &format!("Bearer {SECRET}")).start();
    let (command, url) =
        (format!("{} {}", local.command, local.args.join(" ")), remote.url("/mcp"));
    let open = Remote::default().start();
    for line in [
        format!("docs -e 'API_KEY=${{DOCS_KEY}}' -- {command}"),
        format!("--transport http tracker {url} --header 'Authorization: Bearer ${{DOCS_KEY}}'"),
        format!("chat --url {} --client-id 1.2 --callback-port 3118", open.url("/mcp")),
    ] {
        sandbox.rigger(&format!("mcp add {FOR_ALL} {line}")).ok();
    }
    for servers in
        [claude::servers, opencode::servers, codex::servers, gemini::servers, copilot::servers]
    {
        let before = local.starts().len();
        servers(&sandbox).assert_connected(&["docs", "tracker", "chat"]);
        assert_eq!(local.starts()[before].env["API_KEY"], SECRET);
    }
}

#[test]
fn a_bridge_gets_its_token_in_no_argument() {
    let mut sandbox = clients::sandbox();
    sandbox.git(&sandbox.project, "init -q");
    sandbox.set("DOCS_KEY", SECRET);
    let remote = Remote::default().demanding("Authorization", &format!("Bearer {SECRET}")).start();
    let (bridge, log) =
        (clients::node_modules().join(".bin/mcp-remote"), sandbox.root.join("argv"));
    let spy = sandbox.root.join("mcp-remote");
    write(&spy, format!("echo \"$@\" >>'{}'; exec '{}' \"$@\"", log.display(), bridge.display()));
    let line =
        format!("sh {} {} --header 'Authorization:${{AUTH}}'", spy.display(), remote.url("/mcp"));
    sandbox
        .rigger(&format!("mcp add {FOR_ALL} docs -e 'AUTH=Bearer ${{DOCS_KEY}}' -- {line}"))
        .ok();
    for servers in
        [claude::servers, opencode::servers, codex::servers, gemini::servers, copilot::servers]
    {
        servers(&sandbox).assert_connected(&["docs"]);
    }
    assert!(read(&log).lines().all(|line| line.ends_with("Authorization:${AUTH}")));
}
