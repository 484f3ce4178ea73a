//! Installing bundles.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::bundle::zip;
use crate::support::catalog::TestCatalog;
use crate::support::http_server::HttpServer;
use crate::support::sandbox::*;
use crate::support::{double, fake_claude};

const INSTALL: &str = "install ./weather.mcpb --assistant opencode --yes";
const LINK: u32 = 0o120_777;

fn manifest(config: Value) -> Value {
    let server = json!({"type": "binary", "entry_point": "bin/run", "mcp_config": config});
    json!({"name": "weather", "server": server})
}

fn plain() -> Value {
    manifest(json!({"command": "${__dirname}/bin/run"}))
}

/// As Windows zips it: the entry point has no mode.
fn bundle(manifest: &Value, more: &[(&str, u32, &str)]) -> Vec<u8> {
    let (manifest, server) = (manifest.to_string(), double::path().display());
    let script = format!("#!/bin/sh\nexec '{server}' mcp-server \"$@\"\n");
    zip(&[&[("manifest.json", 0, manifest.as_str()), ("bin/run", 0, &script)], more].concat())
}

fn holding(manifest: &Value, more: &[(&str, u32, &str)]) -> Sandbox {
    let sandbox = Sandbox::new();
    write(sandbox.project.join("weather.mcpb"), bundle(manifest, more));
    sandbox
}

fn stored(home: &Path) -> Vec<PathBuf> {
    let folders = fs::read_dir(home.join(".config/agent-rigger/store")).into_iter().flatten();
    folders.map(|folder| folder.unwrap().path()).collect()
}

fn entry(sandbox: &Sandbox) -> Value {
    read_json(sandbox.home.join(".config/opencode/opencode.json"))["mcp"]["weather"].clone()
}

#[track_caller]
fn assert_refused(sandbox: &Sandbox, flags: &str, code: i32, cause: &str) {
    sandbox.rigger(&format!("{INSTALL} {flags}")).exits(code).says(cause);
    assert_eq!(fs::read_dir(&sandbox.home).unwrap().count(), 0);
}

#[test]
fn a_bundle_is_installed_checked_updated_undone_and_removed_like_any_server() {
    let more =
        [("tool", 0o100_755, "t"), ("data", 0o100_644, "one"), ("bin/data", LINK, "../data")];
    let sandbox = holding(&plain(), &more);
    fake_claude::install(&sandbox);
    sandbox.rigger("install ./weather.mcpb --assistant claude,opencode --yes").ok();
    let [first] = stored(&sandbox.home).try_into().unwrap();
    let files = snapshot(&first);
    assert!(files["bin/run"].starts_with("executable: "));
    assert_eq!(
        [&files["tool"], &files["data"], &files["bin/data"]],
        ["executable: t", "one", "one"]
    );
    assert_eq!(entry(&sandbox)["command"], json!([first.join("bin/run")]));
    sandbox.rigger("mcp test").ok().says("2 passed");
    sandbox.rigger("update --yes").ok();
    assert_eq!(stored(&sandbox.home), [first.as_path()]);

    write(sandbox.project.join("weather.mcpb"), bundle(&plain(), &[("data", 0, "two")]));
    sandbox.rigger("update --yes").ok();
    let [second] = stored(&sandbox.home).try_into().unwrap();
    assert_eq!(read(second.join("data")), "two");
    sandbox.rigger("mcp test").ok().says("2 passed");
    sandbox.rigger("undo --yes").ok();
    assert_eq!((stored(&sandbox.home), snapshot(&first)), (vec![first.clone()], files));

    write(first.join("data"), "edited");
    sandbox.rigger("check").exits(3).says("data");
    write(first.join("data"), "one");
    sandbox.rigger("remove weather --yes").ok();
    assert!(stored(&sandbox.home).is_empty() && !sandbox.home.join(".config/opencode").exists());
}

#[test]
fn an_update_that_only_fixes_line_ends_arrives() {
    let sandbox = holding(&plain(), &[("script", 0, "#!/bin/sh\r\n")]);
    sandbox.rigger(INSTALL).ok();
    write(sandbox.project.join("weather.mcpb"), bundle(&plain(), &[("script", 0, "#!/bin/sh\n")]));
    sandbox.rigger("update --yes").ok();
    assert_eq!(read(stored(&sandbox.home)[0].join("script")), "#!/bin/sh\n");
}

#[test]
fn a_dry_run_writes_nothing_not_even_a_temporary_file() {
    let mut sandbox = holding(&plain(), &[]);
    sandbox.set("TMPDIR", sandbox.root.join("absent"));
    fs::rename(sandbox.project.join("weather.mcpb"), sandbox.project.join("old.DXT")).unwrap();
    sandbox.rigger("install old.DXT --assistant opencode --dry-run").ok().says("mcp:weather");
    assert_eq!(fs::read_dir(&sandbox.home).unwrap().count(), 0);
}

fn with_options() -> Value {
    let args = ["${user_config.folders}", "--limit=${user_config.limit}", "${DOWNLOADS}${/}x"];
    let env = json!({"LEVEL": "${user_config.level}", "DATA": "${user_config.data}",
        "LOUD": "${user_config.loud}", "KEY": "${user_config.api-key}"});
    let mut manifest = manifest(json!({"command": "bin/run", "args": args, "env": env}));
    manifest["user_config"] = json!({
        "folders": {"type": "directory", "multiple": true, "required": true},
        "limit": {"type": "number", "min": 1, "max": 9, "default": 5},
        "level": {"type": "string"},
        "data": {"type": "file", "default": "${HOME}/data-${user_config.limit}"},
        "loud": {"type": "boolean", "default": false},
        "api-key": {"type": "string", "sensitive": true},
    });
    manifest
}

#[test]
fn options_and_their_defaults_are_filled_in_and_no_placeholder_is_left() {
    let mut sandbox = holding(&with_options(), &[]);
    let home = sandbox.home.display().to_string();
    sandbox.rigger(&format!("{INSTALL} --set folders=/a --set 'folders=/$&'")).ok();
    let found = entry(&sandbox);
    let arguments = json!(["/a", "/$&", "--limit=5", format!("{home}/Downloads/x")]);
    assert_eq!(json!(found["command"].as_array().unwrap()[1..]), arguments);
    let environment = json!({"DATA": format!("{home}/data-5"), "LOUD": "false", "KEY": ""});
    assert_eq!(found["environment"], environment);

    sandbox.set("MY_KEY", "open-sesame");
    sandbox.rigger(&format!("{INSTALL} --secret-env api-key=MY_KEY --set loud=yes")).ok();
    let found = &entry(&sandbox)["environment"];
    assert_eq!([&found["KEY"], &found["LOUD"]], ["{env:MY_KEY}", "true"]);
    assert!(files_containing(&sandbox.root, "open-sesame").is_empty());
}

#[test]
fn a_missing_or_bad_answer_is_refused_by_name() {
    let sandbox = holding(&with_options(), &[]);
    assert_refused(&sandbox, "", 2, "missing required setting \"folders\"");
    for (flag, cause) in [
        ("limit=10", "limit: must be at most 9"),
        ("loud=maybe", "loud: must be true or false"),
        ("api-key=x", "\"api-key\" is a secret"),
    ] {
        assert_refused(&sandbox, &format!("--set folders=/a --set {flag}"), 2, cause);
    }
}

#[test]
fn a_bundle_that_cannot_run_is_refused_before_anything_is_written() {
    let with_argument = |word: &str| manifest(json!({"command": "bin/run", "args": [word]}));
    let mut circular = with_argument("${user_config.a}");
    circular["user_config"] = json!({"a": {"default": "${user_config.a}"}});
    let mut elsewhere = plain();
    elsewhere["compatibility"] = json!({"platforms": ["win32"]});
    for (manifest, cause) in [
        (with_argument("${BUNDLE_DIR}/a"), "the unknown variable ${BUNDLE_DIR}"),
        (with_argument("${user_config.a}"), "there is no option \"a\""),
        (circular, "the default of \"a\""),
        (manifest(json!({"command": "${__dirname}/../sh"})), "is not in the bundle"),
        (elsewhere, "the entry is made for: win32"),
    ] {
        assert_refused(&holding(&manifest, &[]), "--force", 1, cause);
    }
    assert_refused(&holding(&plain(), &[("out", LINK, "../x")]), "", 1, "outside the bundle");
}

#[test]
fn damage_and_a_broken_signature_are_refused_and_an_intact_one_is_not() {
    let sandbox = holding(&plain(), &[("data", 0, "precious")]);
    let path = sandbox.project.join("weather.mcpb");
    let spoil = |from: &[u8], byte| {
        let mut bytes = fs::read(&path).unwrap();
        let at = memchr::memmem::find(&bytes, from).unwrap();
        bytes[at] = byte;
        write(&path, bytes);
    };
    spoil(b"precious", b'X');
    assert_refused(&sandbox, "", 1, "data: damaged");
    spoil(b"Xrecious", b'p');
    sandbox.rigger("bundle sign weather.mcpb --self-signed").ok();
    spoil(b"precious", b'X');
    sandbox.rigger(&format!("{INSTALL} --force")).exits(1).says("signature is broken");
    spoil(b"Xrecious", b'p');
    sandbox.rigger(INSTALL).ok();
}

#[test]
fn the_scan_passes_over_dependencies_only() {
    let token = format!("ghp_{}", "q7Lm2ZxR9".repeat(4));
    assert_refused(&holding(&plain(), &[("src/a.js", 0, &token)]), "", 1, "src/a.js:1: a GitHub");
    holding(&plain(), &[("node_modules/a/test.js", 0, &token)]).rigger(INSTALL).ok();
}

fn node_bundle() -> Sandbox {
    let mut manifest = manifest(json!({"command": "node", "args": ["bin/run"]}));
    manifest["server"]["type"] = "node".into();
    manifest["compatibility"] = json!({"runtimes": {"node": ">=20"}});
    let mut sandbox = holding(&manifest, &[]);
    sandbox.set("PATH", sandbox.bin.clone());
    sandbox
}

fn provide_node(sandbox: &Sandbox, version: &str) {
    write_executable(sandbox.bin.join("node"), format!("#!/bin/sh\necho v{version}\n"));
}

#[test]
fn the_runtime_must_be_there_in_a_version_that_fits() {
    let sandbox = node_bundle();
    assert_refused(&sandbox, "", 1, "needs `node`, which is not on PATH");
    provide_node(&sandbox, "18.19.0");
    assert_refused(&sandbox, "", 1, "needs node >=20, but");
    sandbox.rigger(&format!("{INSTALL} --force --dry-run")).ok().says("is 18.19.0");
    provide_node(&sandbox, "22.1.0");
    sandbox.rigger(INSTALL).ok();
}

#[test]
fn a_project_stays_portable_and_is_checked_without_the_runtime() {
    let mut sandbox = node_bundle();
    provide_node(&sandbox, "22.1.0");
    let bytes = fs::read(sandbox.project.join("weather.mcpb")).unwrap();
    sandbox.rigger(&format!("{INSTALL} --assistant claude --scope project")).ok();
    assert!(read(sandbox.project.join("rigger.lock")).contains(&sha256(&bytes)));
    assert!(read(sandbox.project.join(".mcp.json")).contains("\"${HOME}/.config/agent-rigger/"));
    assert!(files_containing(&sandbox.project, sandbox.root.to_str().unwrap()).is_empty());
    let committed = snapshot(&sandbox.project);

    let home = sandbox.root.join("teammate");
    sandbox.set("RIGGER_HOME", &home);
    fs::remove_file(sandbox.bin.join("node")).unwrap();
    sandbox.rigger("sync --check").ok();
    sandbox.rigger("check").ok().says("is not on this machine yet; `rigger sync` installs it");
    sandbox.rigger("doctor").exits(3).says("/store/weather-");
    sandbox.rigger("remove weather --scope project --dry-run").ok().says("mcp:weather");
    sandbox.rigger("sync --yes").exits(1).says("needs `node`");
    provide_node(&sandbox, "22.1.0");
    sandbox.rigger("sync --yes").ok();
    assert_eq!((stored(&home).len(), snapshot(&sandbox.project)), (1, committed));

    write(sandbox.project.join("weather.mcpb"), bundle(&plain(), &[]));
    sandbox.rigger("sync --yes").exits(2).says("has changed since it was recorded");
}

#[test]
fn a_shared_bundle_stays_while_another_projects_records_are_missing() {
    let sandbox = holding(&plain(), &[]);
    fs::create_dir(sandbox.root.join("other")).unwrap();
    sandbox.rigger(&format!("{INSTALL} --project ../other")).ok();
    sandbox.rigger(&format!("{INSTALL} --scope project")).ok();
    fs::remove_dir_all(sandbox.home.join(".config/agent-rigger/projects")).unwrap();
    let remove = "remove --all --scope project --yes";
    sandbox.rigger(remove).exits(2).says("run `rigger sync` in");
    sandbox.rigger("sync --project ../other --yes").ok();
    sandbox.rigger(remove).ok();
    assert_eq!(stored(&sandbox.home).len(), 1);
}

fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

#[test]
fn a_catalog_may_ship_a_bundle_but_name_no_file_outside_itself() {
    let sandbox = Sandbox::new();
    let (repository, bytes) = (sandbox.root.join("repository"), bundle(&plain(), &[]));
    write(repository.join("outside.mcpb"), &bytes);
    let mut catalog = TestCatalog::at(&repository.join("team"));
    catalog.file("bundles/w.mcpb", &bytes);
    let mut install = |fields: Value| {
        catalog.entry("mcp:weather", fields);
        sandbox.commit(&repository);
        sandbox.rigger(&format!("install {} --assistant opencode --yes", catalog.path()))
    };
    for path in ["../outside.mcpb".into(), repository.join("outside.mcpb")] {
        install(json!({"bundle": path})).exits(1).says("outside");
    }
    let url = format!("file://{}/outside.mcpb", repository.display());
    install(json!({"bundle": url, "sha256": sha256(&bytes)})).exits(1).says("https");
    install(json!({"bundle": "bundles/w.mcpb", "sha256": sha256(b"")})).exits(1).says("sha256");
    assert!(stored(&sandbox.home).is_empty());
    install(json!({"bundle": "./bundles/w.mcpb", "sha256": sha256(&bytes)})).ok();
    sandbox.rigger("mcp test").ok().says("1 passed");
}

#[test]
fn a_download_is_verified_fetched_once_and_then_works_offline() {
    let (sandbox, bytes) = (Sandbox::new(), bundle(&plain(), &[]));
    let served = bytes.clone();
    let server = HttpServer::start(move |_, responder| responder.bytes(&served));
    let url = server.url("/weather.mcpb");
    let mut catalog = TestCatalog::at(&sandbox.project.join("team"));
    let install = "install ./team --assistant claude,opencode --scope project --yes";
    catalog.entry("mcp:weather", json!({"bundle": url, "sha256": sha256(b"")}));
    sandbox.rigger(install).exits(1).says(&sha256(&bytes)).says("tell the catalog's author");
    catalog.with(json!({"sha256": sha256(&bytes)}));
    sandbox.rigger(install).ok();
    fs::remove_dir_all(&stored(&sandbox.home)[0]).unwrap();
    sandbox.rigger("sync --offline --yes").ok();
    sandbox.rigger("mcp test").ok().says("2 passed");
    assert_eq!(server.requests().len(), 2);

    sandbox.rigger(&format!("install {url} --assistant opencode --scope user --yes")).ok();
    sandbox.rigger("mcp test --scope user").ok().says("1 passed");
}
