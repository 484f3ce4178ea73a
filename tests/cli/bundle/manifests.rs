//! `init`, `validate` and `info`.

use serde_json::json;

use super::{manifest, packed, position, project, zip};
use crate::support::sandbox::{Sandbox, read, read_json, snapshot, write};

#[test]
fn init_fills_a_manifest_from_package_json_that_then_packs() {
    let sandbox = Sandbox::new();
    let package = json!({
        "name": "@acme/weather", "version": "2.0.0", "license": "MIT", "main": "lib.js",
        "author": "Ada L <ada@example.com> (not a url)", "bin": {"weather": "./cli.js"},
    });
    write(sandbox.project.join("package.json"), format!("\u{feff}{package}"));
    write(sandbox.project.join("cli.js"), "");
    sandbox.rigger("bundle init -y").ok();
    let written = read_json(sandbox.project.join("manifest.json"));
    assert_eq!(written["manifest_version"], "0.2");
    assert_eq!(written["name"], "acme-weather");
    assert_eq!(written["author"], json!({"name": "Ada L", "email": "ada@example.com"}));
    assert_eq!(written["server"]["mcp_config"]["args"], json!(["${__dirname}/cli.js"]));
    sandbox.rigger("bundle validate . --strict").ok();
    sandbox.rigger("bundle pack").ok().says("my app.mcpb");
}

#[test]
fn init_makes_a_uv_server_of_a_python_project_where_the_version_allows() {
    let sandbox = Sandbox::new();
    write(
        sandbox.project.join("pyproject.toml"),
        "[project]\nname = 'w'\nauthors = [{name = 'Ada'}]",
    );
    write(sandbox.project.join("main.py"), "");
    let older = sandbox.rigger("bundle init -y --manifest-version 0.3 --dry-run").ok().json();
    assert_eq!(older["server"]["type"], "python");
    assert_eq!(older["author"]["name"], "Ada");
    sandbox.rigger("bundle init -y").ok();
    assert_eq!(read_json(sandbox.project.join("manifest.json"))["server"]["type"], "uv");
    sandbox.rigger("bundle validate --strict").ok();
}

#[test]
fn init_neither_overwrites_nor_asks_without_a_terminal() {
    let (sandbox, src) = project();
    let before = snapshot(&sandbox.project);
    sandbox.rigger("bundle init src -y").exits(1).says("--overwrite");
    sandbox.rigger("bundle init new").exits(1).says("--yes");
    assert_eq!(snapshot(&sandbox.project), before);
    sandbox.rigger("bundle init src -y --overwrite").ok();
    assert!(read(src.join("manifest.json")).contains(r#""name": "src""#));
}

#[cfg(unix)]
#[test]
fn init_asks_for_tools_and_options_on_a_terminal() {
    let sandbox = Sandbox::new();
    write(sandbox.project.join("server/index.js"), "");
    let mut command = sandbox.rigger_command("bundle init");
    command.stdin(std::process::Stdio::inherit());
    let mut session = rexpect::session::spawn_command(command, Some(30_000)).unwrap();
    for (prompt, keys) in [
        ("Name", "weather\r"),
        ("Version", "\r"),
        ("Description", "\r"),
        ("Author", "Ada\r"),
        ("License", "\r"),
        ("Kind of server", "\r"),
        ("Entry point", "\r"),
        ("A tool", "forecast\r"),
        ("What it does", "\r"),
        ("A tool", "\r"),
        ("An option", "api_key\r"),
        ("Type", "\r"),
        ("Title", "\r"),
        ("Description", "\r"),
        ("Required?", "y\r"),
        ("A secret?", "\r"),
        ("An option", "\r"),
    ] {
        session.exp_string(prompt).unwrap();
        session.send(keys).unwrap();
        session.flush().unwrap();
    }
    session.exp_string("Wrote").unwrap();
    let written = read_json(sandbox.project.join("manifest.json"));
    assert_eq!(written["tools"], json!([{"name": "forecast"}]));
    assert_eq!(written["user_config"]["api_key"]["sensitive"], true);
    assert_eq!(written["server"]["mcp_config"]["env"]["API_KEY"], "${user_config.api_key}");
    sandbox.rigger("bundle validate --strict").ok();
}

#[test]
fn both_validate_commands_take_a_manifest_a_folder_or_a_bundle() {
    let (sandbox, src) = project();
    let mut odd = manifest();
    odd["version"] = json!("one");
    write(src.join("manifest.json"), odd.to_string());
    sandbox.rigger("bundle pack src").ok().says("bundle-version");
    for command in ["validate", "bundle validate"] {
        for path in ["src", "src/manifest.json", "src.mcpb"] {
            sandbox.rigger(&format!("{command} {path}")).ok().says("bundle-version");
            let strict = sandbox.rigger(&format!("{command} {path} --strict --json")).exits(1);
            assert!(strict.json().to_string().contains("not a semantic version"));
        }
    }
    sandbox.rigger("bundle validate nowhere --json").exits(1).says("does not exist").json();
}

#[test]
fn a_web_manifest_in_a_plugin_is_not_taken_for_a_bundle() {
    let sandbox = Sandbox::new();
    write(sandbox.project.join(".claude-plugin/plugin.json"), r#"{"name": "web"}"#);
    write(sandbox.project.join("manifest.json"), r#"{"manifest_version": 3, "name": "Web"}"#);
    sandbox.rigger("validate").ok().never_says("bundle");
}

#[test]
fn validating_a_bundle_reads_all_of_it() {
    let sandbox = Sandbox::new();
    let text = manifest().to_string();
    let mut bytes = zip(&[("manifest.json", 0, &text), ("server/index.js", 0, "serve()")]);
    let content = position(&bytes, b"serve()");
    bytes[content] ^= 1;
    write(sandbox.project.join("a.mcpb"), bytes);
    sandbox.rigger("bundle validate a.mcpb").exits(1).says("server/index.js: damaged");

    write(sandbox.project.join("a.mcpb"), zip(&[("weather/manifest.json", 0, &text)]));
    sandbox.rigger("bundle validate a.mcpb").exits(1).says("found weather/manifest.json");
}

#[test]
fn info_shows_a_slightly_wrong_manifest_safely() {
    let sandbox = Sandbox::new();
    let mut slipped = manifest();
    slipped["tools"] = json!([{"name": "forecast", "description": "Rain\u{1b}[2J", "extra": 1}]);
    slipped["compatibility"] = json!({"platforms": ["darwin", "linux"]});
    slipped["user_config"] = json!({
        "key": {"type": "string", "sensitive": true, "default": "hunter2"},
        "days": {"type": "number", "title": "Days ahead", "max": 9, "default": 3},
    });
    write(
        sandbox.project.join("a.mcpb"),
        zip(&[("manifest.json", 0, &format!("\u{feff}{slipped}"))]),
    );
    let shown = sandbox.rigger("bundle info a.mcpb").ok().never_says("hunter2").never_says("\x1b");
    (shown.says("weather 1.2.3").says("darwin, linux").says("forecast  Rain").says("unsigned"))
        .says("(number, max 9, default \"3\") Days ahead");
    let data = sandbox.rigger("bundle info a.mcpb --json").ok().never_says("hunter2").json();
    assert_eq!(data["manifest"]["options"]["days"]["default"], 3);
    assert_eq!(data["signature"], json!({"status": "unsigned"}));
}

#[test]
fn every_command_names_a_file_that_is_no_bundle() {
    let (sandbox, bundle) = packed();
    let whole = std::fs::read(&bundle).unwrap();
    write(&bundle, &whole[..whole.len() / 2]);
    for command in ["info", "unpack", "verify", "validate", "sign --self-signed"] {
        sandbox.rigger(&format!("bundle {command} src.mcpb")).exits(1).says("not a zip file");
        sandbox.rigger(&format!("bundle {command} absent.mcpb")).exits(1).says("absent.mcpb");
    }
}
