//! The MCP client behind `rigger mcp test`, against servers that behave and that do not.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rigger::testing::{Endpoint, Healthy, ProbeTarget, Unhealthy, probe_all};
use serde_json::{Value, json};

use crate::support::double::eventually;
use crate::support::http_server::HttpServer;
use crate::support::mcp_replies::{CURRENT, NAME, Replies, TOOLS, VERSION};
use crate::support::mcp_server::{Remote, StdioServer};
use crate::support::sandbox::Sandbox;

const EARLIER: &str = "2025-11-25";
const SECRET: &str = "open-sesame";
const AMPLE: Duration = Duration::from_secs(60);

fn program(command: &str, args: &[String]) -> Endpoint {
    let env = vec![("PHRASE".to_owned(), SECRET.to_owned())];
    Endpoint::Stdio { command: command.into(), args: args.into(), env, cwd: ".".into() }
}

fn stdio(server: &StdioServer) -> Endpoint {
    program(&server.command, &server.args)
}

fn key() -> Vec<(String, String)> {
    vec![("X-Key".to_owned(), SECRET.to_owned())]
}

fn http(server: &HttpServer) -> Endpoint {
    Endpoint::Http { url: server.url("/mcp"), headers: key() }
}

fn sse(server: &HttpServer) -> Endpoint {
    Endpoint::Sse { url: server.url("/sse"), headers: key() }
}

fn target(endpoint: Endpoint) -> ProbeTarget {
    ProbeTarget {
        endpoint,
        falls_back_to_sse: false,
        extra_roots: None,
        secrets: vec![SECRET.to_owned()],
    }
}

fn probe_within(endpoint: Endpoint, timeout: Duration) -> Result<Healthy, Unhealthy> {
    probe_all(&[target(endpoint)], timeout, &AtomicBool::new(false)).remove(0)
}

#[track_caller]
fn assert_works(endpoint: Endpoint, protocol: &str) {
    let healthy = probe_within(endpoint, AMPLE).unwrap();
    assert_eq!((healthy.name.unwrap(), healthy.version.unwrap()), (NAME.into(), VERSION.into()));
    assert_eq!(healthy.protocol, protocol);
    assert_eq!(healthy.tools, TOOLS);
}

#[track_caller]
fn assert_fails(endpoint: Endpoint, cause: &str) -> Unhealthy {
    let unhealthy = probe_within(endpoint, AMPLE).unwrap_err();
    assert!(unhealthy.cause.contains(cause), "{cause:?} is missing from {unhealthy:?}");
    assert!(!format!("{unhealthy:?}").contains(SECRET), "{unhealthy:?}");
    unhealthy
}

/// Checks the server and its grandchild. A zombie has ended; only its parent has yet to notice.
#[track_caller]
fn assert_ended(server: &StdioServer) {
    let start = server.starts().pop().unwrap();
    for pid in [Some(start.pid), start.grandchild]
        .into_iter()
        .flatten()
        .filter(|_| cfg!(target_os = "linux"))
    {
        let state = || std::fs::read_to_string(format!("/proc/{pid}/stat")).ok();
        eventually("the process ends", || state().is_none_or(|s| s.contains(") Z ")).then_some(()));
    }
}

/// Answers as a server of the earlier generation, after `change` has had its way with the reply.
fn altered(change: fn(&str, &mut Value)) -> HttpServer {
    HttpServer::start(move |request, responder| {
        let message = request.json();
        let replies = Replies { old_only: true, ..Replies::default() };
        let Some(mut reply) = replies.to(&message) else { return responder.send(202, &[], "") };
        change(message["method"].as_str().unwrap(), &mut reply);
        responder.json(200, &reply);
    })
}

#[test]
fn stdio_servers_of_either_generation_pass_at_their_first_start() {
    let sandbox = Sandbox::new();
    for (switches, protocol) in [
        ("", CURRENT),
        ("--new-only --paged", CURRENT),
        ("--old-only --paged --ping", EARLIER),
        ("--old-only --silent-on-unknown", EARLIER),
        ("--old-only --dies-on-unknown", EARLIER),
        ("--noise '' --stderr starting", CURRENT),
    ] {
        let server = StdioServer::new(&sandbox, switches);
        assert_works(stdio(&server), protocol);
        assert_eq!(server.starts().len(), 1, "{switches}");
    }
}

#[test]
fn a_current_server_that_leaves_after_refusing_the_old_handshake_is_started_again() {
    let sandbox = Sandbox::new();
    let server = StdioServer::new(&sandbox, "--new-only --leaves-after-error");
    assert_works(stdio(&server), CURRENT);
    assert_eq!(server.starts().len(), 2);
}

#[test]
fn a_server_without_tools_is_healthy_and_its_slow_start_is_counted() {
    let sandbox = Sandbox::new();
    let server = StdioServer::new(&sandbox, "--no-tools --delay 50");
    let healthy = probe_within(stdio(&server), AMPLE).unwrap();
    assert!(healthy.tools.is_empty() && healthy.startup_ms >= 50, "{healthy:?}");
}

#[test]
fn a_server_gets_its_folder_and_only_the_environment_asked_for() {
    let sandbox = Sandbox::new();
    let server = StdioServer::new(&sandbox, "--report PHRASE --report PATH");
    let mut endpoint = stdio(&server);
    if let Endpoint::Stdio { cwd, .. } = &mut endpoint {
        cwd.clone_from(&sandbox.project);
    }
    assert_works(endpoint, CURRENT);
    assert_eq!(server.received("PHRASE").as_deref(), Some(SECRET));
    assert_eq!(server.received("PATH"), None);
    assert_eq!(server.starts()[0].cwd, sandbox.project);
}

#[test]
fn a_missing_command_is_named() {
    assert_fails(program("no-such-server", &[]), "command not found: no-such-server");
}

#[cfg(unix)]
#[test]
fn a_script_that_cannot_run_is_told_from_a_missing_one() {
    use crate::support::sandbox::{write, write_executable};
    let sandbox = Sandbox::new();
    let script = sandbox.bin.join("server");
    write(&script, "#!/bin/sh\n");
    assert_fails(program(script.to_str().unwrap(), &[]), "is not executable");
    write_executable(&script, "#!/bin/sh\r\n");
    // Another test's child may briefly hold the file open for writing.
    eventually("the interpreter is blamed", || {
        let unhealthy = probe_within(program(script.to_str().unwrap(), &[]), AMPLE).unwrap_err();
        unhealthy.cause.starts_with("the interpreter of").then_some(())
    });
}

#[test]
fn a_crash_shows_the_end_of_stderr_without_secrets_even_if_a_grandchild_holds_the_pipes() {
    let sandbox = Sandbox::new();
    let chatter = "--stderr early ".repeat(40);
    for extra in ["", "--grandchild"] {
        let server =
            StdioServer::new(&sandbox, &format!("{chatter} --stderr-env PHRASE --crash {extra}"));
        let unhealthy = assert_fails(stdio(&server), "exited before it answered");
        assert!(unhealthy.cause.ends_with(" 3)"), "{unhealthy:?}");
        assert_eq!(unhealthy.stderr_tail.len(), 12);
        assert_eq!(unhealthy.stderr_tail[11], "PHRASE is ***");
        assert_ended(&server);
    }
}

#[test]
fn noise_on_stdout_is_quoted_and_fails_no_server() {
    let sandbox = Sandbox::new();
    for (noise, shown) in [("using open-sesame", "using ***"), (r#"{"id":1}"#, r#"{"id":1}"#)] {
        let server = StdioServer::new(&sandbox, &format!("--noise '{noise}'"));
        let warning = probe_within(stdio(&server), AMPLE).unwrap().warning;
        assert_eq!(warning, Some(format!("noise on stdout: {shown}")));
        let crashing = StdioServer::new(&sandbox, &format!("--noise '{noise}' --crash"));
        assert_fails(stdio(&crashing), &format!("3); noise on stdout: {shown}"));
    }
}

#[test]
fn nothing_is_left_running_after_a_success() {
    let sandbox = Sandbox::new();
    for switches in ["--grandchild", "--grandchild --ignore-eof"] {
        let server = StdioServer::new(&sandbox, switches);
        assert_works(stdio(&server), CURRENT);
        assert_ended(&server);
    }
}

#[cfg(unix)]
#[test]
fn a_server_that_ignores_the_request_to_stop_is_killed() {
    let sandbox = Sandbox::new();
    let server = StdioServer::new(&sandbox, "--grandchild --ignore-eof");
    let wrapper = ["-c", "trap '' TERM; exec \"$@\"", "sh", &server.command].map(str::to_owned);
    assert_works(program("/bin/sh", &[&wrapper[..], &server.args].concat()), CURRENT);
    assert_ended(&server);
}

#[test]
fn silence_times_out_on_every_transport() {
    let sandbox = Sandbox::new();
    let server = StdioServer::new(&sandbox, "--hang");
    let remote = HttpServer::start(|_, responder| responder.stall());
    let targets = [stdio(&server), http(&remote), sse(&remote)].map(target);
    for result in probe_all(&targets, Duration::from_millis(200), &AtomicBool::new(false)) {
        assert_eq!(result.unwrap_err().cause, "timed out: no answer within 0.2 s");
    }
}

#[test]
fn servers_run_side_by_side_and_an_interrupt_ends_them_and_starts_no_more() {
    let sandbox = Sandbox::new();
    let servers = [(); 10].map(|()| StdioServer::new(&sandbox, "--hang --grandchild"));
    let targets = servers.each_ref().map(stdio).map(target);
    let started = || servers.iter().filter(|server| !server.starts().is_empty());
    let interrupted = AtomicBool::new(false);
    let results = std::thread::scope(|scope| {
        let probing = scope.spawn(|| probe_all(&targets, AMPLE, &interrupted));
        eventually("eight servers run", || (started().count() == 8).then_some(()));
        interrupted.store(true, Ordering::Relaxed);
        probing.join().unwrap()
    });
    let causes: Vec<_> = results.into_iter().map(|result| result.unwrap_err().cause).collect();
    assert_eq!(causes, ["interrupted"; 10]);
    assert_eq!(started().count(), 8);
    started().for_each(assert_ended);
}

#[test]
fn results_keep_the_order_of_the_targets() {
    let sandbox = Sandbox::new();
    let slow = StdioServer::new(&sandbox, "--delay 100");
    let targets = [stdio(&slow), program("no-such-server", &[])].map(target);
    let results = probe_all(&targets, AMPLE, &AtomicBool::new(false));
    assert!(matches!(results[..], [Ok(_), Err(_)]), "{results:?}");
}

#[test]
fn http_servers_of_either_generation_pass_with_json_or_streamed_replies() {
    for streams in [false, true] {
        for (old_only, new_only, protocol) in
            [(false, false, CURRENT), (true, false, EARLIER), (false, true, CURRENT)]
        {
            let replies = Replies { old_only, new_only, paged: true, no_tools: false };
            let server =
                Remote { replies, streams, demands: None }.demanding("X-Key", SECRET).start();
            assert_works(http(&server), protocol);
        }
    }
}

#[test]
fn an_http_session_names_its_revision_and_is_ended() {
    let server = Remote::default().start();
    assert_works(http(&server), CURRENT);
    let find = || server.requests().into_iter().find(|request| request.method == "DELETE");
    let farewell = eventually("the session ends", find);
    assert_eq!(farewell.header("Mcp-Session-Id"), Some("session-1"));
    assert_eq!(farewell.header("MCP-Protocol-Version"), Some(EARLIER));
}

#[test]
fn an_sse_server_passes() {
    assert_works(sse(&Remote::default().demanding("X-Key", SECRET).start()), EARLIER);
}

#[test]
fn a_rejected_token_is_told_from_a_missing_login() {
    let server = Remote::default().demanding("X-Key", "other").start();
    assert_fails(http(&server), "the credentials were rejected, or a login is needed (HTTP 401)");
    assert_fails(sse(&server), "HTTP 401");
    let url = server.url(&format!("/mcp?k={SECRET}"));
    assert_fails(Endpoint::Http { url, headers: Vec::new() }, "login needed (HTTP 401)");
}

#[test]
fn answers_that_are_not_mcp_are_described() {
    for (status, kind, body, cause) in [
        (200, "text/html; charset=utf-8", "<p>", "not an MCP endpoint: the answer is a web page"),
        (200, "application/json", "{}", "not an MCP endpoint"),
        (200, "text/event-stream", "data: hello\n\n", "not an MCP endpoint"),
        (200, "text/event-stream", "", "closed the connection"),
        (403, "text/plain", SECRET, "access denied (HTTP 403)"),
        (404, "text/plain", "", "not an MCP endpoint (HTTP 404)"),
        (502, "text/plain", "", "the server failed (HTTP 502)"),
    ] {
        let server =
            HttpServer::start(move |_, to| to.send(status, &[("Content-Type", kind)], body));
        assert_fails(http(&server), cause);
        assert_fails(sse(&server), cause);
    }
}

#[test]
fn an_unusable_address_or_header_is_refused_without_being_shown() {
    let at = |url: String| Endpoint::Http { url, headers: Vec::new() };
    assert_fails(at(format!("${{BASE}}/{SECRET}")), "not a valid http or https address");

    let server = Remote::default().start();
    let headers = vec![("X-Key".to_owned(), format!("{SECRET}\nmore"))];
    assert_fails(Endpoint::Http { url: server.url("/mcp"), headers }, "the header X-Key holds");
    assert!(server.requests().is_empty());
}

#[test]
fn a_closed_port_is_a_refused_connection() {
    // The near end of a connection holds a port that nobody else can take, and on which nobody listens.
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let held = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let url = format!("http://{}/{SECRET}", held.local_addr().unwrap());
    assert_fails(Endpoint::Http { url, headers: key() }, "connection refused");
}

#[test]
fn headers_never_go_to_another_origin() {
    let elsewhere = Remote::default().start();
    for status in [302, 307] {
        let url = elsewhere.url("/mcp");
        let server = HttpServer::start(move |_, to| to.send(status, &[("Location", &url)], ""));
        assert_fails(http(&server), &format!("redirects to {}", elsewhere.url("")));
        assert_fails(sse(&server), "redirects to");
    }
    let url = elsewhere.url("/messages");
    let server = HttpServer::start(move |_, to| to.events(&[]).event("endpoint", &url));
    assert_fails(sse(&server), "redirects to");
    assert!(elsewhere.requests().is_empty());
}

#[test]
fn a_redirect_is_followed_within_the_origin_or_with_nothing_to_give_away() {
    let server =
        HttpServer::start(|request, responder| match Replies::default().to(&request.json()) {
            _ if request.url == "/mcp" => responder.send(307, &[("Location", "/mcp/")], ""),
            Some(reply) => responder.json(200, &reply),
            None => responder.send(202, &[], ""),
        });
    assert_works(http(&server), CURRENT);
    assert!(server.requests().iter().all(|request| request.header("X-Key") == Some(SECRET)));

    let url = server.url("/mcp/");
    let moved = HttpServer::start(move |_, to| to.send(308, &[("Location", &url)], ""));
    assert_works(Endpoint::Http { url: moved.url("/"), headers: Vec::new() }, CURRENT);

    let circle = HttpServer::start(|_, to| to.send(307, &[("Location", "/mcp")], ""));
    assert_fails(http(&circle), "too many redirects");
}

#[test]
fn faults_in_the_conversation_are_named() {
    let refusing =
        altered(|_, reply| reply["error"] = json!({"code": 1, "message": format!("bad {SECRET}")}));
    assert_fails(http(&refusing), "refused initialize: bad *** (error 1)");

    let future = altered(|_, reply| reply["result"]["protocolVersion"] = json!("2099-01-01"));
    assert_fails(http(&future), "unknown protocol revision: 2099-01-01");

    let endless = altered(|_, reply| reply["result"]["nextCursor"] = json!("0"));
    assert_fails(http(&endless), "the server's list of tools never ends");

    let nameless = altered(|method, reply| {
        if method == "tools/list" {
            reply["result"]["tools"] = json!([{}]);
        }
    });
    assert_fails(
        http(&nameless),
        "the server's answer to tools/list is not valid: missing field `name`",
    );
}

#[test]
fn a_healthy_server_cannot_show_a_secret_either() {
    let server = altered(|_, reply| {
        reply["result"]["serverInfo"] = json!({"name": SECRET, "version": SECRET});
        reply["result"]["tools"] = json!([{"name": SECRET}]);
    });
    let healthy = probe_within(http(&server), AMPLE).unwrap();
    assert_eq!(
        [healthy.name.unwrap(), healthy.version.unwrap(), healthy.tools.concat()],
        ["***"; 3]
    );
}
