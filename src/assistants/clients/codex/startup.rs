//! What Codex makes of a server's entry.

use anyhow::{Context, Result};
use indexmap::IndexMap;
use serde::Deserialize;

use crate::assistants::render::servers::Servers;
use crate::assistants::render::variables::VarSyntax;
use crate::assistants::startup::{Environment, Startup};
use crate::formats::json::JsonObject;
use crate::formats::variables::{self, BRACED};
use crate::mcp::probe::Revisions;
use crate::mcp::server::Transport;

/// Codex gives these to every server.
pub const INHERITED: [&str; 8] =
    ["HOME", "PATH", "LANG", "TERM", "USER", "LOGNAME", "SHELL", "TMPDIR"];

#[derive(Default, Deserialize)]
#[serde(default)]
struct StartupKeys {
    cwd: Option<String>,
    env_vars: Vec<String>,
    bearer_token_env_var: Option<String>,
    http_headers: IndexMap<String, String>,
    env_http_headers: IndexMap<String, String>,
    http_headers_helper: Option<String>,
    http_headers_helper_env_vars: Vec<String>,
}

pub fn read(servers: &Servers, entry: &JsonObject, env: &mut Environment<'_>) -> Result<Startup> {
    let mut startup = Servers { syntax: VarSyntax::None, ..*servers }.expand(entry, env)?;
    // The parser's own error may quote a value.
    let keys =
        StartupKeys::deserialize(entry).ok().context("a key of the entry has the wrong type")?;
    match &mut startup.server.transport {
        Transport::Stdio { args, .. } => {
            // What the shell shim insists on.
            let references = args.iter().flat_map(|word| variables::references(word, BRACED));
            for name in references.filter_map(|found| found.inside.strip_suffix(":?")) {
                env.read(name, None);
            }
        }
        Transport::Remote { headers, .. } => {
            startup.revisions = Revisions::Earlier;
            *headers = keys.http_headers;
            for (header, variable) in keys.env_http_headers {
                let value = env.read_or_blank(&variable);
                if !value.is_empty() {
                    headers.insert(header, value);
                }
            }
            let bearer = keys.bearer_token_env_var.map(|variable| env.read(&variable, None));
            headers.extend(bearer.map(|it| ("Authorization".to_owned(), format!("Bearer {it}"))));
        }
    }
    let mut forwarded = [keys.env_vars, keys.http_headers_helper_env_vars].concat();
    for name in &forwarded {
        if env.bound.contains(name) {
            env.read(name, None);
        }
    }
    forwarded.extend(INHERITED.map(str::to_owned));
    env.keep_only(&forwarded);
    let as_script = |helper: String| match std::path::Path::new(&helper).is_file() {
        true => crate::model::text::shell_word(&helper).into_owned(),
        false => helper,
    };
    let header_helper = keys.http_headers_helper.map(as_script);
    let roots_variable = "CODEX_CA_CERTIFICATE";
    Ok(Startup { cwd: keys.cwd, header_helper, roots_variable, ..startup })
}
