//! What the MCP servers of the tests answer, whatever the transport.

use serde_json::{Value, json};

pub const NAME: &str = "double";
pub const VERSION: &str = "1.2.3";
pub const TOOLS: [&str; 3] = ["add", "echo", "search"];
pub const CURRENT: &str = "2026-07-28";
pub const UNKNOWN_METHOD: i64 = -32601;

const EARLIER: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];

#[derive(Debug, Clone, Copy, Default)]
pub struct Replies {
    /// Knows `initialize` but not `server/discover`.
    pub old_only: bool,
    /// Knows `server/discover` but not `initialize`.
    pub new_only: bool,
    /// Lists one tool a page.
    pub paged: bool,
    /// Declares no tools and refuses to list them.
    pub no_tools: bool,
}

/// The protocol revision that a request of the current generation names.
pub fn revision_in(message: &Value) -> Option<&str> {
    message["params"]["_meta"]["io.modelcontextprotocol/protocolVersion"].as_str()
}

impl Replies {
    /// `None` for notifications and responses.
    pub fn to(self, message: &Value) -> Option<Value> {
        let (id, method) = (message.get("id")?, message["method"].as_str()?);
        let is_current = !self.old_only && revision_in(message) == Some(CURRENT);
        let Some(mut result) = self.result(method, &message["params"], is_current) else {
            let error = json!({"code": UNKNOWN_METHOD, "message": "Method not found"});
            return Some(json!({"jsonrpc": "2.0", "id": id, "error": error}));
        };
        if is_current {
            result["resultType"] = json!("complete");
            result["ttlMs"] = json!(0);
            result["cacheScope"] = json!("private");
        }
        Some(json!({"jsonrpc": "2.0", "id": id, "result": result}))
    }

    fn result(self, method: &str, params: &Value, is_current: bool) -> Option<Value> {
        let identity = json!({"name": NAME, "version": VERSION});
        let capabilities = if self.no_tools { json!({}) } else { json!({"tools": {}}) };
        match method {
            _ if self.new_only && !is_current => None,
            "server/discover" if is_current => Some(json!({
                "supportedVersions": [CURRENT],
                "capabilities": capabilities,
                "_meta": {"io.modelcontextprotocol/serverInfo": identity},
            })),
            "initialize" => {
                let asked = EARLIER.into_iter().find(|known| params["protocolVersion"] == *known);
                Some(json!({
                    "protocolVersion": asked.unwrap_or(EARLIER[0]),
                    "capabilities": capabilities,
                    "serverInfo": identity,
                }))
            }
            "ping" => Some(json!({})),
            "tools/list" if !self.no_tools => Some(self.tools(params["cursor"].as_str())),
            _ => None,
        }
    }

    fn tools(self, cursor: Option<&str>) -> Value {
        let start = cursor.map_or(0, |cursor| cursor.parse().unwrap());
        let end = if self.paged { start + 1 } else { TOOLS.len() };
        let tool =
            |name| json!({"name": name, "description": name, "inputSchema": {"type": "object"}});
        let mut page = json!({"tools": TOOLS[start..end].iter().map(tool).collect::<Vec<_>>()});
        if end < TOOLS.len() {
            page["nextCursor"] = json!(end.to_string());
        }
        page
    }
}
