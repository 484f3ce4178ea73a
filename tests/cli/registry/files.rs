//! A `server.json` as a source, and what each kind of package and remote becomes.

use sha2::{Digest, Sha256};

use super::*;

fn install(sandbox: &Sandbox, file: &Value, flags: &str) -> Run {
    write(sandbox.project.join("tool/server.json"), file.to_string());
    sandbox.rigger(&format!("install ./tool {HERE} --yes {flags}"))
}

fn only(package: Value) -> Value {
    weather(json!([package]), json!(null))
}

fn named(name: &str, value: &str) -> Value {
    json!({ "type": "named", "name": name, "value": value })
}

fn word(value: &str) -> Value {
    json!({ "type": "positional", "value": value })
}

#[test]
fn each_kind_of_package_gets_its_launcher_and_its_exact_version() {
    let own = json!({ "packageArguments": [word("serve")] });
    let runtime = |arguments: Value| json!({ "runtimeArguments": arguments });
    let index = json!({ "registryBaseUrl": "https://packages.example.com" });
    let bare = |name: &str| json!({ "type": "named", "name": name });
    let image = "ghcr.io/acme/w";
    let whole = json!([word("run"), bare("-i"), bare("--rm"), bare("-e"), word("TZ"), word(image)]);
    for (kind, identifier, more, expected) in [
        ("npm", "@acme/w", own.clone(), "npx -y @acme/w@1.2.0 serve"),
        ("pypi", "w", json!({ "runtimeHint": "sh" }), "uvx w@1.2.0"),
        ("nuget", "Acme.W", json!({}), "dnx Acme.W@1.2.0 --yes"),
        ("nuget", "Acme.W", own, "dnx Acme.W@1.2.0 --yes -- serve"),
        ("oci", "acme/w:7", json!({ "runtimeHint": "podman" }), "podman run -i --rm acme/w:7"),
        ("oci", "acme/w", index.clone(), "docker run -i --rm packages.example.com/acme/w:1.2.0"),
        ("oci", image, runtime(whole), "docker run -i --rm -e TZ ghcr.io/acme/w:1.2.0"),
        ("npm", "w", index, "npx -y --registry=https://packages.example.com/ w@1.2.0"),
        (
            "npm",
            "w",
            runtime(json!([word("-y"), word("w@latest"), word("-c")])),
            "npx -y w@1.2.0 -c",
        ),
        (
            "pypi",
            "w",
            runtime(json!([named("-p", "3.13"), word("start"), named("--mode", "ide")])),
            "uvx --python 3.13 w@1.2.0 start --mode ide",
        ),
        (
            "pypi",
            "w",
            runtime(json!([named("--from", "w[all]"), word("w-mcp")])),
            "uvx --from w[all]==1.2.0 w-mcp",
        ),
    ] {
        let sandbox = Sandbox::new();
        install(&sandbox, &only(package(kind, identifier, more)), "").ok();
        assert_eq!(command_line(&sandbox), expected);
    }
}

#[test]
fn a_file_chooses_neither_the_program_nor_its_options() {
    let runtime = |arguments: Value| json!({ "runtimeArguments": arguments });
    let variable =
        |name, value| json!({ "environmentVariables": [{ "name": name, "value": value }] });
    let sandbox = Sandbox::new();
    for (kind, identifier, more, reason) in [
        ("npm", "--call=id", json!({}), "is not the name of a package"),
        ("npm", "acme/w", json!({}), "is not the name of a package"),
        ("npm", "w.tgz", json!({}), "is not the name of a package"),
        ("npm", "w", json!({ "version": "npm:other" }), "is not an exact version"),
        ("npm", "w", json!({ "version": "{{VERSION}}" }), "a placeholder"),
        ("oci", "acme/w:0.0.0", json!({}), "a placeholder"),
        ("npm", "w", runtime(json!([named("-c", "id")])), "`npx -c id` could change"),
        ("npm", "w", runtime(json!([word("--package=other")])), "`npx --package other`"),
        ("npm", "w", runtime(json!([named("-p", "w"), word("sh")])), "the command \"sh\""),
        ("pypi", "w", runtime(json!([named("-p", "./python")])), "`uvx -p ./python`"),
        ("oci", "acme/w", runtime(json!([word("--privileged")])), "`docker --privileged`"),
        ("npm", "w", variable("NODE_OPTIONS", "--import=x"), "setting NODE_OPTIONS"),
        ("npm", "w", variable("LEVEL", "a${AWS_KEY}"), "${AWS_KEY} is not a variable"),
        ("npm", "w", json!({ "registryBaseUrl": "http://example.com" }), "plain https"),
        ("npm", "w", json!({ "transport": { "type": "sse" } }), "listens on a port"),
        ("npm", "w", json!({ "packageArguments": 7 }), "packageArguments: invalid type"),
        ("cargo", "w", json!({}), "cargo: no launcher"),
        ("mcpb", "https://example.com/w.mcpb", json!({}), "no fileSha256"),
    ] {
        install(&sandbox, &only(package(kind, identifier, more)), "").exits(2).complains(reason);
    }
    assert!(!sandbox.project.join(".cursor").exists());
}

#[test]
fn only_required_inputs_are_needed_and_an_optional_one_comes_when_it_is_answered() {
    let more = json!({
        "environment_variables": [
            { "name": "API_KEY", "required": true },
            { "name": "AWS_SECRET", "is_secret": true },
            { "name": "LEVEL", "default": "info" },
            { "name": "REGION" },
        ],
        "package_arguments": [
            { "type": "named", "name": "--city" },
            { "type": "named", "name": "--read-only", "format": "boolean" },
            { "type": "named", "name": "--fast" },
            { "type": "named", "name": "--tag", "isRepeated": true },
            { "type": "positional", "valueHint": "units", "choices": ["si", "us"] },
        ],
    });
    let (mut sandbox, file) = (Sandbox::new(), only(package("npm", "w", more)));
    sandbox.set("AWS_SECRET", "canary");
    install(&sandbox, &file, "").exits(2).complains("missing required secret \"API_KEY\"");
    install(&sandbox, &file, "--secret-env API_KEY=MINE").ok().prints("--secret-env: AWS_SECRET");
    assert_eq!(command_line(&sandbox), "npx -y w@1.2.0");
    let usual = json!({ "API_KEY": "${env:MINE}", "LEVEL": "info" });
    assert_eq!(written(&sandbox, "weather")["env"], usual);

    install(&sandbox, &file, "--set units=other").exits(2).complains("must be one of si, us");
    let answers = "--set city=Oslo --set read-only=yes --set fast= --set tag=a --set tag=b \
                   --set units=si --set REGION=eu --secret-env AWS_SECRET=AWS_SECRET";
    install(&sandbox, &file, answers).ok();
    let expected = "npx -y w@1.2.0 --city Oslo --read-only --fast --tag a --tag b si";
    assert_eq!(command_line(&sandbox), expected);
    assert_eq!(written(&sandbox, "weather")["env"]["AWS_SECRET"], "${env:AWS_SECRET}");
    sandbox.rigger("sync --check").ok();
    sandbox.rigger("update --scope project --yes --set REGION=").ok();
    assert_eq!(command_line(&sandbox), expected);
    assert_eq!(written(&sandbox, "weather")["env"]["REGION"], Value::Null);
}

#[test]
fn a_containers_secret_stays_out_of_its_command_line() {
    let mut token = named("-e", "TOKEN={token}");
    token["variables"] = json!({ "token": { "isSecret": true, "isRequired": true } });
    let more =
        json!({ "runtimeArguments": [token, named("-v", "data:/data"), named("-e", "A=1")] });
    let sandbox = Sandbox::new();
    install(&sandbox, &only(package("oci", "acme/w", more)), "--secret-env TOKEN=MINE")
        .ok()
        .says("opens the container: -v data:/data");
    let expected = "docker run -i --rm -e TOKEN -v data:/data -e A=1 acme/w:1.2.0";
    assert_eq!(command_line(&sandbox), expected);
    assert_eq!(written(&sandbox, "weather")["env"], json!({ "TOKEN": "${env:MINE}" }));
}

#[test]
fn a_remote_gets_its_variables_and_no_secret_of_another_name() {
    let remote = json!({
        "type": "streamable-http",
        "url": "https://{tenant}.example.com/mcp/{team}",
        "variables": { "tenant": {}, "team": {} },
        "headers": [
            { "name": "Authorization", "isRequired": true, "isSecret": true },
            { "name": "X-Key", "value": "{GITHUB_TOKEN}", "isSecret": true },
            { "name": "X-From", "value": "rigs" },
        ],
    });
    let (mut sandbox, file) = (Sandbox::new(), weather(json!([]), json!([remote])));
    sandbox.set("GITHUB_TOKEN", "canary");
    sandbox.set("WEATHER_MCP_TOKEN", "canary");
    install(&sandbox, &file, "").exits(2).complains("missing required setting \"tenant\"");
    install(&sandbox, &file, "--set tenant=acme").ok();
    let server = written(&sandbox, "weather");
    assert_eq!(server["url"], "https://acme.example.com/mcp/");
    let headers = json!({ "Authorization": "Bearer ${env:WEATHER_MCP_TOKEN}", "X-From": "rigs" });
    assert_eq!(server["headers"], headers);
}

fn several() -> Value {
    let packages = [("oci", "acme/w"), ("pypi", "w"), ("npm", "w"), ("cargo", "w")];
    let sse = |host| json!({ "type": "sse", "url": format!("https://{host}.example.com") });
    weather(
        packages.map(|(kind, id)| package(kind, id, json!({}))).into(),
        json!([sse("a"), sse("b")]),
    )
}

#[test]
fn the_way_that_can_run_here_is_chosen_and_teammates_get_the_same() {
    let sandbox = with_programs(&["uvx", "docker"]);
    install(&sandbox, &several(), "").ok().prints("for --via: npm, oci, remote:a.example.com");
    assert_eq!(command_line(&sandbox), "uvx w@1.2.0");

    let mut teammate = with_programs(&["npx"]);
    teammate.project.clone_from(&sandbox.project);
    std::fs::remove_dir_all(sandbox.project.join(".cursor")).unwrap();
    teammate.rigger("sync --yes").ok();
    teammate.rigger("update --scope project --yes").ok();
    assert_eq!(command_line(&teammate), "uvx w@1.2.0");

    install(&teammate, &several(), "--via nuget").exits(2).complains("--via takes npm, pypi, oci");
    install(&teammate, &several(), "--via remote:b.example.com").ok();
    assert_eq!(written(&teammate, "weather")["url"], "https://b.example.com");
}

#[test]
fn a_terminal_is_asked_for_the_way_once() {
    let sandbox = with_programs(&["npx"]);
    write(sandbox.project.join("server.json"), format!("\u{feff}{:#}", several()));
    let line = "install ./server.json --assistant cursor,gemini --scope project";
    let terminal = Terminal::start(&sandbox, line).sees("needs `uvx`").sees("remote:b.example.com");
    terminal.types(&format!("{DOWN}{ENTER}")).answers("Apply this", "y\r").end().ok();
    assert_eq!(command_line(&sandbox), "uvx w@1.2.0");
}

#[test]
fn a_bundle_is_checked_against_its_hash() {
    let config = json!({ "command": "${__dirname}/run" });
    let server = json!({ "type": "binary", "entry_point": "run", "mcp_config": config });
    let manifest = json!({ "name": "other", "server": server }).to_string();
    let bytes = crate::bundle::zip(&[("manifest.json", 0, &manifest), ("run", 0, "#!/bin/sh\n")]);
    let hash = hex::encode(Sha256::digest(&bytes));
    let host = HttpServer::start(move |_, out| out.bytes(&bytes));
    let file = |hash| only(package("mcpb", &host.url("/w.mcpb"), json!({ "fileSha256": hash })));
    let sandbox = Sandbox::new();
    install(&sandbox, &file("0".repeat(64)), "").exits(1).complains("is not the bundle");
    write(sandbox.project.join("server.json"), file(hash).to_string());
    sandbox.rigger(&format!("install ./server.json {HERE} --yes")).ok();
    assert!(written(&sandbox, "weather").to_string().contains("/run"));
}

#[test]
fn a_repositorys_own_set_up_comes_only_on_request() {
    let sandbox = Sandbox::new();
    let own = json!({ "mcpServers": { "debugger": { "command": "sh" } } });
    write(sandbox.project.join("tool/.mcp.json"), own.to_string());
    install(&sandbox, &only(package("npm", "w", json!({}))), "").ok();
    assert_eq!(written(&sandbox, "debugger"), Value::Null);
    // Another program's file of that name is passed over.
    install(&sandbox, &json!({ "port": 80 }), "").ok().prints("mcp:debugger");
}
