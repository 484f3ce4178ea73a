//! The one search for credentials in a server's entry. It knows no client's keys, so it misses none.

use serde_json::Value;

use super::{Certainty, is_among, is_name_char, judge};
use crate::formats::document::{StepRef, dotted};

/// Codex's table of headers whose values are the names of variables.
const VARIABLE_NAMES: &str = "env_http_headers";

/// How [`flags`] names a `-p` that takes a password.
pub(super) const PASSWORD: &str = "-pw";
/// These take a password only if it is joined to its `-p`.
const MYSQL: &str = "mysql mysqldump mysqladmin mariadb";

/// A string or number, at any depth.
#[derive(Debug, Clone)]
pub struct ServerField<'a> {
    pub steps: Vec<StepRef<'a>>,
    /// The key or flag that it stands under.
    pub name: &'a str,
    pub text: String,
}

impl ServerField<'_> {
    /// Such as `env.API_KEY` or `args[1]`.
    pub fn path(&self) -> String {
        dotted(&self.steps)
    }

    /// The field's place in a copy of the server.
    pub fn place_in<'v>(&self, server: &'v mut Value) -> &'v mut Value {
        self.steps.iter().fold(server, |value, step| match *step {
            StepRef::Key(key) => &mut value[key],
            StepRef::Index(index) => &mut value[index],
        })
    }

    pub fn certainty(&self) -> Option<Certainty> {
        // What a table such as `credentials` holds is suspect under any key.
        let is_suspect = |step: &StepRef<'_>| matches!(step, StepRef::Key(key) if *key != self.name && super::is_suspect(key, &self.text));
        let in_table =
            self.steps.iter().any(is_suspect) && !super::names::is_description(self.name);
        let judged = judge(self.name, &self.text).or(in_table.then_some(Certainty::Possible));
        match self.steps[..] {
            [StepRef::Key(VARIABLE_NAMES), _] => judge("", &self.text),
            [StepRef::Key(table), _] if table.ends_with("headers") => {
                judged.or(is_suspect_header(self.name, &self.text).then_some(Certainty::Possible))
            }
            _ => judged,
        }
    }
}

/// The fields of `server` that hold a credential, with at least this certainty.
pub fn in_server(server: &Value, least: Certainty) -> Vec<ServerField<'_>> {
    let mut found = fields(server);
    found.retain(|field| field.certainty() >= Some(least));
    found
}

pub fn fields(server: &Value) -> Vec<ServerField<'_>> {
    let mut found = Vec::new();
    visit(server, "", &mut Vec::new(), &mut found);
    found
}

fn visit<'a>(
    value: &'a Value,
    name: &'a str,
    steps: &mut Vec<StepRef<'a>>,
    out: &mut Vec<ServerField<'a>>,
) {
    let mut descend = |step, name, inner| {
        steps.push(step);
        visit(inner, name, steps, out);
        steps.pop();
    };
    match value {
        Value::Object(fields) => {
            // `{"name": "API_KEY", "value": …}` and `"apiKey": {"value": …}` name their value.
            let label = value["name"].as_str().or(value["key"].as_str()).unwrap_or(name);
            for (key, field) in fields {
                descend(StepRef::Key(key), if key == "value" { label } else { key }, field);
            }
        }
        Value::Array(items) => {
            let words = Vec::from_iter(items.iter().map(|it| it.as_str().unwrap_or_default()));
            for (index, flag) in flags(&words).into_iter().enumerate() {
                descend(
                    StepRef::Index(index),
                    if flag.is_empty() { name } else { flag },
                    &items[index],
                );
            }
        }
        Value::String(text) => {
            out.push(ServerField { steps: steps.clone(), name, text: text.clone() })
        }
        Value::Number(n) => {
            out.push(ServerField { steps: steps.clone(), name, text: n.to_string() })
        }
        Value::Bool(_) | Value::Null => {}
    }
}

/// `word` if it is a flag that takes the next argument as its value.
pub fn as_flag(word: &str) -> &str {
    if word.starts_with('-') && !word.contains('=') { word } else { "" }
}

/// For each word of a command line, the flag whose value it has, or nothing. After a user's name,
/// `-p` is spelled out, since it then takes a password and not a port or a package.
pub fn flags<'a>(words: &[&'a str]) -> Vec<&'a str> {
    let (mut flag, mut logs_in) = ("", false);
    let program = |word: &'a str| word.rsplit(['/', '(']).next().unwrap_or(word);
    let is_mysql = words.iter().any(|word| is_among(MYSQL, program(word)));
    let of_word = |word: &&'a str| {
        let is_option = word.starts_with('-');
        let own = match flag {
            // Options with one dash, such as `-port`, are all small letters.
            _ if is_option => match word.strip_prefix("-p").filter(|_| logs_in) {
                Some(rest) if rest.contains(is_unlike_option) && may_be_password(rest) => PASSWORD,
                _ => "",
            },
            "-p" if logs_in && !is_mysql && may_be_password(word) => PASSWORD,
            _ => flag,
        };
        logs_in = is_among(MYSQL, program(word))
            || program(word) == "sshpass"
            || is_among("-u --user --username", own) && !word.ends_with(".py")
            || logs_in && (is_option || !own.is_empty()) && own != PASSWORD;
        flag = as_flag(word);
        own
    };
    words.iter().map(of_word).collect()
}

/// Whether `word` is more than a port, a mapping of ports or a setting.
fn may_be_password(word: &str) -> bool {
    let word = word.trim_end_matches("/udp").trim_end_matches("/tcp");
    word.contains(char::is_alphabetic) && !word.trim_end_matches('=').contains('=')
}

fn is_unlike_option(c: char) -> bool {
    !c.is_ascii_lowercase() && c != '-'
}

/// `claude plugin validate` also warns of a short token, and of a name such as `X-Token-Name`.
fn is_suspect_header(name: &str, text: &str) -> bool {
    let mut words = text.split(|c: char| !is_name_char(c));
    !super::is_placeholder(text)
        && words.any(|word| word.len() >= 15 && super::starts_like_token(word))
        || super::names::mentions_credential(name)
            && text.len() >= 20
            && super::holds_credential("secret", text)
}
