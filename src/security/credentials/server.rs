//! The one search for credentials in a server's entry. It knows no client's keys, so it misses none.

use serde_json::Value;

use super::{Certainty, judge};

/// Codex's table of headers whose values are the names of variables.
const VARIABLE_NAMES: &str = "env_http_headers";

/// A string or number, at any depth.
#[derive(Debug, Clone)]
pub struct Field<'a> {
    pub steps: Vec<Step<'a>>,
    /// The key or flag that it stands under.
    pub name: &'a str,
    pub text: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Step<'a> {
    Key(&'a str),
    Index(usize),
}

impl Field<'_> {
    /// Such as `env.API_KEY` or `args[1]`.
    pub fn path(&self) -> String {
        let steps = self.steps.iter().map(|step| match step {
            Step::Key(key) => format!(".{key}"),
            Step::Index(index) => format!("[{index}]"),
        });
        steps.collect::<String>().trim_start_matches('.').to_owned()
    }

    /// The field's place in a copy of the server.
    pub fn place_in<'v>(&self, server: &'v mut Value) -> &'v mut Value {
        self.steps.iter().fold(server, |value, step| match *step {
            Step::Key(key) => &mut value[key],
            Step::Index(index) => &mut value[index],
        })
    }

    pub fn certainty(&self) -> Option<Certainty> {
        // What a table such as `credentials` holds is suspect under any key.
        let is_suspect = |step: &Step<'_>| matches!(step, Step::Key(key) if *key != self.name && super::is_suspect(key, &self.text));
        let in_table =
            self.steps.iter().any(is_suspect) && !super::names::is_description(self.name);
        let judged = judge(self.name, &self.text).or(in_table.then_some(Certainty::Possible));
        match self.steps[..] {
            [Step::Key(VARIABLE_NAMES), _] => judge("", &self.text),
            [Step::Key(table), _] if table.ends_with("headers") => {
                judged.or(is_suspect_header(self.name, &self.text).then_some(Certainty::Possible))
            }
            _ => judged,
        }
    }
}

/// The fields of `server` that hold a credential, with at least this certainty.
pub fn in_server(server: &Value, least: Certainty) -> Vec<Field<'_>> {
    let mut found = fields(server);
    found.retain(|field| field.certainty() >= Some(least));
    found
}

pub fn fields(server: &Value) -> Vec<Field<'_>> {
    let mut found = Vec::new();
    visit(server, "", &mut Vec::new(), &mut found);
    found
}

fn visit<'a>(value: &'a Value, name: &'a str, steps: &mut Vec<Step<'a>>, out: &mut Vec<Field<'a>>) {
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
                descend(Step::Key(key), if key == "value" { label } else { key }, field);
            }
        }
        Value::Array(items) => {
            let mut flag = "";
            for (index, item) in items.iter().enumerate() {
                let word = item.as_str().unwrap_or_default();
                let is_flag_value = !flag.is_empty() && !word.starts_with('-');
                descend(Step::Index(index), if is_flag_value { flag } else { name }, item);
                flag = as_flag(word);
            }
        }
        Value::String(text) => out.push(Field { steps: steps.clone(), name, text: text.clone() }),
        Value::Number(n) => out.push(Field { steps: steps.clone(), name, text: n.to_string() }),
        Value::Bool(_) | Value::Null => {}
    }
}

/// `word` if it is a flag that takes the next argument as its value.
pub fn as_flag(word: &str) -> &str {
    if word.starts_with('-') && !word.contains('=') { word } else { "" }
}

/// `claude plugin validate` also warns of a short token, and of a name such as `X-Token-Name`.
fn is_suspect_header(name: &str, text: &str) -> bool {
    let mut words = text.split(|c: char| !c.is_ascii_alphanumeric() && !"_-.".contains(c));
    !super::is_placeholder(text)
        && words.any(|word| word.len() >= 15 && super::starts_like_token(word))
        || super::names::mentions_credential(name)
            && text.len() >= 20
            && super::holds_credential("secret", text)
}
