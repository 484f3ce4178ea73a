//! The programs that tests run in place of real ones: `claude` when it is started under that name,
//! and a stdio MCP server when its first argument is `mcp-server`.

mod claude;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../support/mcp_replies.rs"]
mod mcp_replies;
#[path = "../support/records.rs"]
mod records;
mod stdio_server;

use std::path::Path;
use std::process::ExitCode;

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args().collect();
    let program = Path::new(&args[0]);
    if program.file_stem().is_some_and(|name| name == "claude") {
        return claude::run(program, &args[1..]);
    }
    match args.get(1).map(String::as_str) {
        Some("mcp-server") => stdio_server::run(&args[2..]),
        Some("linger") => stdio_server::linger(),
        _ => panic!("usage: double mcp-server [SWITCH]..."),
    }
}
