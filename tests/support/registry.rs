//! A mock of the MCP Registry's published API.

use std::sync::{Arc, Mutex};

use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::http_server::{HttpServer, Request, Responder};
use super::sandbox::Sandbox;

const OFFICIAL: &str = "io.modelcontextprotocol.registry/official";

pub struct MockRegistry {
    pub server: HttpServer,
    items: Arc<Mutex<Vec<Value>>>,
}

impl MockRegistry {
    /// It serves below `/base`, and gives at most two rows a page.
    pub fn start() -> Self {
        let items = Arc::<Mutex<Vec<Value>>>::default();
        let served = items.clone();
        let answer = move |request: &Request, out| answer(&served.lock().unwrap(), request, out);
        Self { server: HttpServer::start(answer), items }
    }

    /// Starts one, and makes it the sandbox's registry.
    pub fn of(sandbox: &mut Sandbox) -> Self {
        let registry = Self::start();
        sandbox.set("RIGGER_REGISTRY", registry.url());
        registry
    }

    pub fn url(&self) -> String {
        self.server.url("/base")
    }

    /// It becomes the latest version of its name.
    pub fn publish(&self, server: Value) -> &Self {
        let mut items = self.items.lock().unwrap();
        for item in items.iter_mut().filter(|item| item["server"]["name"] == server["name"]) {
            item["_meta"][OFFICIAL]["isLatest"] = false.into();
        }
        let official = json!({ "status": "active", "isLatest": true });
        items.push(json!({ "server": server, "_meta": { OFFICIAL: official } }));
        self
    }

    /// Sets the status of what was published last.
    pub fn mark(&self, status: &str, message: &str) {
        let mut items = self.items.lock().unwrap();
        let official = &mut items.last_mut().unwrap()["_meta"][OFFICIAL];
        (official["status"], official["statusMessage"]) = (status.into(), message.into());
    }
}

fn answer(items: &[Value], request: &Request, out: Responder) {
    let query = request.url.split_once('?').map_or("", |(_, query)| query);
    let parameter = |name: &str| {
        let mut pairs = url::form_urlencoded::parse(query.as_bytes());
        pairs.find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
    };
    let rows = |version: Option<String>| {
        let with_deleted = parameter("include_deleted").is_some_and(|it| it == "true");
        items.iter().filter(move |item| {
            let official = &item["_meta"][OFFICIAL];
            (with_deleted || official["status"] != "deleted")
                && version.as_deref().is_none_or(|version| match version {
                    "latest" => official["isLatest"] == true,
                    exact => item["server"]["version"] == exact,
                })
        })
    };
    let name = |item: &Value| item["server"]["name"].as_str().unwrap_or_default().to_owned();
    let decode = |part| percent_decode_str(part).decode_utf8_lossy().into_owned();
    let problem = |status: u16| json!({ "title": "Error", "status": status });
    match request.path().split('/').collect::<Vec<_>>()[..] {
        ["", "base", "v0.1", "servers"] => {
            let search = parameter("search");
            if search.as_ref().is_some_and(|search| search.len() < 3) {
                return out.json(422, &problem(422));
            }
            let (search, after) = (search.unwrap_or_default(), parameter("cursor"));
            let mut rows: Vec<_> = rows(parameter("version")).collect();
            rows.retain(|it| name(it).to_lowercase().contains(&search) && Some(name(it)) > after);
            rows.sort_by_key(|item| name(item));
            let next = (rows.len() > 2).then(|| name(rows[1]));
            rows.truncate(2);
            let metadata = json!({ "count": rows.len(), "nextCursor": next });
            out.json(200, &json!({ "servers": rows, "metadata": metadata }));
        }
        ["", "base", "v0.1", "servers", wanted, "versions", version] => {
            match rows(Some(decode(version))).find(|item| name(item) == decode(wanted)) {
                Some(item) => out.json(200, item),
                None => out.json(404, &problem(404)),
            }
        }
        _ => out.json(404, &problem(404)),
    }
}

/// A server with one npm package of the same version.
pub fn npm_server(name: &str, version: &str, description: &str) -> Value {
    let identifier = format!("@acme/{}", name.rsplit('/').next().unwrap());
    let package = json!({ "registryType": "npm", "identifier": identifier, "version": version });
    json!({ "name": name, "version": version, "description": description, "packages": [package] })
}
