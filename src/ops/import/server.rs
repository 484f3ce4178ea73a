//! Takes every value out of a server that a catalog must not hold.

use std::ops::Range;
use std::path::Path;
use std::slice::Iter;

use foldhash::{HashMap, HashSet};
use serde_json::Value;

use super::inputs::{ImportedInputs, ImportedSecret, ImportedSetting, SecretOrigin, Variables};
use super::literals::{self, MARK};
use crate::formats::document::StepRef;
use crate::formats::json::JsonObject;
use crate::formats::paths::replace_folder;
use crate::formats::variables::{self, Reference, Token};
use crate::mcp::server::{Malformed, Server, ServerShape, Transport};
use crate::model::text;
use crate::security::credentials::{self, ServerField};
use crate::sys::machine::{is_standard_variable, slashed};

/// How the keys end under which a client keeps headers or variables, or a command that prints them.
const NAMED_VALUES: [&str; 4] = ["headers", "helper", "env", "environment"];

/// A server as a catalog holds it.
#[derive(Debug, Clone)]
pub struct Cleaned {
    pub server: Server<String>,
    pub secrets: Vec<ImportedSecret>,
    pub settings: Vec<ImportedSetting>,
}

impl Cleaned {
    /// In Claude Code's shape, unless it has keys that only opencode's has.
    pub fn config(&self) -> JsonObject {
        let shape =
            if self.server.extras.is_empty() { ServerShape::Claude } else { self.server.shape };
        let mut config = self.server.to_config(shape);
        config.extend(self.server.extras_as_json());
        config
    }
}

#[derive(Clone, Copy)]
pub struct ImportContext<'a> {
    pub home: &'a Path,
    pub project: Option<&'a Path>,
    /// Credentials from any server, which are secret wherever else they turn up.
    pub known: &'a [String],
}

pub fn clean(
    name: &str,
    config: &JsonObject,
    context: ImportContext<'_>,
    variables: &mut Variables,
) -> Result<Cleaned, Malformed> {
    let mut server = Server::from_config(config)?;
    let inputs = ImportedInputs::new(name, variables);
    let mut cleaner = Cleaner {
        name,
        context,
        inputs,
        own_env: HashMap::default(),
        withheld: HashSet::default(),
    };
    match &mut server.transport {
        Transport::Stdio { command, args, env } => {
            // Secrets are declared first, so that they get the names that the server documents.
            env.iter_mut().for_each(|(key, value)| *value = cleaner.whole(key, key, value));
            cleaner.own_env.extend(env.clone());
            *command = cleaner.command(command);
            let mut before = String::new();
            for argument in args {
                let cleaned = cleaner.argument(&before, argument);
                before = std::mem::replace(argument, cleaned);
            }
        }
        Transport::Remote { url, headers, .. } => {
            *url = cleaner.inline("", url);
            for (key, value) in headers {
                *value = cleaner.whole(&cleaner.name_for(key), key, value);
            }
        }
    }
    let written: Value = server.extras_as_json().filter(|(_, value)| !is_empty(value)).collect();
    let mut extras = written.clone();
    for field in credentials::fields(&written) {
        let value = field.place_in(&mut extras);
        let cleaned = cleaner.extra(&field, value.is_number());
        if cleaned != field.text {
            *value = cleaned.into();
        }
    }
    let extras = extras.as_object().into_iter().flatten();
    server.extras = extras.map(|(key, value)| (key.clone(), value.clone().into())).collect();
    let ImportedInputs { secrets, settings, .. } = cleaner.inputs;
    Ok(Cleaned { server, secrets, settings })
}

fn is_on_disk(literal: &str) -> bool {
    Path::new(literal).is_absolute() && Path::new(literal).exists()
}

fn is_empty(value: &Value) -> bool {
    value.is_null()
        || value.as_array().is_some_and(Vec::is_empty)
        || value.as_object().is_some_and(JsonObject::is_empty)
}

/// `text` with [`MARK`] for each variable, so that a URL around one keeps its structure. A folder
/// stays: it is part of a path, and a setting's default may hold it. So does a malformed reference,
/// which may be a password with `${` in it.
fn marked(text: &str) -> (String, Vec<Reference<'_>>) {
    let (mut marked, mut references) = (String::new(), Vec::new());
    for token in variables::tokens(text, variables::PORTABLE) {
        match token {
            Token::Text(text) => marked += &text.replace(MARK, ""),
            Token::Reference(Reference { name: name @ ("HOME" | "workspaceFolder"), .. }) => {
                marked += &format!("${{{name}}}")
            }
            Token::Reference(other) if !text::is_identifier(other.name) => {
                marked += &other.written.replace(MARK, "")
            }
            Token::Reference(variable) => {
                marked.push(MARK);
                references.push(variable);
            }
        }
    }
    (marked, references)
}

struct Cleaner<'a> {
    name: &'a str,
    context: ImportContext<'a>,
    inputs: ImportedInputs<'a>,
    /// The server's cleaned `env`. A proxy such as mcp-remote fills its own arguments from it.
    own_env: HashMap<String, String>,
    /// The values that became secrets, which must not stay as an argument either.
    withheld: HashSet<String>,
}

impl Cleaner<'_> {
    fn name_for(&self, key: &str) -> String {
        let word = match &*key.to_lowercase() {
            "" => "secret",
            "authorization" => "token",
            lower if lower.starts_with("x-") => key.get(2..).unwrap_or(key),
            _ => key,
        };
        self.inputs.own_name(word)
    }

    /// `text` without this machine's home and project.
    fn portable(&self, text: &str) -> String {
        let folders = self.context.project.map(|root| (root, ".")).into_iter();
        let folders = folders.chain([(self.context.home, "${HOME}")]);
        folders.filter(|(folder, _)| folder.parent().is_some()).fold(
            text.to_owned(),
            |text, (folder, name)| {
                let text = replace_folder(&text, &folder.to_string_lossy(), name);
                replace_folder(&text, &slashed(folder), name)
            },
        )
    }

    /// The portable form of a literal, and what is secret in it.
    fn judge(&self, key: &str, literal: &str) -> (String, Vec<Range<usize>>) {
        let text = self.portable(literal);
        // opencode reads `{file:…}` from a place that no other machine has.
        let is_opaque =
            text.contains("{file:") || literals::with_short_folders(&text).contains("${");
        let mut spans =
            if is_on_disk(literal) { Vec::new() } else { literals::secret_spans(key, &text) };
        let is_covered = |at: usize, len: usize| {
            spans.iter().any(|span| span.start <= at && at + len <= span.end)
        };
        let is_bare =
            |known: &String| text.match_indices(known).any(|(at, _)| !is_covered(at, known.len()));
        if is_opaque || self.withheld.contains(literal) || self.context.known.iter().any(is_bare) {
            spans = literals::whole(&text);
        }
        (text, spans)
    }

    /// The portable form of a value that may be published as a default.
    fn harmless(&self, key: &str, literal: &str) -> Option<String> {
        let (text, spans) = self.judge(key, literal);
        let is_harmless = is_on_disk(literal) || literals::is_harmless(key, &text);
        (is_harmless && spans.is_empty()).then_some(text)
    }

    fn secret(&mut self, name: &str, key: &str, prefix: &str, value: &str) -> String {
        let prompt = format!("{} of {}", if key.is_empty() { "A secret" } else { key }, self.name);
        let secret = ImportedSecret {
            name: name.to_owned(),
            prompt,
            required: true,
            prefix: prefix.to_owned(),
        };
        if value.len() >= 6 {
            self.withheld.insert(value.to_owned());
        }
        self.inputs.secret(secret, SecretOrigin::Literal(value.to_owned()))
    }

    /// A reference that the user already had. It keeps its variable.
    fn variable(&mut self, key: &str, prefix: &str, reference: &Reference<'_>) -> String {
        let Reference { name, fallback, .. } = *reference;
        if let Some(reference) = self.own_env.get(name) {
            return reference.clone();
        }
        let is_sensitive = credentials::is_doubtful_name(name)
            || credentials::is_doubtful_name(key)
            || !prefix.is_empty();
        let default = fallback.filter(|it| !it.is_empty()).map(|it| match is_sensitive {
            true => self.harmless("secret", it),
            false => self.harmless(key, it).or_else(|| self.harmless(name, it)),
        });
        match default {
            Some(Some(default)) if prefix.is_empty() => self.inputs.setting(name, &default),
            None if is_standard_variable(name) && prefix.is_empty() => format!("${{{name}}}"),
            _ => {
                let (name, prefix) = (name.to_owned(), prefix.to_owned());
                let prompt = format!("{name} of {}", self.name);
                let secret = ImportedSecret {
                    name: name.clone(),
                    prompt,
                    required: fallback != Some(""),
                    prefix,
                };
                self.inputs.secret(secret, SecretOrigin::Variable(name))
            }
        }
    }

    /// An `env` or header value, which a catalog must give as one reference.
    fn whole(&mut self, name: &str, key: &str, value: &str) -> String {
        let (text, references) = marked(value);
        match (&references[..], text.strip_suffix(MARK)) {
            ([], _) => match self.harmless(key, &text) {
                Some(text) => self.inputs.setting(name, &text),
                None => {
                    let bare = credentials::without_scheme(&text);
                    self.secret(name, key, &text[..text.len() - bare.len()], bare)
                }
            },
            ([variable], Some(prefix)) if self.is_harmless_prefix(prefix) => {
                self.variable(key, prefix, variable)
            }
            _ => self.secret(name, key, "", value),
        }
    }

    /// A scheme such as `Bearer `, a label such as `token=`, or the start of a path or URL.
    fn is_harmless_prefix(&self, prefix: &str) -> bool {
        let is_label = prefix.strip_suffix([' ', '=']).is_some_and(|label| {
            label.len() <= 16 && label.chars().all(|c| c.is_ascii_alphabetic() || " -_".contains(c))
        });
        is_label || self.harmless("", prefix).is_some_and(|text| !text.contains("${"))
    }

    /// Text in which references may stand anywhere.
    fn inline(&mut self, key: &str, value: &str) -> String {
        let (literal, references) = marked(value);
        let (text, mut spans) = self.judge(key, &literal);
        spans.retain(|span| text[span.clone()].contains(|c: char| c != MARK && !":/ ".contains(c)));
        let (mut cleaned, mut references, mut at) = (String::new(), references.iter(), 0);
        for span in spans {
            cleaned += &self.unmarked(&text[at..span.start], &mut references);
            let (label, hidden) = (label(&text[..span.start]).unwrap_or(key), &text[span.clone()]);
            references.by_ref().take(hidden.matches(MARK).count()).for_each(drop);
            cleaned += &self.secret(&self.name_for(label), label, "", hidden);
            at = span.end;
        }
        cleaned + &self.unmarked(&text[at..], &mut references)
    }

    fn unmarked(&mut self, text: &str, references: &mut Iter<'_, Reference<'_>>) -> String {
        let mut pieces = text.split(MARK);
        let first = pieces.next().unwrap_or_default().to_owned();
        pieces
            .zip(references)
            .fold(first, |text, (piece, variable)| text + &self.variable("", "", variable) + piece)
    }

    /// A home path becomes a setting, which also serves the clients that expand no variables.
    fn path_as_setting(&mut self, word: &str, cleaned: String) -> String {
        let is_home_path =
            cleaned.contains("${HOME}") && !cleaned.replace("${HOME}", "").contains("${");
        if is_home_path { self.inputs.setting(&self.name_for(word), &cleaned) } else { cleaned }
    }

    fn command(&mut self, command: &str) -> String {
        let is_program =
            !credentials::holds_credential("", command) && !command.contains(['{', '=']);
        let cleaned = if is_program { self.portable(command) } else { self.inline("", command) };
        self.path_as_setting("command", cleaned)
    }

    fn argument(&mut self, before: &str, argument: &str) -> String {
        let is_flag = |word: &str| word.starts_with('-') && literals::is_name(word);
        let before = if is_flag(before) && !argument.starts_with("--") { before } else { "" };
        let (flag, value) = (argument.split_once('='))
            .filter(|(flag, _)| flag.starts_with("--") && is_flag(flag))
            .unwrap_or((before, argument));
        let cleaned = self.inline(flag, value);
        let word = if flag.len() > 2 { flag } else { "path" };
        argument[..argument.len() - value.len()].to_owned() + &self.path_as_setting(word, cleaned)
    }

    /// A string or number under a key that the model of a server does not name.
    fn extra(
        &mut self,
        ServerField { name, text, steps }: &ServerField<'_>,
        is_number: bool,
    ) -> String {
        let is_table = |step: &StepRef<'_>| matches!(step, StepRef::Key(key) if NAMED_VALUES.iter().any(|end| key.to_lowercase().ends_with(end)));
        // OAuth makes it public, and clients do not all expand a variable there.
        if *name == "clientId" && !text.contains('{') && !credentials::holds_credential("", text) {
            self.inputs.setting(&self.name_for(name), text)
        } else if steps.iter().any(is_table) {
            self.whole(&self.name_for(name), name, text)
        } else if is_number && !credentials::is_doubtful_name(name) {
            text.clone()
        } else {
            let cleaned = self.inline(name, text);
            self.path_as_setting(name, cleaned)
        }
    }
}

/// What the text before a secret calls it: the `key` of `?key=`, or the password of a URL.
fn label(before: &str) -> Option<&str> {
    if before.ends_with(':') && before.contains("://") {
        return Some("password");
    }
    // A name stands close to its value; searching further for each secret would not be linear.
    let before = &before[before.ceil_char_boundary(before.len().saturating_sub(256))..];
    let (name, named) = before.rsplit_once(['=', ':'])?;
    let named = credentials::without_scheme(named.trim_start());
    let name = name.trim_end_matches(['"', '\'', ' ']);
    let name = name.rsplit(|c: char| !c.is_ascii_alphanumeric() && !"-_".contains(c)).next()?;
    (named.trim_matches(['"', '\'', ' ']).is_empty() && !name.is_empty()).then_some(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_named_only_by_what_stands_close_before_it() {
        let long = "é".repeat(1000);
        assert_eq!(label(&format!("{long}&key=")), Some("key"));
        assert_eq!(label(&format!("key={}", " ".repeat(1000))), None);
    }
}
