use super::*;
use crate::support::git_server::GitServer;

#[test]
fn info_says_what_an_entry_needs_and_runs_and_where_it_is() {
    let mut sandbox = Sandbox::new();
    sandbox.set("MY_PAT", "canary-value");
    let mut catalog = TestCatalog::new(&sandbox, "team");
    catalog.skill("review", "").secret_server("api");
    catalog.with(json!({ "description": "The\u{1b} API", "requires": ["skill:review"] }));
    catalog.entry("pack:all", json!({ "members": ["mcp:api"] })).release(&sandbox, "v1.2.0");
    catalog.register(&sandbox, "team");
    sandbox.rigger("info api").ok().says(r"The\u{1b} API").says("installed  no");
    sandbox.rigger("info all").ok().says("members    team/mcp:api");

    sandbox.rigger(&format!("install api --secret-env TOKEN=MY_PAT {APPLY}")).ok();
    sandbox.rigger("info api").ok().says("TOKEN from $MY_PAT").never_says("canary");
    let info = sandbox.rigger("info team/mcp:api --json").ok().json();
    assert_eq!(info["revision"]["version"], "v1.2.0");
    assert_eq!(info["targets"], json!(["claude", "opencode"]));
    assert_eq!(info["requires"], json!(["team/skill:review"]));
    assert_eq!(info["runs"], json!(["server api"]));
    assert_eq!(info["inputs"][0]["kind"], "secret");
    assert_eq!(info["installed"][0]["scope"], "user");
    sandbox.rigger("info apo").exits(2).says("did you mean team/mcp:api?");
}

#[test]
fn an_ad_hoc_entry_is_described_even_when_its_source_is_gone() {
    let sandbox = Sandbox::new();
    let mut catalog = TestCatalog::new(&sandbox, "mine");
    catalog.skill("review", "");
    sandbox.rigger(&format!("install {} {APPLY}", catalog.path())).ok();
    sandbox.rigger("info review").ok().says("local-mine/skill:review").says("About review");
    std::fs::remove_dir_all(&catalog.dir).unwrap();
    sandbox.rigger("info review").ok().says("only what was recorded").says("opencode · user");
}

#[test]
fn offline_info_reads_the_cache() {
    let sandbox = Sandbox::new();
    TestCatalog::new(&sandbox, "team").skill("review", "").release(&sandbox, "v1.0.0");
    let server = GitServer::start(&sandbox.root);
    sandbox.rigger(&format!("catalog add team {}", server.url("team/.git"))).ok();
    server.take_requests();
    sandbox.rigger("info review --offline").ok().says("About review");
    assert_eq!(server.take_requests(), [""; 0]);
    std::fs::remove_dir_all(sandbox.root.join("team")).unwrap();
    sandbox.rigger("info review").ok().says("[warning]").says("About review");
}
