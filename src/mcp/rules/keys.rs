//! Keys that a client ignores although their author meant something by them.

use crate::formats::json::NodeKind;
use crate::formats::shape::{KeyShape, NodeAt, did_you_mean};
use crate::model::diagnostic::Diagnostic;

pub struct KeyVocabulary {
    name: &'static str,
    /// Keys that another client or transport reads, with what to do instead.
    foreign: &'static [(&'static [&'static str], &'static str)],
}

const URL_KEYS: (&[&str], &str) = (&["serverUrl", "httpUrl", "uri"], "did you mean `url`?");
const REMOTE_ONLY: (&[&str], &str) = (
    &["url", "headers", "headersHelper", "oauth"],
    "remove it, or set `type` to a transport that has it",
);

pub const CLAUDE: KeyVocabulary = KeyVocabulary {
    name: "Claude Code",
    foreign: &[
        URL_KEYS,
        REMOTE_ONLY,
        (&["command", "args"], "remove it: a remote server starts no program"),
        (&["env"], "a remote server has no environment; pass values in `headers`"),
        (&["environment", "envs"], "did you mean `env`?"),
        (&["arguments"], "did you mean `args`?"),
        (&["cmd"], "did you mean `command`?"),
        (&["http_headers"], "did you mean `headers`?"),
        (&["envFile"], "list the variables in `env`"),
        (&["cwd"], "pass the folder as an argument, or change to it in a script"),
        (&["disabled"], "the server still starts; remove the entry instead"),
    ],
};

pub const OPENCODE: KeyVocabulary = KeyVocabulary {
    name: "opencode",
    foreign: &[
        URL_KEYS,
        REMOTE_ONLY,
        (&["command"], "remove it: a remote server starts no program"),
        (&["environment"], "a remote server has no environment; pass values in `headers`"),
        (&["env"], "did you mean `environment`?"),
        (&["args"], "add the arguments to the `command` list"),
    ],
};

/// Other unknown keys, such as `description`, are notes for people or for other tools.
pub fn check(
    server: &NodeAt,
    tables: &[&[KeyShape]],
    client: &KeyVocabulary,
    out: &mut Vec<Diagnostic>,
) {
    let known =
        Vec::from_iter(tables.iter().copied().flatten().map(|key| key.name).chain(["type"]));
    for field in server.fields() {
        let says_nothing = match &field.node.kind {
            NodeKind::Null | NodeKind::Bool(false) => true,
            NodeKind::Array(items) => items.is_empty(),
            NodeKind::Object(fields) => fields.is_empty(),
            _ => false,
        };
        if known.contains(&field.key) || says_nothing {
            continue;
        }
        let foreign = client.foreign.iter().find(|(keys, _)| keys.contains(&field.key));
        let fix = (foreign.map(|(_, fix)| (*fix).to_owned()))
            .or_else(|| did_you_mean(field.key, known.iter().copied()));
        if let Some(fix) = fix {
            let message = format!("{} ignores `{}` on this server", client.name, field.key);
            out.push(field.key_warning("ignored-key", message).fix(fix));
        }
    }
}
