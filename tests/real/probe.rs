//! The MCP client against the protocol's reference server, and against the assistants' own clients.

use std::net::{TcpListener, TcpStream};
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use rigger::testing::{Endpoint, ProbeTarget, probe_all};
use serde_json::json;

use crate::clients::process::Running;
use crate::clients::{self, Servers, claude, codex, copilot, gemini, opencode, opencode2};
use crate::support::catalog::TestCatalog;
use crate::support::mcp_replies::Replies;
use crate::support::mcp_server::{Remote, StdioServer};
use crate::support::sandbox::{Sandbox, write};

const SERVER: &str = "mcp-server-everything";

fn assert_works(endpoint: Endpoint) {
    let targets = [ProbeTarget {
        endpoint,
        falls_back_to_sse: false,
        extra_roots: None,
        secrets: Vec::new(),
    }];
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
    assert_works(Endpoint::Stdio { command, args, env, cwd: ".".into() });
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

/// Serves HTTPS with the key and certificate given, and passes each connection on to a port.
const TLS_FRONT: &str = "
    const [key, cert, port] = process.argv.slice(1);
    const front = require('tls').createServer({ key, cert }, (outer) => {
      const inner = require('net').connect(port, '127.0.0.1');
      for (const end of [outer, inner]) end.on('error', () => {});
      outer.pipe(inner).pipe(outer);
    });
    front.listen(0, '127.0.0.1', () => console.log(front.address().port));";

/// An HTTPS address for `url`, with a certificate from the authority that it puts in `ca.pem`.
fn behind_private_authority(sandbox: &Sandbox, url: &str) -> (Running, String) {
    let mut authority = rcgen::CertificateParams::default();
    authority.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
    authority.distinguished_name.push(rcgen::DnType::CommonName, "Test authority");
    let [authority_key, key] = [(); 2].map(|()| rcgen::KeyPair::generate().unwrap());
    let authority = rcgen::CertifiedIssuer::self_signed(authority, authority_key).unwrap();
    let own = rcgen::CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
    let own = own.signed_by(&key, &authority).unwrap();
    write(sandbox.root.join("ca.pem"), pem("CERTIFICATE", authority.der()));

    let mut node = sandbox.command(which::which("node").unwrap());
    node.args(["-e", TLS_FRONT, "--", &pem("PRIVATE KEY", key.serialized_der())]);
    node.args([&pem("CERTIFICATE", own.der()), url.rsplit(':').next().unwrap()]);
    let mut front = Running::start(&mut node);
    let port = front.wait_for(|run| run.stdout.ends_with('\n')).stdout;
    (front, format!("https://127.0.0.1:{}/mcp", port.trim()))
}

fn pem(label: &str, der: &[u8]) -> String {
    let body = base64::Engine::encode(&base64::prelude::BASE64_STANDARD, der);
    format!("-----BEGIN {label}-----\n{}\n-----END {label}-----\n", textwrap::fill(&body, 64))
}

/// `mcp test` must pass exactly the servers that the assistant connects to: all but `failing`.
fn assert_agrees(
    mut sandbox: Sandbox,
    assistant: &str,
    ask: fn(&Sandbox) -> Servers,
    failing: &[&str],
) {
    let mut catalog = TestCatalog::new(&sandbox, "team");
    for (name, switches) in
        [("banner", "--noise Welcome"), ("earlier", "--old-only"), ("current", "--new-only")]
    {
        let server = StdioServer::new(&sandbox, switches);
        catalog.server(name, json!({ "command": server.command, "args": server.args }));
    }
    let replies = Replies { new_only: true, ..Replies::default() };
    let (remote, current) =
        (Remote::default().start(), Remote { replies, ..Remote::default() }.start());
    let (_front, private) = behind_private_authority(&sandbox, &remote.url(""));
    let variable =
        if assistant == "codex" { "CODEX_CA_CERTIFICATE" } else { "NODE_EXTRA_CA_CERTS" };
    catalog.server("private", json!({ "url": private }));
    catalog.server("current-http", json!({ "url": current.url("/mcp") }));
    if assistant == "opencode" {
        let server = StdioServer::new(&sandbox, "--new-only");
        let command = [vec![server.command], server.args].concat();
        catalog.server("auto", json!({ "type": "local", "command": command, "protocol": "auto" }));
        catalog.server("sse", json!({ "type": "remote", "url": remote.url("/sse") }));
    }
    catalog.entries.iter_mut().for_each(|entry| entry["targets"] = json!(["*"]));
    catalog.save();
    sandbox.rigger(&format!("install {} --assistant {assistant} --yes", catalog.path())).ok();
    sandbox
        .rigger("mcp test private")
        .exits(3)
        .says("authority that is not trusted")
        .says(variable);

    sandbox.set(variable, sandbox.root.join("ca.pem"));
    let (report, servers) = (sandbox.rigger("mcp test --json").json(), ask(&sandbox));
    assert_eq!(report["servers"].as_array().unwrap().len(), catalog.entries.len());
    for tested in report["servers"].as_array().unwrap() {
        let name = tested["server"].as_str().unwrap();
        let works = !failing.contains(&name);
        assert_eq!(servers.is_connected(name), works, "{name}: {servers:?}");
        assert_eq!(tested["status"] == "ok", works, "{tested}");
    }
}

#[test]
fn the_test_agrees_with_claude() {
    assert_agrees(clients::sandbox(), "claude", claude::servers, &[]);
}

#[test]
fn the_test_agrees_with_copilot() {
    assert_agrees(clients::sandbox(), "copilot", copilot::servers, &[]);
}

#[test]
fn the_test_agrees_with_codex() {
    assert_agrees(clients::sandbox(), "codex", codex::servers, &["current-http"]);
}

#[test]
fn the_test_agrees_with_gemini() {
    assert_agrees(clients::sandbox(), "gemini", gemini::servers, &["current", "current-http"]);
}

#[test]
fn the_test_agrees_with_opencode_1() {
    assert_agrees(
        clients::sandbox(),
        "opencode",
        opencode::servers,
        &["current", "current-http", "auto"],
    );
}

#[test]
fn the_test_agrees_with_opencode_2() {
    let ask = |sandbox: &Sandbox| opencode2::Service::start(sandbox).servers();
    assert_agrees(opencode2::sandbox(), "opencode", ask, &["current", "current-http", "sse"]);
}
