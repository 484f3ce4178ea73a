//! What Codex makes of a server's entry.

use anyhow::{Context, Result};
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::server::INHERITED;
use crate::assistants::startup::{self, Environment, Startup};
use crate::mcp::probe::Revisions;
use crate::mcp::server::Transport;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Keys {
    cwd: Option<String>,
    env_vars: Vec<String>,
    bearer_token_env_var: Option<String>,
    http_headers: IndexMap<String, String>,
    env_http_headers: IndexMap<String, String>,
    http_headers_helper: Option<String>,
    http_headers_helper_env_vars: Vec<String>,
}

pub fn read(entry: &Map<String, Value>, env: &mut Environment<'_>) -> Result<Startup> {
    let mut server = startup::parse(entry)?;
    // The parser's own error may quote a value.
    let keys = Keys::deserialize(entry).ok().context("a key of its entry has the wrong type")?;
    match &mut server.transport {
        Transport::Stdio { args, .. } => {
            // What the shell shim insists on.
            let opened = args.iter().flat_map(|word| word.split("${").skip(1));
            for (name, _) in opened.filter_map(|rest| rest.split_once(":?}")) {
                env.read(name, None);
            }
        }
        Transport::Remote { headers, .. } => {
            *headers = keys.http_headers;
            for (header, variable) in keys.env_http_headers {
                let value = env.read_or_blank(&variable);
                headers.extend((!value.is_empty()).then_some((header, value)));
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
    let revisions = match server.transport {
        Transport::Stdio { .. } => Revisions::Both,
        Transport::Remote { .. } => Revisions::Earlier,
    };
    let roots_variable = "CODEX_CA_CERTIFICATE";
    Ok(Startup { cwd: keys.cwd, header_helper, revisions, roots_variable, ..server.into() })
}
