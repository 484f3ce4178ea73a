//! `claude mcp add-json` and `claude mcp remove`.

use serde_json::{Value, json};

use super::{Outcome, files};

const RESERVED: [&str; 4] = ["workspace", "claude-in-chrome", "computer-use", "__proto__"];
const STDIO_KEYS: &[&str] = &["type", "command", "args", "env", "timeout", "alwaysLoad"];
const REMOTE_KEYS: &[&str] =
    &["type", "url", "headers", "headersHelper", "oauth", "timeout", "alwaysLoad"];
const OAUTH_KEYS: &[&str] = &["clientId", "callbackPort", "scopes"];

pub fn add(name: &str, json: &str, scope: &str) -> Outcome {
    if !name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)) {
        return Err(format!("Invalid name {name}."));
    }
    if RESERVED.contains(&name) {
        return Err(format!("The name {name} is reserved."));
    }
    let server = serde_json::from_str(json).ok().and_then(normalise);
    let server = server.ok_or("Invalid configuration")?;
    edit_servers(scope, |servers| {
        if servers.get(name).is_some() {
            let place =
                if scope == "project" { ".mcp.json".to_owned() } else { format!("{scope} config") };
            return Err(format!("MCP server {name} already exists in {place}"));
        }
        servers[name] = server;
        Ok(())
    })?;
    Ok(format!("Added MCP server {name} to {scope} config"))
}

pub fn remove(name: &str, scope: &str) -> Outcome {
    edit_servers(scope, |servers| {
        let place =
            if scope == "project" { ".mcp.json".to_owned() } else { format!("{scope} scope") };
        let absent = format!("No MCP server named \"{name}\" in {place}");
        files::remove_key(servers, name).map(drop).ok_or(absent)
    })?;
    Ok(format!("Removed MCP server {name} from {scope} config"))
}

fn edit_servers(scope: &str, change: impl FnOnce(&mut Value) -> Outcome<()>) -> Outcome<()> {
    let project_file = files::cwd().join(".mcp.json");
    match scope {
        "user" => files::edit_user_config(|config| change(&mut config["mcpServers"])),
        "local" => files::edit_user_config(|config| {
            change(&mut config["projects"][files::project_root().to_str().unwrap()]["mcpServers"])
        }),
        _ if project_file.is_symlink() => Err("Refusing to write through a link".to_owned()),
        _ => files::edit(&project_file, |config| change(&mut config["mcpServers"])),
    }
}

/// The server as it is stored, or `None` if it is refused.
fn normalise(mut server: Value) -> Option<Value> {
    server.as_object()?;
    if server["type"] == "streamable-http" {
        server["type"] = json!("http");
    }
    let kept = match server.get("type").map_or(Some("stdio"), Value::as_str)? {
        "stdio" => {
            server["command"].as_str().filter(|command| !command.is_empty())?;
            server.as_object_mut()?.entry("args").or_insert(json!([]));
            server["args"].as_array()?.iter().all(Value::is_string).then_some(STDIO_KEYS)?
        }
        "http" | "sse" | "ws" => server["url"].is_string().then_some(REMOTE_KEYS)?,
        _ => return None,
    };
    let mut server = keep(&server, kept);
    if let Some(oauth) = server.get_mut("oauth") {
        *oauth = oauth.is_object().then(|| keep(oauth, OAUTH_KEYS))?;
    }
    let holds_text =
        |map: &Value| map.as_object().is_some_and(|m| m.values().all(Value::is_string));
    ["env", "headers"].iter().filter_map(|key| server.get(key)).all(holds_text).then_some(server)
}

fn keep(object: &Value, keys: &[&str]) -> Value {
    keys.iter().filter_map(|key| Some((*key, object.get(key)?.clone()))).collect()
}
