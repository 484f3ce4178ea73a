//! Pins from the real `npm` and `uv`, against mock indexes on loopback.

use serde_json::{Value, json};

use crate::clients::{self, codex, copilot, gemini, opencode};
use crate::support::http_server::HttpServer;
use crate::support::registry::MockRegistry;
use crate::support::sandbox::{Sandbox, files_containing, read_json, write};

const TOKEN: &str = "canary-51d0c4";

fn sandbox() -> Sandbox {
    let mut sandbox = clients::sandbox();
    let uv = clients::node_modules().with_file_name("uv").join("bin");
    let path = [uv].into_iter().chain(std::env::split_paths(&sandbox.env["PATH"]));
    sandbox.set("PATH", std::env::join_paths(path).unwrap());
    sandbox.set("RIGGER_LOOKUP_TIMEOUT", "120");
    sandbox.set("INDEX_TOKEN", TOKEN);
    sandbox.env.remove("npm_config_offline");
    sandbox
}

/// Syncs a server for each request, and returns the command lines that opencode gets.
fn pin(sandbox: &Sandbox, launcher: &str, requests: &[&[&str]]) -> Vec<String> {
    let mut manifest = "assistants = [\"opencode\"]\n".to_owned();
    for (index, args) in requests.iter().enumerate() {
        manifest += &format!("[servers.s{index}]\ncommand = \"{launcher}\"\nargs = {args:?}\n");
    }
    write(sandbox.project.join("rigger.toml"), manifest);
    sandbox.rigger("sync -y").ok().never_says(TOKEN);
    let config = read_json(sandbox.project.join("opencode.json"));
    let line = |server: &Value| {
        let words = server["command"].as_array().unwrap()[1..].iter();
        Vec::from_iter(words.filter_map(Value::as_str)).join(" ")
    };
    config["mcp"].as_object().unwrap().values().map(line).collect()
}

/// A package whose scripts would fail the command that ran them.
fn tarball(version: &str) -> Vec<u8> {
    let scripts = json!({ "prepack": "exit 1", "prepare": "exit 1", "install": "exit 1" });
    let file = json!({ "name": "@acme/docs", "version": version, "scripts": scripts }).to_string();
    let mut header = tar::Header::new_gnu();
    header.set_size(file.len() as u64);
    header.set_mode(0o644);
    let gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    let mut archive = tar::Builder::new(gzip);
    archive.append_data(&mut header, "package/package.json", file.as_bytes()).unwrap();
    archive.into_inner().unwrap().finish().unwrap()
}

fn npm_registry(latest: &'static str) -> HttpServer {
    HttpServer::start(move |request, out| {
        if let Some(version) = request.path().strip_prefix("/files/") {
            return out.bytes(&tarball(version));
        }
        if !request.path().ends_with("docs") {
            return out.json(404, &json!({}));
        }
        let (mut versions, mut time) = (json!({}), json!({}));
        for version in ["1.10.0", "1.9.0", "1.11.0", "2.0.0", "2.1.0", "3.0.0-rc.1"] {
            let url = format!("http://{}/files/{version}", request.header("host").unwrap());
            versions[version] =
                json!({ "name": "@acme/docs", "version": version, "dist": { "tarball": url } });
            time[version] = format!("202{}-01-01T00:00:00Z", &version[..1]).into();
        }
        versions["1.11.0"]["deprecated"] = "broken".into();
        let tags = json!({ "latest": latest, "next": "3.0.0-rc.1" });
        out.json(
            200,
            &json!({ "name": "@acme/docs", "dist-tags": tags, "versions": versions, "time": time }),
        );
    })
}

#[test]
fn npm_resolves_through_the_users_mirror_and_not_the_projects() {
    let (sandbox, mirror, other) = (sandbox(), npm_registry("2.0.0"), npm_registry("2.1.0"));
    let npmrc = |server: &HttpServer| {
        let url = server.url("/");
        format!("registry={url}\n{}:_authToken=${{INDEX_TOKEN}}\n", &url["http:".len()..])
    };
    write(sandbox.home.join(".npmrc"), npmrc(&mirror));
    write(sandbox.project.join(".npmrc"), npmrc(&other));
    write(sandbox.project.join("package.json"), "{}");
    let requests: [&[&str]; 5] = [
        &["-y", "@acme/docs"],
        &["@acme/docs@^1"],
        &["@acme/docs@>=1 <3"],
        &["@acme/docs@next"],
        &["@acme/missing"],
    ];
    assert_eq!(
        pin(&sandbox, "npx", &requests),
        [
            "-y @acme/docs@2.0.0",
            "@acme/docs@1.10.0",
            "@acme/docs@2.0.0",
            "@acme/docs@3.0.0-rc.1",
            "@acme/missing"
        ]
    );
    let bearer = format!("Bearer {TOKEN}");
    assert!(mirror.requests().iter().all(|it| it.header("authorization") == Some(&bearer)));
    assert!(other.requests().is_empty());

    // A registry that the command line names is asked, without the mirror's token.
    let flag = format!("--registry={}", other.url("/"));
    assert_eq!(pin(&sandbox, "npx", &[&[&flag, "@acme/docs"]]), [flag + " @acme/docs@2.1.0"]);
    assert!(other.requests().iter().all(|it| it.header("authorization").is_none()));
    assert!(files_containing(&sandbox.project, TOKEN).is_empty());

    write(sandbox.home.join(".npmrc"), npmrc(&mirror) + "before=2021-06-01\n");
    assert_eq!(pin(&sandbox, "npx", &[&["@acme/docs"]]), ["@acme/docs@1.10.0"]);
}

/// It has wheels of 1.0 and 1.1, and only the source of 1.2.
fn python_index() -> HttpServer {
    HttpServer::start(|request, out| {
        let wheel = |version| {
            let file = format!("docs-{version}-py3-none-any.whl");
            format!("<a href=\"/files/{file}\" data-core-metadata=\"true\">{file}</a>")
        };
        match request.path() {
            "/simple/docs/" => {
                let source = "<a href=\"/files/docs-1.2.tar.gz\">docs-1.2.tar.gz</a>";
                let page = wheel("1.0") + &wheel("1.1") + source;
                out.send(200, &[("Content-Type", "text/html")], &page);
            }
            path if path.ends_with(".whl.metadata") => {
                let version = path.split('-').nth(1).unwrap();
                let head = format!("Metadata-Version: 2.1\nName: docs\nVersion: {version}\n");
                out.send(200, &[], &(head + "Provides-Extra: all\nRequires-Dist: absent\n"));
            }
            _ => out.send(404, &[], ""),
        }
    })
}

#[test]
fn uv_resolves_through_the_users_index_and_builds_nothing() {
    let (sandbox, index, other) = (sandbox(), python_index(), python_index());
    let config = |url: String| format!("[[index]]\nurl = \"{url}\"\ndefault = true\n");
    let signed_in = index.url("/simple").replace("://", &format!("://ann:{TOKEN}@"));
    write(sandbox.home.join(".config/uv/uv.toml"), config(signed_in));
    write(sandbox.project.join("uv.toml"), config(other.url("/simple")));
    let requests: [&[&str]; 4] = [
        &["docs"],
        &["--from", "docs[all]<1.1", "serve"],
        &["-p", "3.12", "docs@latest"],
        &["missing"],
    ];
    assert_eq!(
        pin(&sandbox, "uvx", &requests),
        ["docs@1.1", "--from docs[all]==1.0 serve", "-p 3.12 docs@1.1", "missing"]
    );
    let requests = index.requests();
    assert!(requests.iter().any(|it| it.header("authorization").is_some()));
    assert!(requests.iter().all(|it| !it.path().ends_with(".tar.gz")), "{requests:?}");
    assert!(other.requests().is_empty());
}

/// With no network, `npx` takes the reference server from the project's `node_modules`.
#[test]
fn a_published_server_starts_from_its_server_json_in_every_client() {
    const PACKAGE: &str = "@modelcontextprotocol/server-everything";
    let mut sandbox = clients::sandbox();
    sandbox.git(&sandbox.project, "init -q");
    write(sandbox.project.join("package.json"), "{}");
    for path in [PACKAGE, ".bin/mcp-server-everything"] {
        let link = sandbox.project.join("node_modules").join(path);
        std::fs::create_dir_all(link.parent().unwrap()).unwrap();
        rigger::testing::platform::symlink(&clients::node_modules().join(path), &link).unwrap();
    }
    let published = read_json(clients::node_modules().join(PACKAGE).join("package.json"));
    let (name, version) = (published["mcpName"].as_str().unwrap(), &published["version"]);
    let transport = json!({ "type": "stdio" });
    let package = json!({
        "registryType": "npm", "identifier": PACKAGE, "version": version, "transport": transport,
    });
    let registry = MockRegistry::of(&mut sandbox);
    registry.publish(json!({
        "name": name, "version": version, "description": "Reference", "packages": [package],
    }));
    let assistants = "--assistant claude,opencode,codex,gemini,copilot";
    sandbox.rigger(&format!("mcp add {name} {assistants} -y")).ok().never_says("unpinned");
    let exact = format!("{PACKAGE}@{}", version.as_str().unwrap());
    // Claude Code starts `npx` only in a folder that its user has trusted.
    let mut state = read_json(sandbox.home.join(".claude.json"));
    state["projects"][sandbox.project.to_str().unwrap()] =
        json!({ "hasTrustDialogAccepted": true });
    write(sandbox.home.join(".claude.json"), state.to_string());
    clients::run(&sandbox, "claude mcp list").ok().says(&exact).says("Connected");
    for servers in [opencode::servers, codex::servers, gemini::servers, copilot::servers] {
        servers(&sandbox).assert_connected(&["everything"]);
    }
}
