//! A client's own config as it lies on a machine, by the rules that hold for published ones.

use serde_json::Value;

use super::opencode;
use crate::assistants::clients::claude::documents::why_ignored;
use crate::assistants::configs::ConfigFile;
use crate::assistants::quirks;
use crate::formats::document;
use crate::formats::json::{self, JsonDialect};
use crate::formats::shape::NodeAt;
use crate::mcp::rules;
use crate::model::diagnostic::Diagnostic;
use crate::model::text;
use crate::resource::QuirksId;
use crate::security::credentials;

pub const CREDENTIAL: &str = "literal-credential";

/// The warnings that mean that something the user wrote has no effect, or is exposed.
const REPORTED: [&str; 3] = [CREDENTIAL, "ignored-key", "shadowed-rule"];

/// What the client rejects or ignores in `text`, and the credentials in it, each with its line
/// where that is known.
pub fn check(config: &ConfigFile, text: &str) -> Vec<(Option<usize>, Diagnostic)> {
    let value = match document::read(config.document.format, text) {
        Ok(value) => value,
        Err(error) => {
            let message =
                format!("the file cannot be read ({}), so none of it applies", error.message);
            return vec![(Some(error.line), Diagnostic::error("invalid-json", "", 0..0, message))];
        }
    };
    // The rules read JSON, so TOML and YAML reach them as that, without their lines.
    let as_json = config.document.format.dialect().is_none().then(|| value.to_string());
    let mut found = by_rules(config, as_json.as_deref().unwrap_or(text), &value);
    found.retain(|found| found.is_error() || REPORTED.contains(&found.code));
    let line = |found: &Diagnostic| {
        (as_json.is_none() && !found.span.is_empty())
            .then(|| text::position(text, found.span.start).0)
    };
    found.into_iter().map(|found| (line(&found), found)).collect()
}

fn by_rules(config: &ConfigFile, json: &str, value: &Value) -> Vec<Diagnostic> {
    let (kind, mut out) = (config.document.quirks, Vec::new());
    if kind == Some(QuirksId::Opencode) {
        out = opencode::check_text(json);
    } else if let Ok(Some(root)) = json::parse(json, JsonDialect::Jsonc) {
        let root = NodeAt::new(&root, "");
        for server in config.servers.iter().flat_map(|keys| entries(&root, keys)) {
            if matches!(kind, Some(QuirksId::ClaudeState | QuirksId::ClaudeProjectServers)) {
                let context = rules::RuleContext::default();
                rules::claude_server(server.key, server.node, &server.path, &context, &mut out);
            } else {
                rules::credentials_in(&server, &mut out);
            }
        }
    }
    if let Some(why) = why_ignored(value).filter(|_| kind == Some(QuirksId::ClaudeSettings)) {
        let message = format!("Claude Code ignores the whole file, because {why}");
        out.push(Diagnostic::error("ignored-key", "", 0..0, message));
    }
    // A client's live state holds its own sign-in, which is no fault.
    if !quirks::of(&config.document).is_off_limits() {
        for token in credentials::find(json.as_bytes()) {
            if !out
                .iter()
                .any(|seen| seen.code == CREDENTIAL && seen.span.contains(&token.span.start))
            {
                let message = format!("this is {}; whoever can read the file has it", token.kind);
                out.push(Diagnostic::warning(CREDENTIAL, "", token.span, message));
            }
        }
    }
    out
}

/// The entries of each table that `keys` lead to.
fn entries<'a>(place: &NodeAt<'a>, keys: &[&str]) -> Vec<NodeAt<'a>> {
    let Some((key, rest)) = keys.split_first() else { return place.fields() };
    let fields = place.fields().into_iter().filter(|field| [field.key, "*"].contains(key));
    fields.flat_map(|field| entries(&field, rest)).collect()
}
