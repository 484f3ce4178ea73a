//! Reads a client's entry back: as a catalog's server, or as what the client would start.

use anyhow::Result;
use serde_json::{Value, json};

use super::{Inherits, Servers};
use crate::assistants::inventory::ImportSearch;
use crate::assistants::launcher::LauncherVariable;
use crate::assistants::relay;
use crate::assistants::render::entry;
use crate::assistants::startup::{self, Environment, Startup, is_switched_off};
use crate::formats::json::JsonObject;
use crate::mcp::server::Server;
use crate::model::error::skip;

impl Servers {
    pub fn list(&self, found: &mut ImportSearch<'_>) -> Result<()> {
        for (document, key, foreign) in self.files(found) {
            if !found.takes(&document.file) {
                continue;
            }
            found.servers(&document, &[key], &|entry| match foreign {
                Some(syntax) => syntax.respell(entry),
                None => self.decode(entry),
            })?;
        }
        Ok(())
    }

    /// Turns an entry of the client's own into a catalog's `config`.
    pub fn decode(&self, entry: &mut JsonObject) {
        self.decode_keys(entry);
        let reference = |it: LauncherVariable<'_>| {
            let fallback = it.fallback.map(|text| format!(":-{text}")).unwrap_or_default();
            Ok(format!("${{{}{fallback}}}", it.name))
        };
        if let Ok(mut server) = Server::from_config(entry)
            && let Some(transport) = relay::unwrap(&server.transport, reference)
        {
            server.transport = transport;
            *entry = server.to_claude_config().into_iter().chain(server.extras_as_json()).collect();
        }
    }

    /// As [`Self::decode`], but a call of the launcher stays one.
    pub fn decode_keys(&self, entry: &mut JsonObject) {
        self.syntax.respell(entry);
        self.read_keys(entry, |name| format!("${{{name}}}"));
        (self.import)(entry);
    }

    fn read_keys(&self, entry: &mut JsonObject, token: impl FnOnce(&str) -> String) {
        let bearer = self.bearer_key.and_then(|key| entry::take(entry, key));
        let [header, format] = [0, 1].map(|at| entry::take(entry, self.header_keys?[at]));
        self.entry.read(entry);
        if let Some(Value::String(name)) = bearer {
            let header = header.as_ref().and_then(Value::as_str).unwrap_or("Authorization");
            let format = format.as_ref().and_then(Value::as_str).unwrap_or("Bearer {token}");
            if let Value::Object(headers) = entry.entry("headers").or_insert(json!({})) {
                headers.entry(header).or_insert(format.replace("{token}", &token(&name)).into());
            }
        }
    }

    /// What the client makes of `entry`, as far as the description tells.
    pub fn expand(&self, entry: &JsonObject, env: &mut Environment<'_>) -> Result<Startup> {
        if entry.iter().any(|(key, value)| is_switched_off(key, value)) {
            return skip("the server is switched off");
        }
        let mut entry = entry.clone();
        self.read_keys(&mut entry, |name| env.read(name, None));
        let server = Server::from_config(&entry)?.map(|position, text| {
            match self.can_refer(env.site, position) {
                true => self.syntax.expand(env, position, text),
                false => text.clone(),
            }
        });
        // Notes the variables that the launcher will read.
        relay::unwrap(&server.transport, |it| Ok(env.read(it.name, it.fallback)));
        match self.inherits {
            Inherits::All | Inherits::AllButSecrets => {
                env.variables.retain(|name, _| self.inherits.has(name));
            }
            Inherits::Only(names) => env.keep_only(names),
        }
        let has_cwd = self.extras.iter().any(|(key, _)| *key == "cwd");
        Ok(Startup {
            cwd: startup::extra(&server, "cwd").filter(|_| has_cwd),
            server,
            header_helper: None,
            falls_back_to_sse: self.falls_back_to_sse,
            revisions: self.revisions,
            roots_variable: "NODE_EXTRA_CA_CERTS",
        })
    }
}
