//! `search`, and through it the registry's client.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::*;
use crate::support::catalog::TestCatalog;

fn ids(run: &Run) -> Vec<String> {
    let id = |hit: &Value| hit["id"].as_str().unwrap().to_owned();
    run.json()["results"].as_array().unwrap().iter().map(id).collect()
}

fn with_catalog() -> Sandbox {
    let sandbox = Sandbox::new();
    let mut catalog = TestCatalog::new(&sandbox, "team");
    catalog
        .server("postgres", json!({ "command": "sh" }))
        .with(json!({ "targets": ["*"] }))
        .skill("review", "Look.");
    catalog.register(&sandbox, "team");
    sandbox
}

#[test]
fn catalogs_and_every_page_of_the_registry_are_ranked_together() {
    let mut sandbox = with_catalog();
    let registry = MockRegistry::of(&mut sandbox);
    for (name, version, description) in [
        ("com.aa/sql", "1.0.0", "For Postgres \u{1b}[2Jand others"),
        ("com.bb/postgres-admin", "1.0.0", ""),
        ("com.cc/weather", "1.0.0", ""),
        ("io.github.zed/postgres-mcp", "1.0.0", ""),
        ("io.github.zed/postgres-mcp", "2.0.0", ""),
    ] {
        registry.publish(npm_server(name, version, description));
    }
    registry.publish(npm_server("com.dd/postgres", "1.0.0", "")).mark("deprecated", "");
    registry.publish(npm_server("com.ee/postgres", "1.0.0", "")).mark("deleted", "");
    registry.publish(json!({ "name": "com.ff/postgres", "packages": "broken" }));
    let run = sandbox.rigger("search Postgres --json").ok();
    let expected = "team/mcp:postgres io.github.zed/postgres-mcp com.bb/postgres-admin com.aa/sql \
                    com.dd/postgres";
    assert_eq!(ids(&run).join(" "), expected);
    assert_eq!(ids(&sandbox.rigger("search postgres admin --json")), ["com.bb/postgres-admin"]);
    let run = sandbox.rigger("search postgres --limit 4").ok().complains("--limit 5");
    run.prints("io.github.zed/postgres-mcp  2.0.0 · npm").never_says("\u{1b}");
    sandbox.rigger("search github").ok().prints("Nothing matches.");
}

#[test]
fn a_large_registry_is_searched_by_name_and_its_replies_are_kept() {
    let mut sandbox = Sandbox::new();
    let registry = MockRegistry::of(&mut sandbox);
    for number in 10..40 {
        registry.publish(npm_server(&format!("com.acme/tool-{number}"), "1.0.0", ""));
    }
    registry.publish(npm_server("org.last/weather", "1.0.0", "In the UK"));
    sandbox.rigger("search weather --offline").exits(1).complains("not in the cache");
    assert!(registry.server.requests().is_empty());
    assert_eq!(ids(&sandbox.rigger("search weather uk --json").ok()), ["org.last/weather"]);
    let asked = registry.server.requests().len();
    for flags in ["", "--offline"] {
        sandbox.rigger(&format!("search weather {flags}")).ok().prints("org.last/weather");
    }
    assert_eq!(registry.server.requests().len(), asked);
}

#[test]
fn a_slow_broken_or_oversized_reply_leaves_the_catalogs_results() {
    let server =
        HttpServer::start(|request, out| match request.path().split('/').nth(1).unwrap() {
            "slow" => out.stall(),
            "html" => out.send(200, &[], "<html>"),
            "other" => out.json(200, &json!({ "hello": 1 })),
            "large" => out.bytes(&vec![b' '; 17 << 20]),
            "circle" => out.json(200, &json!({ "servers": [], "metadata": { "nextCursor": "a" } })),
            "busy" => out.send(429, &[("Retry-After", "600")], "slow down"),
            "down" => out.send(503, &[("Retry-After", "0")], ""),
            _ => out.send(404, &[], ""),
        });
    let mut sandbox = with_catalog();
    for (path, cause) in [
        ("/html", "not the JSON of its API"),
        ("/other", "not the JSON of its API"),
        ("/large", "over the limit of 16 MiB"),
        ("/circle", "the same page again"),
        ("/busy", "try again in 600 s"),
        ("/down", "answered 503"),
        ("/absent", "has no list of servers"),
        ("/slow", "did not answer within 1 s"),
    ] {
        sandbox.set("RIGGER_REGISTRY", server.url(path));
        sandbox.set("RIGGER_REGISTRY_TIMEOUT", if path == "/slow" { "1" } else { "60" });
        let run = sandbox.rigger("search postgres --json").ok().complains(cause);
        assert_eq!(ids(&run), ["team/mcp:postgres"]);
    }
}

#[test]
fn a_busy_registry_is_asked_again() {
    let count = AtomicUsize::new(0);
    let server = HttpServer::start(move |_, out| match count.fetch_add(1, Ordering::SeqCst) {
        0 => out.send(429, &[], "slow down"),
        _ => {
            out.json(200, &json!({ "servers": [{ "server": npm_server("a.b/sky", "1.0.0", "") }] }))
        }
    });
    let mut sandbox = Sandbox::new();
    sandbox.set("RIGGER_REGISTRY", server.url(""));
    let start = std::time::Instant::now();
    sandbox.rigger("search sky").ok().prints("a.b/sky");
    assert!(start.elapsed().as_secs() >= 1);
}

#[test]
fn a_token_goes_only_to_the_registry_that_the_user_named() {
    let (mut sandbox, own, foreign) =
        (Sandbox::new(), MockRegistry::start(), MockRegistry::start());
    let tokens = |server: &HttpServer| -> Vec<_> {
        server.requests().iter().map(|it| it.header("authorization").map(str::to_owned)).collect()
    };
    sandbox.set("MY_TOKEN", "canary-7");
    sandbox.rigger(&format!("config set registry {}", own.url())).ok();
    sandbox.rigger("config set registryTokenEnv MY_TOKEN").ok();
    sandbox.env.remove("RIGGER_REGISTRY");
    sandbox.rigger("search sky").ok().never_says("canary");
    assert_eq!(tokens(&own.server), [Some("Bearer canary-7".to_owned())]);

    sandbox.set("RIGGER_REGISTRY_TOKEN", "canary-8");
    let cloned = json!({ "registry": foreign.url(), "registryTokenEnv": "MY_TOKEN" });
    write(sandbox.project.join(".agent-rigger/config.json"), cloned.to_string());
    sandbox.rigger("search sky").ok().complains("this project's config names the registry");
    sandbox.rigger("config set registryTokenEnv A --scope project").exits(2);

    let to = foreign.server.url("/base/v0.1/servers");
    let mover = HttpServer::start(move |_, out| out.send(302, &[("Location", &to)], ""));
    sandbox.set("RIGGER_REGISTRY", mover.url(""));
    sandbox.rigger("search sky").ok();
    assert_eq!(tokens(&mover), [Some("Bearer canary-8".to_owned())]);
    assert_eq!(tokens(&foreign.server), [None, None]);
    assert!(files_containing(&sandbox.root, "canary").is_empty());
}

#[test]
fn an_address_with_a_login_or_without_encryption_is_not_stored() {
    let sandbox = Sandbox::new();
    for url in
        ["https://me:canary@example.com", "https://example.com?k=canary", "http://example.com"]
    {
        sandbox.rigger(&format!("config set registry {url}")).exits(2).never_says("canary");
    }
}

#[test]
fn on_a_terminal_the_results_are_a_picker() {
    let mut sandbox = with_catalog();
    let _registry = MockRegistry::of(&mut sandbox);
    let terminal = Terminal::start(&sandbox, &format!("search postgres {HERE}"));
    terminal.answers("Entries to install", " \r").answers("Apply this", "y\r").end().ok();
    assert_eq!(written(&sandbox, "postgres")["command"], "sh");
}
