//! `mcp add` with a registry's name, and what `sync`, `outdated` and `update` make of it.

use sha2::{Digest, Sha256};

use super::*;
use crate::support::catalog::TestCatalog;

const NAME: &str = "io.github.acme/weather";

fn version(version: &str) -> Value {
    let mut server = npm_server(NAME, version, "Forecasts");
    server["packages"][0]["environmentVariables"] = json!([
        { "name": "DSN", "isRequired": true, "isSecret": true, "description": "Where it is kept" },
        { "name": "EXTRA_KEY", "isSecret": true },
    ]);
    server["packages"][0]["packageArguments"] =
        json!([{ "type": "named", "name": "--home-city" }, { "type": "named", "name": "--fast" }]);
    server
}

fn published() -> (Sandbox, MockRegistry) {
    let mut sandbox = with_programs(&["npx"]);
    let registry = MockRegistry::of(&mut sandbox);
    registry.publish(version("1.0.0"));
    sandbox.set("DSN", "canary");
    (sandbox, registry)
}

fn add(sandbox: &Sandbox, rest: &str) -> Run {
    sandbox.rigger(&format!("mcp add {NAME}{rest} {HERE} --yes"))
}

fn update(sandbox: &Sandbox, flags: &str) -> Run {
    sandbox.rigger(&format!("update --scope project --yes {flags}"))
}

fn edit(sandbox: &Sandbox, old: &str, new: &str) {
    let file = sandbox.project.join("rigger.toml");
    assert!(read(&file).contains(old), "{}", read(&file));
    write(&file, read(&file).replace(old, new));
    sandbox.rigger("sync --yes").ok();
}

#[test]
fn the_manifest_holds_the_whole_server_so_a_teammate_needs_no_registry() {
    let (sandbox, registry) = published();
    add(&sandbox, " --set home-city=Oslo --secret-env DSN=MINE").ok().prints("servers/mcp:weather");
    assert_eq!(command_line(&sandbox), "npx -y @acme/weather@1.0.0 --home-city Oslo");
    assert_eq!(written(&sandbox, "weather")["env"], json!({ "DSN": "${env:MINE}" }));
    assert!(files_containing(&sandbox.root, "canary").is_empty());
    assert_eq!(sandbox.rigger("search weather --json").json()["results"][0]["installed"], true);
    let (before, asked) = (snapshot(&sandbox.project), registry.server.requests().len());

    let mut teammate = Sandbox::new();
    teammate.project.clone_from(&sandbox.project);
    teammate.set("RIGGER_REGISTRY", registry.url());
    std::fs::remove_dir_all(sandbox.project.join(".cursor")).unwrap();
    teammate.rigger("sync --yes").ok();
    teammate.rigger("sync --check").ok();
    assert_eq!((snapshot(&sandbox.project), registry.server.requests().len()), (before, asked));
    teammate.rigger("remove weather --scope project --yes").ok();
    assert_eq!(snapshot(&sandbox.project).len(), 0);
}

#[test]
fn an_update_moves_every_assistant_and_keeps_the_answers() {
    let (mut sandbox, registry) = published();
    sandbox.set("EXTRA_KEY", "canary");
    add(&sandbox, " --set fast= --secret-env EXTRA_KEY=EXTRA_KEY --assistant opencode").ok();
    update(&sandbox, "").ok().says("up-to-date");
    registry.publish(version("1.1.0"));
    let outdated = sandbox.rigger("outdated --json").json();
    assert_eq!(outdated["outdated"][0]["wanted"]["version"], "1.1.0");
    update(&sandbox, "--assistant cursor --set home-city=Rome").ok();
    assert_eq!(command_line(&sandbox), "npx -y @acme/weather@1.1.0 --home-city Rome --fast");
    assert_eq!(written(&sandbox, "weather")["env"]["EXTRA_KEY"], "${env:EXTRA_KEY}");
    sandbox.rigger("sync --check").ok();
    assert_eq!(sandbox.rigger("outdated --json").json()["outdated"], json!([]));
    sandbox.rigger("undo --yes").ok();
    assert_eq!(command_line(&sandbox), "npx -y @acme/weather@1.0.0 --fast");
}

#[test]
fn a_version_pins_it_until_it_is_added_without_one() {
    let (sandbox, registry) = published();
    registry.publish(version("2.0.0"));
    add(&sandbox, "@3.0.0").exits(2).complains("leave out @3.0.0");
    add(&sandbox, "@1.0.0").ok();
    update(&sandbox, "").ok();
    assert_eq!(command_line(&sandbox), "npx -y @acme/weather@1.0.0");
    let outdated = sandbox.rigger("outdated --json").json();
    assert_eq!(outdated["outdated"][0]["beyondPin"]["version"], "2.0.0");
    add(&sandbox, "").ok();
    assert_eq!(command_line(&sandbox), "npx -y @acme/weather@2.0.0");
}

#[test]
fn an_edit_to_the_table_is_kept_or_holds_the_update_back() {
    let (sandbox, registry) = published();
    add(&sandbox, "").ok();
    edit(&sandbox, "DSN = \"${DSN}\"", "DSN = \"${DSN}\", LEVEL = \"debug\"");
    registry.publish(version("1.1.0"));
    update(&sandbox, "").ok();
    assert_eq!(written(&sandbox, "weather")["env"]["LEVEL"], "debug");
    edit(&sandbox, "\"-y\"", "\"-y\", \"-q\"");
    registry.publish(version("1.2.0"));
    update(&sandbox, "").exits(1).says("\"args\" of servers/mcp:weather was edited");
    assert_eq!(command_line(&sandbox), "npx -y -q @acme/weather@1.1.0");
    update(&sandbox, "--overwrite").ok();
    assert_eq!(command_line(&sandbox), "npx -y @acme/weather@1.2.0");
}

#[test]
fn a_deprecated_server_is_a_caution_and_a_deleted_one_is_refused() {
    let (sandbox, registry) = published();
    registry.mark("deprecated", "use sky");
    add(&sandbox, "").ok().says("as deprecated: use sky");
    registry.mark("deleted", "malware");
    add(&sandbox, "").exits(2).complains("as deleted: malware");
    add(&sandbox, "@1.0.0").exits(2).complains("as deleted: malware");
    sandbox.rigger("outdated").says("as deleted: malware");
    update(&sandbox, "").exits(1).says("as deleted: malware");
}

#[test]
fn a_bad_reply_or_answer_changes_nothing() {
    let (mut sandbox, _registry) = published();
    sandbox.rigger("mcp add com.acme/nothing --yes").exits(2).complains("rigger search nothing");
    add(&sandbox, " --set DSN=x").exits(2).complains("is a secret");
    add(&sandbox, " --set homecity=x").exits(2).complains("no selected entry has that setting");
    sandbox.env.remove("DSN");
    add(&sandbox, "").exits(2).complains("missing required secret \"DSN\" (Where it is kept)");
    let server =
        HttpServer::start(|request, out| match request.path().split('/').nth(1).unwrap() {
            "other" => out.json(200, &json!({ "server": npm_server("com.other/x", "1.0.0", "") })),
            _ => out.send(200, &[], "{\"server\": {"),
        });
    for (path, cause) in [("/other", "another server"), ("/cut", "not the JSON of its API")] {
        sandbox.set("RIGGER_REGISTRY", server.url(path));
        add(&sandbox, "").exits(1).complains(cause);
    }
    assert_eq!(snapshot(&sandbox.project).len(), 0);
}

#[test]
fn offline_it_comes_from_the_cache() {
    let (sandbox, registry) = published();
    add(&sandbox, " --offline").exits(1).complains("not in the cache");
    add(&sandbox, " --dry-run").ok();
    add(&sandbox, " --offline").ok();
    assert_eq!(registry.server.requests().len(), 1);
}

#[test]
fn a_catalogs_id_keeps_its_meaning_and_a_namesake_gets_a_longer_name() {
    let (sandbox, registry) = published();
    let mut catalog = TestCatalog::new(&sandbox, "acme");
    catalog.server("weather", json!({ "command": "own" })).register(&sandbox, "io.github.acme");
    sandbox
        .rigger(&format!("mcp add {NAME} --assistant opencode --dry-run"))
        .ok()
        .prints("runs: own");
    assert!(registry.server.requests().is_empty());
    registry.publish(npm_server("com.aa/sky", "1.0.0", "")).publish(npm_server(
        "com.bb/sky",
        "2.0.0",
        "",
    ));
    sandbox.rigger("mcp add com.aa/sky com.bb/sky --assistant cursor --yes").ok();
    let servers = read_json(sandbox.home.join(".cursor/mcp.json"))["mcpServers"].clone();
    assert_eq!(servers["sky"]["args"][1], "@acme/sky@1.0.0");
    assert_eq!(servers["com-bb-sky"]["args"][1], "@acme/sky@2.0.0");
}

#[test]
fn a_cloned_manifest_gets_no_token_for_its_registry() {
    let (mut sandbox, foreign) = published();
    add(&sandbox, "").ok();
    let own = MockRegistry::of(&mut sandbox);
    sandbox.set("RIGGER_REGISTRY_TOKEN", "canary");
    sandbox.rigger("outdated").ok();
    let requests = foreign.server.requests();
    assert!(requests.len() > 1 && requests.iter().all(|it| it.header("authorization").is_none()));
    assert!(own.server.requests().is_empty());
}

#[test]
fn a_bundle_is_stored_with_its_hash_and_another_way_can_replace_it() {
    let config = json!({ "command": "${__dirname}/run" });
    let server = json!({ "type": "binary", "entry_point": "run", "mcp_config": config });
    let manifest = json!({ "name": "other", "server": server }).to_string();
    let bytes = crate::bundle::zip(&[("manifest.json", 0, &manifest), ("run", 0, "#!/bin/sh\n")]);
    let hash = json!({ "fileSha256": hex::encode(Sha256::digest(&bytes)) });
    let host = HttpServer::start(move |_, out| out.bytes(&bytes));
    let (sandbox, registry) = published();
    let mut server = version("2.0.0");
    server["packages"].as_array_mut().unwrap().push(package("mcpb", &host.url("/w.mcpb"), hash));
    registry.publish(server);
    add(&sandbox, " --via mcpb").ok();
    assert!(written(&sandbox, "weather").to_string().contains("/run"));
    sandbox.rigger("sync --check").ok();
    add(&sandbox, " --via npm").ok();
    assert_eq!(command_line(&sandbox), "npx -y @acme/weather@2.0.0");
}

#[test]
fn a_server_picked_in_a_search_is_asked_about_once() {
    let (sandbox, _registry) = published();
    let terminal = Terminal::start(&sandbox, &format!("search forecasts {HERE}"));
    let terminal = terminal.answers("Entries to install", " \r").answers("Where it is kept", ENTER);
    terminal.answers("Apply this", "y\r").end().ok();
    assert_eq!(written(&sandbox, "weather")["env"], json!({ "DSN": "${env:DSN}" }));
}

#[test]
fn another_name_lasts_through_an_update() {
    let (sandbox, registry) = published();
    add(&sandbox, " --as sky").ok();
    write(sandbox.project.join("server.json"), npm_server("com.acme/sea", "1.0.0", "").to_string());
    sandbox.rigger(&format!("install ./server.json --as tide {HERE} --yes")).ok();
    registry.publish(version("1.1.0"));
    update(&sandbox, "").ok();
    sandbox.rigger("sync --check").ok();
    assert_eq!(written(&sandbox, "sky")["args"][1], "@acme/weather@1.1.0");
    assert_eq!(written(&sandbox, "tide")["args"][1], "@acme/sea@1.0.0");
}
