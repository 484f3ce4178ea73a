//! The MCP client against the protocol's reference server.

use std::net::{TcpListener, TcpStream};
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use rigger::probe::{Endpoint, Target, probe_all};

use crate::clients::{self, process::Running};

const SERVER: &str = "mcp-server-everything";

fn assert_works(endpoint: Endpoint) {
    let targets = [Target { endpoint, secrets: Vec::new() }];
    let results = probe_all(&targets, Duration::from_secs(120), &AtomicBool::new(false));
    let healthy = results[0].as_ref().unwrap();
    assert_eq!(healthy.name.as_deref(), Some("mcp-servers/everything"));
    assert_eq!(healthy.protocol, "2025-11-25");
    assert!(healthy.tools.iter().any(|tool| tool == "echo"), "{healthy:?}");
}

fn assert_works_over(transport: &str, endpoint: impl Fn(String) -> Endpoint) {
    let sandbox = clients::sandbox();
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let mut command = clients::command(&sandbox, SERVER);
    let mut server = Running::start(command.arg(transport).env("PORT", address.port().to_string()));
    let run = server.wait_for(|_| TcpStream::connect(address).is_ok());
    assert_eq!(run.code, None, "{}", run.output());
    assert_works(endpoint(format!("http://{address}")));
}

#[test]
fn the_reference_server_passes_over_stdio() {
    let sandbox = clients::sandbox();
    let env = sandbox.env.iter().map(|(name, value)| (name.clone(), value.display().to_string()));
    let (command, args, env) = (SERVER.to_owned(), vec!["stdio".to_owned()], env.collect());
    assert_works(Endpoint::Stdio { command, args, env, inherit_env: false, cwd: None });
}

#[test]
fn the_reference_server_passes_over_streamable_http() {
    assert_works_over("streamableHttp", |base| Endpoint::Http {
        url: base + "/mcp",
        headers: vec![],
    });
}

#[test]
fn the_reference_server_passes_over_sse() {
    assert_works_over("sse", |base| Endpoint::Sse { url: base + "/sse", headers: vec![] });
}
