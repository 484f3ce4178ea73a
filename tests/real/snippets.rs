//! A server that is added by a command line starts in the real assistants.

use crate::clients::{self, claude, codex, copilot, gemini, opencode};
use crate::support::mcp_server::{Remote, StdioServer};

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
