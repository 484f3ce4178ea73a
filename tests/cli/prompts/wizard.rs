//! `init` on a terminal.

use super::*;
use crate::support::git_server::GitServer;
use crate::support::sandbox::{read_json, write_executable};

fn config(sandbox: &Sandbox) -> std::path::PathBuf {
    sandbox.home.join(".config/agent-rigger/config.json")
}

#[test]
fn init_asks_until_the_catalog_reads_then_saves_and_installs() {
    let sandbox = Sandbox::new();
    let mut catalog = TestCatalog::new(&sandbox, "team");
    catalog.meta["required"] = json!(["skill:base"]);
    catalog.skill("base", "").skill("extra", "");
    let terminal = Terminal::start(&sandbox, "init").answers("Catalog", "../nowhere\r");
    let terminal = terminal.answers("[error]", "../te\t\r").answers("Assistants", "opencode \r");
    terminal.answers("Entries to install", ENTER).answers("Apply this", YES).end().ok();
    let saved = json!({ "catalogs": [{ "name": "principal", "url": catalog.dir }], "assistants": ["opencode"] });
    assert_eq!(read_json(config(&sandbox)), saved);
    assert_eq!(installed(&sandbox), ["principal/skill:base"]);

    let again = Terminal::start(&sandbox, "init").answers("Catalog", ENTER);
    again.answers("[x] opencode", ENTER).answers("(installed)", ESCAPE).end().ok();
    assert_eq!(read_json(config(&sandbox)), saved);
}

#[test]
fn init_offers_another_way_to_sign_in_and_saves_the_one_that_works() {
    let sandbox = Sandbox::new();
    TestCatalog::new(&sandbox, "team").release(&sandbox, "v1.0.0");
    let server = GitServer::with_login(&sandbox.root, "ada", "open-sesame");
    write_executable(
        sandbox.bin.join("gh"),
        "#!/bin/sh\necho username=ada; echo password=open-sesame\n",
    );
    let line = format!("init {} --assistant opencode", server.url("team/.git"));
    let terminal = Terminal::start(&sandbox, &line).sees("Username").types("nobody\r");
    let terminal = terminal.sees("Password").types("wrong\r").sees("authentication failed");
    terminal.sees("> provider-cli").types(ENTER).end().ok().says("v1.0.0").never_says("sesame");
    assert_eq!(read_json(config(&sandbox))["authMethod"], "provider-cli");
}

#[test]
fn an_interrupted_init_saves_nothing() {
    let sandbox = Sandbox::new();
    TestCatalog::new(&sandbox, "team");
    let start = || Terminal::start(&sandbox, "init");
    start().answers("Catalog", CTRL_C).end().exits(130);
    start().answers("Catalog", "../team\r").answers("Assistants", CTRL_C).end().exits(130);
    let server = GitServer::start(&sandbox.root);
    let terminal = start().answers("Catalog", &format!("{}\r", server.url("absent.git")));
    terminal.sees("Try again with").types(CTRL_C).end().exits(130);
    assert!(!config(&sandbox).exists());
}
