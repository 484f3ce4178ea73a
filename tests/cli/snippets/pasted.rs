use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::{TO_PROJECT, piped, tables, token, toml};
use crate::support::sandbox::{Sandbox, files_containing, read_json, snapshot, write};

fn pasted(text: &str, flags: &str) -> Value {
    let sandbox = Sandbox::new();
    piped(&sandbox, &format!("install - {TO_PROJECT} {flags}"), text).ok();
    tables(&sandbox)
}

fn docs() -> Value {
    json!({"docs": {"command": "npx", "args": ["-y", "docs-mcp"], "env": {"A": "1"}}})
}

const BODY: &str = r#""command": "npx", "args": ["-y", "docs-mcp"], "env": {"A": "1"}"#;

#[test]
fn each_clients_shape_gives_one_table_however_it_is_copied() {
    for shape in [
        r#"{"mcpServers": {"docs": {BODY}}}"#,
        r#"{"inputs": [], "servers": {"docs": {"type": "stdio", BODY}}}"#,
        r#"{"editor.x": 1, "mcp": {"servers": {"docs": {BODY}}}}"#,
        r#"{"mcp": {"docs": {"type": "local", "command": ["npx", "-y", "docs-mcp"], "environment": {"A": "1"}, "enabled": true}}}"#,
        r#"{"context_servers": {"docs": {"command": {"path": "npx", "args": ["-y", "docs-mcp"], "env": {"A": "1"}}, "settings": {}}}}"#,
        r#"{"mcpServers": {"docs": {BODY, "disabled": false, "autoApprove": ["x"], "transportType": "stdio"}}}"#,
        r#"{"mcpServers": {"docs": {"type": "local", BODY, "tools": ["*"]}}}"#,
        "{BODY}",
        "\"mcpServers\": {\n  // ours\n  \"docs\": {BODY,},\n  ...\n},",
        r#""docs": {BODY}"#,
        "[mcp_servers.docs]\ncommand = \"npx\"\nargs = [\"-y\", \"docs-mcp\"]\nenv = { A = \"1\" }",
        "$ claude mcp add docs -e A=1 \\\n  -- npx -y docs-mcp  # that is all",
        "gemini mcp add --trust -e A=1 docs npx -y docs-mcp",
        "claude mcp add-json docs '{\nBODY\n}'",
        r#"code --add-mcp '{"name": "docs", BODY}'"#,
    ] {
        let text = shape.replace("BODY", BODY);
        let in_prose =
            format!("\u{feff}Add it's block:\n\n```jsonc\n{text}\n```\n\nThen restart.\n");
        for text in [text, in_prose.replace('\n', "\r\n")] {
            assert_eq!(pasted(&text, ""), docs(), "{text}");
        }
    }
}

#[test]
fn transport_timeout_and_variables_arrive_as_they_were_meant() {
    let http = json!({"type": "http", "url": "https://a.test/x"});
    let timeout = |it: u64| json!({"command": "x", "timeout": it});
    for (written, meant) in [
        (json!({"serverUrl": "https://a.test/x"}), http.clone()),
        (json!({"httpUrl": "https://a.test/x"}), http.clone()),
        (json!({"type": "streamableHttp", "url": "https://a.test/x"}), http),
        (
            json!({"type": "remote", "url": "https://a.test/sse"}),
            json!({"type": "sse", "url": "https://a.test/sse"}),
        ),
        (timeout(60), timeout(60_000)),
        (timeout(3000), timeout(3000)),
        (json!({"command": "x", "timeout": 3000, "alwaysAllow": []}), timeout(3_000_000)),
        (json!({"command": "x", "tool_timeout_sec": 90}), timeout(90_000)),
        (
            json!({"command": "docker run -e REGION img"}),
            json!({"command": "docker", "args": ["run", "-e", "REGION", "img"], "env": {"REGION": "${REGION:-}"}}),
        ),
        (
            json!({"command": "x", "args": ["H:${H}"], "env": {"H": "a ${env:MINE}", "B": "$B"}}),
            json!({"command": "x", "args": ["H:a ${MINE}"], "env": {"H": "a ${MINE}", "B": "${B}"}}),
        ),
    ] {
        assert_eq!(pasted(&json!({"s": written}).to_string(), "")["s"], meant);
    }
}

#[cfg(unix)]
#[test]
fn a_placeholder_is_a_question_wherever_it_stands() {
    let args = |words: &[&str]| json!({"command": "x", "args": words});
    let env = |value: &str| json!({"command": "x", "env": {"DB": value}});
    let url = |url: &str| json!({"type": "http", "url": url});
    for (written, answer, meant) in [
        (
            args(&["--api-key", "YOUR_API_KEY"]),
            "--secret-env S_API_KEY=",
            args(&["--api-key", "${S_API_KEY}"]),
        ),
        (
            args(&["-e", "MY_PAT=<your token>"]),
            "--secret-env MY_PAT=",
            args(&["-e", "MY_PAT=${MY_PAT}"]),
        ),
        (
            args(&["-H", "X-Api-Key: xxx"]),
            "--secret-env S_X_API_KEY=",
            args(&["-H", "X-Api-Key: ${S_X_API_KEY}"]),
        ),
        (args(&["--org=<org>"]), "--set S_ORG=acme", args(&["--org=acme"])),
        (
            args(&["/path/to/one", "-v"]),
            "--set S_PATH=data",
            args(&["${workspaceFolder}/data", "-v"]),
        ),
        (args(&["src=C:\\path\\to\\x,ro"]), "--set S_PATH=/srv", args(&["src=/srv,ro"])),
        (env("postgres://user:password@localhost/db"), "--secret-env DB=", env("${DB}")),
        (env("your.name@company.test"), "--set DB=a@b.test", env("a@b.test")),
        (env("your-database"), "--set DB=shop", env("shop")),
        (url("https://your-team.a.test/mcp"), "--set S_TEAM=red", url("https://red.a.test/mcp")),
        (
            url("https://a.test/?apiKey=<key>"),
            "--secret-env S_APIKEY=",
            url("https://a.test/?apiKey=${S_APIKEY}"),
        ),
    ] {
        let (text, sandbox) = (json!({"s": written}).to_string(), Sandbox::new());
        let name = answer.split([' ', '=']).nth(1).unwrap();
        piped(&sandbox, &format!("install - {TO_PROJECT}"), &text)
            .exits(2)
            .complains(&format!("\"{name}\""));
        assert!(snapshot(&sandbox.project).is_empty());
        let own = if answer.ends_with('=') { name } else { "" };
        assert_eq!(pasted(&text, &format!("{answer}{own}"))["s"], meant);
    }
    let plain =
        args(&["-c", "cat <in >out", "https://example.com", "{\"a\":1}", "$HOME", "yourls"]);
    assert_eq!(pasted(&json!({"s": plain}).to_string(), "")["s"], plain);
}

fn with_inputs() -> Value {
    let env = json!({"KEY": "${input:login}", "HOST": "${input:host}", "ZONE": "${input:zone}"});
    let inputs = json!([
        {"id": "login", "password": true},
        {"id": "host", "description": "Where it runs"},
        {"id": "zone", "default": "eu"},
    ]);
    json!({"inputs": inputs, "servers": {"s": {"command": "x", "env": env}}})
}

#[test]
fn vs_codes_inputs_are_secrets_and_settings_in_a_snippet_and_in_a_source() {
    let answers = "--secret-env LOGIN=MINE --set HOST=h";
    let sandbox = Sandbox::new();
    write(sandbox.project.join("mcp.json"), with_inputs().to_string());
    write(sandbox.project.join("copied.txt"), with_inputs().to_string());
    for (file, id) in [("./mcp.json", "/mcp:s"), ("copied.txt", "servers/mcp:s")] {
        sandbox.rigger(&format!("install {file} {TO_PROJECT}")).exits(2).complains("Where it runs");
        sandbox.rigger(&format!("install {file} {TO_PROJECT} {answers}")).ok().prints(id);
        let config = read_json(sandbox.project.join("opencode.json"));
        assert_eq!(
            config["mcp"]["s"]["environment"],
            json!({"KEY": "{env:MINE}", "HOST": "h", "ZONE": "eu"})
        );
        sandbox.rigger("sync --check").ok();
        sandbox.rigger("remove --all -y").ok();
    }
}

#[cfg(unix)]
#[test]
fn a_piped_snippet_asks_on_the_controlling_terminal() {
    use crate::support::terminal::Terminal;
    let sandbox = Sandbox::new();
    write(sandbox.project.join("copied"), r#"{"s": {"command": "x", "args": ["--org", "<org>"]}}"#);
    let run = Terminal::piped(&sandbox, "copied", "install - --assistant opencode --scope project")
        .sees("in place of <org>")
        .answers("S_ORG", "acme\r")
        .answers("[y/N]", "y\r")
        .end();
    run.ok();
    assert_eq!(tables(&sandbox)["s"]["args"], json!(["--org", "acme"]));
}

fn links(body: &str) -> Vec<String> {
    let encoded = |text: &str| utf8_percent_encode(text, NON_ALPHANUMERIC).to_string();
    let (config, named) = (format!("{{{body}}}"), format!("{{\"name\":\"docs\",{body}}}"));
    let (base64, vs_code) =
        (STANDARD.encode(&config), format!("vscode:mcp/install?{}", encoded(&named)));
    vec![
        format!("cursor://anysphere.cursor-deeplink/mcp/install?name=docs&config={base64}"),
        format!("https://cursor.com/en/install-mcp?name=docs&config={}", encoded(&base64)),
        format!(
            "https://insiders.vscode.dev/redirect/mcp/install?name=docs&config={}",
            encoded(&config)
        ),
        format!("https://vscode.dev/redirect?url={}", encoded(&vs_code)),
        vs_code,
    ]
}

#[test]
fn an_install_link_is_read_without_the_network() {
    for link in links(BODY) {
        let sandbox = Sandbox::new();
        sandbox.rigger(&format!("install '{link}' --offline {TO_PROJECT}")).ok();
        assert_eq!(tables(&sandbox), docs(), "{link}");
        assert_eq!(pasted(&format!("[![Install](https://a.test/b.svg)]({link})"), ""), docs());
    }
}

#[test]
fn a_token_in_a_link_or_a_file_is_refused_unseen() {
    let (sandbox, token) = (Sandbox::new(), token());
    let body = format!(r#""command": "x", "env": {{"API_KEY": "{token}"}}"#);
    for link in links(&body) {
        let refused = sandbox.rigger(&format!("install '{link}' {TO_PROJECT}")).exits(2);
        let cut =
            sandbox.rigger(&format!("install '{}' {TO_PROJECT}", &link[..link.len() - 9])).exits(2);
        for run in [refused.complains("--secret-env API_KEY="), cut] {
            run.never_says(&token).never_says(&link[link.len() - 40..link.len() - 20]);
        }
    }
    assert!(files_containing(&sandbox.root, &token).is_empty());
    write(sandbox.root.join("s.json"), format!("{{{body}}}"));
    sandbox.rigger("install ../s.json -y").exits(2).complains("--secret-env").never_says(&token);
}

#[test]
fn a_pasted_line_keeps_its_scope_and_runs_nothing() {
    let sandbox = Sandbox::new();
    let line = "claude mcp add -s project s -e \"TOKEN=$(touch ran)\" -e B=$MINE -- x \"$(pwd)\"";
    piped(&sandbox, "install - -y --assistant opencode --secret-env TOKEN=TOKEN", line).ok();
    let env = json!({"TOKEN": "${TOKEN}", "B": "${MINE}"});
    let table = &toml(sandbox.project.join("rigger.toml"))["servers"]["s"];
    assert_eq!(*table, json!({"command": "x", "args": ["${workspaceFolder}"], "env": env}));
    assert!(!sandbox.project.join("ran").exists());
}

#[test]
fn what_is_no_snippet_gets_its_reason_and_changes_nothing() {
    let sandbox = Sandbox::new();
    for (text, why) in [
        (b"Just prose.".to_vec(), "holds no MCP server"),
        (br#"{"s": {"command": "x""#.to_vec(), "not valid JSON: line 1"),
        (br#"{"s": {"command": "x", "disabled": true}}"#.to_vec(), "switched off"),
        (br#"{"name": "get", "arguments": {"url": "https://a.test"}}"#.to_vec(), "no MCP server"),
        (b"claude mcp add --web s https://a.test".to_vec(), "--web"),
        (vec![b' '; 1024 * 1024 + 1], "limit of 1048576 bytes"),
        (vec![b'{', 0xff], "not UTF-8"),
    ] {
        piped(&sandbox, &format!("install - {TO_PROJECT}"), text).exits(2).complains(why);
    }
    assert!(snapshot(&sandbox.project).is_empty());
}

#[test]
fn a_line_that_is_no_snippet_gets_the_command_that_takes_it() {
    for (line, hint) in [
        ("$ docker run --rm -i acme/db", "rigger mcp add <name> -- <command>"),
        ("```sh\nnpx -y docs-mcp\n```", "rigger mcp add <name> -- <command>"),
        ("https://a.test/mcp", "rigger mcp add <name> <url>"),
        ("/plugin marketplace add acme/tools", "rigger install <owner>/<name>"),
        ("npx skills add acme/tools", "rigger install <owner>/<name>"),
    ] {
        piped(&Sandbox::new(), &format!("install - {TO_PROJECT}"), line).exits(2).complains(hint);
    }
}

#[test]
fn a_page_of_any_app_and_language_is_an_install_link() {
    let config = STANDARD.encode(format!("{{{BODY}}}"));
    for page in [
        "https://cursor.com/en-US/install-mcp",
        "https://lmstudio.ai/install-mcp",
        "lmstudio://add_mcp",
    ] {
        assert_eq!(pasted(&format!("{page}?name=docs&config={config}"), ""), docs(), "{page}");
    }
}

#[test]
fn a_value_that_only_names_its_variable_is_a_question() {
    for (value, is_asked) in [
        ("PROJECT_ID", true),
        ("[project-id]", true),
        ("PATH_TO_VAULT", true),
        ("...", true),
        ("/Users/.../vault", true),
        ("READ_ONLY", false),
        ("[info]", false),
    ] {
        let text = json!({ "s": { "command": "x", "env": { "CLOUD_PROJECT_ID": value } } });
        let run = piped(&Sandbox::new(), &format!("install - {TO_PROJECT}"), text.to_string());
        assert_eq!(run.stderr.contains("--set CLOUD_PROJECT_ID="), is_asked, "{value}: {run:#?}");
    }
}

#[test]
fn a_seed_phrase_or_a_session_is_a_secret() {
    let phrase = "lamp river stone quiet orange seven bridge mantle cloud ember north violin";
    for (name, value) in [
        ("MNEMONIC", phrase),
        ("WALLET_SEED_PHRASE", phrase),
        ("TELEGRAM_API_HASH", "4be07c1d92f35a68e0d47b19c3a5f826"),
        ("SESSION_STRING", &token()),
    ] {
        for written in [value, "YOUR_VALUE"] {
            let text = json!({ "s": { "command": "x", "env": { name: written } } }).to_string();
            let run = piped(&Sandbox::new(), &format!("install - {TO_PROJECT}"), text);
            run.exits(2).complains("--secret-env").never_says(value);
        }
    }
}

#[test]
fn a_bridge_fills_in_its_own_header() {
    let sandbox = Sandbox::new();
    let args = ["mcp-remote", "https://a.test/mcp", "--header", "Authorization:${AUTH}"];
    let text =
        json!({ "s": { "command": "npx", "args": args, "env": { "AUTH": "Bearer <token>" } } });
    piped(&sandbox, &format!("install - {TO_PROJECT} --secret-env AUTH=MINE"), text.to_string())
        .ok();
    let server = &read_json(sandbox.project.join("opencode.json"))["mcp"]["s"];
    assert_eq!(server["command"][4], "Authorization:${AUTH}");
    assert_eq!(server["environment"]["AUTH"], "Bearer {env:MINE}");
}
