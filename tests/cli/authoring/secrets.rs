use serde_json::json;

use super::{Import, OPENCODE, home, token, with_servers};
use crate::support::catalog::document;
use crate::support::sandbox::{snapshot, write};

#[test]
fn a_credential_becomes_a_secret_wherever_it_stands() {
    let args = [
        "--api-key",
        "CANARY-a",
        "--token=CANARY-b",
        "-e",
        "DB_PASSWORD=CANARY-c",
        "--header",
        "Authorization: Bearer CANARY-d",
        "postgres://app:CANARY-e@db/shop",
        "CANARY7x9Qz3k",
        "--port",
        "80",
    ];
    let sandbox = with_servers(json!({
        "a": {"command": "x", "args": args, "env": {
            "URL": "redis://:CANARY@host", "ODD": "CANARY${x", "MIXED": "${A}:CANARY", "OLD": "${TOKEN:-CANARY}",
        }},
        "b": {"type": "http", "url": "https://host.example/CANARY7x9Qz3k/${TEAM}?key=CANARY&v=2",
              "headers": {"Cookie": "id=CANARY"}, "headersHelper": "helper --token CANARY"},
        "c": {"command": "sh", "args": ["-c", "API_TOKEN=CANARY exec server"]},
    }));
    let oauth = json!({"clientId": "app7x9Qz3k", "clientSecret": "CANARY"});
    let remote = json!({"type": "remote", "url": "https://host.example", "oauth": oauth, "headers": {"X-Id": "{file:~/CANARY}"}});
    write(sandbox.home.join(OPENCODE), json!({"mcp": {"d": remote}}).to_string());
    let import = Import::of(&sandbox, "--json");
    import.hides("CANARY");
    let expected = [
        "--api-key",
        "${A_API_KEY}",
        "--token=${A_TOKEN}",
        "-e",
        "DB_PASSWORD=${A_DB_PASSWORD}",
        "--header",
        "Authorization: Bearer ${A_TOKEN_2}",
        "postgres://app:${A_PASSWORD}@db/shop",
        "${A_SECRET}",
        "--port",
        "80",
    ];
    assert_eq!(import.entry("mcp:a")["config"]["args"], json!(expected));
    assert_eq!(
        import.entry("mcp:b")["config"]["url"],
        "https://host.example/${B_SECRET}/${TEAM}?key=${B_KEY}&v=2"
    );
    assert_eq!(import.entry("mcp:c")["config"]["args"][1], "API_TOKEN=${C_API_TOKEN} exec server");
    let oauth = json!({"clientId": "${D_CLIENT_ID}", "clientSecret": "${D_CLIENT_SECRET}"});
    assert_eq!(import.entry("mcp:d")["config"]["oauth"], oauth);
}

#[test]
fn references_keep_their_variables() {
    let sandbox = with_servers(json!({
        "a": {"command": "x", "args": ["${USER}"], "env": {"TOKEN": "${MY_PAT}", "LEVEL": "${LEVEL:-info}"}},
        "b": {"type": "http", "url": "https://host.example", "headers": {"Authorization": "Bearer ${MY_PAT}"}},
    }));
    let import = Import::of(&sandbox, "");
    let (a, b) = (import.entry("mcp:a"), import.entry("mcp:b"));
    assert_eq!(
        a["config"],
        json!({"command": "x", "args": ["${USER}"], "env": {"TOKEN": "${MY_PAT}", "LEVEL": "${LEVEL}"}})
    );
    assert_eq!(a["settings"], json!([{"ref": "LEVEL", "default": "info"}]));
    assert_eq!(
        (&b["secrets"][0]["ref"], &b["secrets"][0]["prefix"]),
        (&json!("MY_PAT"), &json!("Bearer "))
    );
    sandbox.rigger("validate --strict ../team").ok();
}

#[test]
fn an_argument_that_names_the_servers_own_variable_shares_its_secret() {
    let config = json!({"command": "proxy", "args": ["--header", "Authorization:${AUTH}"]});
    let mut server = config.clone();
    server["env"] = json!({"AUTH": format!("Bearer {}", token())});
    let import = Import::of(&with_servers(json!({"s": server})), "");
    assert_eq!(import.entry("mcp:s")["config"]["args"], config["args"]);
    assert_eq!(import.entry("mcp:s")["secrets"].as_array().unwrap().len(), 1);
}

#[test]
fn two_different_secrets_never_share_a_variable() {
    let server = |value: &str| json!({"command": "x", "env": {"API_KEY": value}});
    let sandbox =
        with_servers(json!({"a": server("one"), "b": server("${API_KEY}"), "c": server("two")}));
    let import = Import::of(&sandbox, "");
    let names: Vec<_> = import.entries.iter().map(|entry| &entry["secrets"][0]["ref"]).collect();
    assert_eq!(names, ["A_API_KEY", "API_KEY", "C_API_KEY"]);
}

#[test]
fn a_file_with_a_secret_is_left_out_and_named() {
    let server = json!({"mcpServers": {"s": {"command": "x", "env": {"PASSWORD": "sunny-2-day"}, "args": ["sunny-2-day"]}}});
    let sandbox = home(&[
        (".claude.json", &server.to_string()),
        (".claude/skills/a/SKILL.md", &document("a", "")),
        (".claude/skills/a/token.sh", &format!("\necho {}", token())),
        (".claude/skills/a/login.txt", "log in with sunny-2-day"),
        (".claude/skills/a/.env", "A=sunny"),
        (".claude/skills/a/node_modules/x/index.js", ""),
        (".claude/skills/b/SKILL.md", &document("b", &token())),
        (".claude/commands/c.md", &token()),
        (
            ".claude/settings.json",
            &json!({"permissions": {"deny": ["Edit", format!("Bash({})", token())]}}).to_string(),
        ),
    ]);
    let import = Import::of(&sandbox, "");
    import.hides(&token());
    import.hides("sunny");
    assert_eq!(import.ids(), ["mcp:s", "skill:a", "guardrail:deny-rules"]);
    assert_eq!(snapshot(&import.dir.join("common")).len(), 1);
    import
        .run
        .says("token.sh: line 2 holds a GitHub token")
        .says("login.txt")
        .says(".env")
        .says("c.md");
}

#[test]
fn only_a_plainly_harmless_value_becomes_a_default() {
    let kept = json!({
        "PORT": "8080", "TIMEOUT": "3600000", "STRICT": "true", "DATA": "/srv/data", "DB": "./data/a.db",
        "API": "https://host.example/api/v1", "LOG_LEVEL": "verbose", "AWS_REGION": "eu-west-1",
    });
    let asked = json!({
        "WIFI": "canary horse battery", "SHOP": "canary", "CARD_PIN": "4711", "DOOR": "47114711",
        "FEED": "https://host.example/a?id=canary", "HOOK": "https://host.example/canary7x9Q/go",
        "DB": "postgres://canary@db/shop", "OLD": "${OLD:-canary}", "MIXED": "canary${REST}",
    });
    let plain = json!(["--mount", "type=bind,src=/a,dst=/b", "server==1.2.3", "-e", "MODE=fast"]);
    let args = ["-e", "SITE=canary1", "--header", "X-Team: canaries", "--pin", "4711", "canary"];
    let import = Import::of(
        &with_servers(json!({
            "kept": {"command": "x", "env": kept, "args": plain},
            "asked": {"command": "x", "env": asked, "args": args},
            "remote": {"type": "http", "url": "https://host.example", "headers": {"X-Team": "canary"}},
        })),
        "--json",
    );
    import.hides("canar");
    import.hides("4711");
    let settings = import.entry("mcp:kept")["settings"].as_array().unwrap().iter();
    let defaults = settings.map(|it| (it["ref"].as_str().unwrap(), it["default"].clone()));
    assert_eq!(defaults.collect::<serde_json::Value>(), kept);
    assert_eq!(import.entry("mcp:kept")["config"]["args"], plain);
    assert!(import.entry("mcp:asked")["settings"].is_null());
}

#[test]
fn a_password_is_not_taken_for_a_setting_a_path_or_a_plain_argument() {
    let env = json!({
        "ADMIN_ENV": "sunshine-2024", "UNLOCK_MODE": "sunshine", "WIFI": "/sunshine", "ORA": "scott/sunshine.x",
        "ROUTER": "192837000",
    });
    let url = "https://host.example/mcp";
    let mut servers = json!({
        "env": {"command": "x", "env": env},
        "nested": {"type": "http", "url": url, "requestInit": {"headers": {"X-Acc": "sunshine"}}},
        "line": {"command": "ACC=sunshine server"},
        "misplaced": {"type": "http", "url": url, "env": {"ACC": "sunshine"}},
        "helper": {"type": "http", "url": url, "headersHelper": "/usr/bin/helper sunshine"},
    });
    let arguments = [
        "--header=X-Acc: sunshine",
        "--env=ACC=sunshine",
        "-eACC=sunshine",
        "acc=sunshine",
        "proxy --header 'X-Acc: sunshine'",
        r#"{"acc":"sunshine"}"#,
    ];
    for (index, argument) in arguments.iter().enumerate() {
        servers[format!("s{index}")] = json!({"command": "x", "args": [argument]});
    }
    for (name, server) in servers.as_object().unwrap() {
        let import = Import::of(&with_servers(json!({ name: server })), "--json");
        import.hides("sunshine");
        import.hides("192837000");
        assert!(import.entry(&format!("mcp:{name}"))["secrets"].is_array(), "{name}");
    }
}

#[test]
fn a_databases_default_password_makes_no_secret_of_its_name() {
    let args = ["-y", "@acme/server-postgres", "postgresql://postgres:postgres@localhost/app"];
    let sandbox = with_servers(json!({
        "db": { "command": "npx", "args": args },
        "hub": { "type": "http", "url": "https://host.example/mcp?login" },
    }));
    let import = Import::of(&sandbox, "--json");
    import.hides(":postgres@");
    assert_eq!(import.entry("mcp:db")["config"]["args"][1], args[1]);
    assert_eq!(import.entry("mcp:hub")["config"]["url"], "https://host.example/mcp?login");
}
