//! The shell scripts that put variables where Codex cannot. No value ever enters an argument list.

use std::sync::LazyLock;

use anyhow::Result;
use indexmap::IndexMap;
use regex_lite::Regex;
use serde_json::{Value, json};

use crate::formats::json::JsonObject;
use crate::mcp::template::{Bound, Segment, Variable};
use crate::model::error::skip;
use crate::model::text::{self, shell_word};

/// `bound` as one shell word. The shell stops, naming it, at a required variable that is unset.
fn word(bound: &Bound) -> String {
    let spell = |segment: &Segment| match segment {
        Segment::Text(text) => shell_word(text).into_owned(),
        Segment::Variable(variable) => expansion(variable),
        // The launcher has taken these out.
        Segment::Fetched(_) => String::new(),
    };
    match bound.segments() {
        [] => "''".to_owned(),
        segments => segments.iter().map(spell).collect(),
    }
}

fn expansion(Variable { name, fallback, .. }: &Variable) -> String {
    match fallback.as_deref().map(|fallback| (fallback, shell_word(fallback))) {
        None => format!("\"${{{name}:?}}\""),
        Some(("", _)) => format!("\"${{{name}:-}}\""),
        Some((fallback, quoted)) if quoted == fallback => format!("\"${{{name}:-{fallback}}}\""),
        // Shells disagree about quotes inside `${…}`.
        Some((_, quoted)) => format!("\"$(d={quoted}; printf %s \"${{{name}:-$d}}\")\""),
    }
}

/// What must happen between Codex and a server.
#[derive(Default)]
pub struct Shim<'a> {
    /// The server's command line, where it holds a variable. Otherwise it follows the script.
    pub words: Vec<&'a Bound>,
    pub cwd: Option<&'a Bound>,
    pub exports: IndexMap<&'a str, &'a Bound>,
    /// Variables that the server is not meant to see under their own names.
    pub unset: Vec<&'a str>,
}

impl Shim<'_> {
    pub fn is_needed(&self) -> bool {
        !self.words.is_empty() || self.cwd.is_some() || !self.exports.is_empty()
    }

    pub fn script(&self) -> Result<String> {
        if let Some(name) = self.exports.keys().find(|name| !text::is_identifier(name)) {
            return skip(format!(
                "Codex needs a shell to set {name}, and no shell has such a name"
            ));
        }
        let words = self.words.iter().map(|bound| word(bound));
        let exports = self.exports.iter().map(|(name, value)| format!("{name}={}", word(value)));
        let statements = [
            statement("set --", words),
            self.cwd.map(|dir| format!("cd -- {} || exit", word(dir))),
            // One statement, so that each value is read before any is replaced.
            statement("export", exports),
            statement("unset", self.unset.iter().map(|name| (*name).to_owned())),
            Some("exec \"$@\"".to_owned()),
        ];
        Ok(text::join(statements.into_iter().flatten(), "; "))
    }
}

fn statement(command: &str, words: impl Iterator<Item = String>) -> Option<String> {
    let words = text::join(words, " ");
    (!words.is_empty()).then(|| format!("{command} {words}"))
}

/// Just what [`Shim::script`] writes, so that a script that does more is never taken for it.
static SCRIPT: LazyLock<Regex> = LazyLock::new(|| {
    let plain = r"[\w./:@=+,%-]";
    let word = format!(r#"(?:{plain}|'[^']*'|\\'|"\$\{{\w+:(?:\?|-{plain}*)\}}")+"#);
    let statements = [
        format!("set --((?: {word})+)"),
        format!(r"cd --( {word}) \|\| exit"),
        format!("export((?: {word})+)"),
        r"unset((?: \w+)+)".to_owned(),
    ];
    let statements = String::from_iter(statements.map(|it| format!("(?:{it}; )?")));
    Regex::new(&format!(r#"^{statements}exec "\$@"$"#)).expect("the pattern is fixed")
});

/// Puts the server that a shim starts in the shim's place.
pub fn unwrap(entry: &mut JsonObject) -> Option<()> {
    let args: Vec<String> = serde_json::from_value(entry.get("args")?.clone()).ok()?;
    let [flag, script, _, rest @ ..] = &args[..] else { return None };
    if entry.get("command")? != "sh" || flag != "-c" {
        return None;
    }
    let parts = SCRIPT.captures(script)?;
    let words =
        |at| shlex::split(&parts.get(at).map_or("", |it| it.as_str()).replace(":?}\"", "}\""));
    let (set, cwd, exports, unset) = (words(1)?, words(2)?, words(3)?, words(4)?);
    let (command, args) = if set.is_empty() { rest } else { &set }.split_first()?;
    let mut env = entry.get("env").and_then(Value::as_object).cloned().unwrap_or_default();
    for export in &exports {
        let (name, value) = export.split_once('=')?;
        env.insert(name.to_owned(), value.into());
    }
    env.retain(|name, _| !unset.contains(name));
    let keys = [("command", json!(command)), ("args", json!(args)), ("env", env.into())];
    let keys = keys.into_iter().chain(cwd.first().map(|dir| ("cwd", json!(dir))));
    entry.extend(keys.map(|(key, value)| (key.to_owned(), value)));
    Some(())
}

/// A program that prints `headers` as JSON, along with those that the `launcher` call prints.
pub fn header_program(headers: &IndexMap<String, Bound>, launcher: Option<&str>) -> String {
    let mut lines = vec!["#!/bin/sh".to_owned(), "set -e".to_owned(), "json=".to_owned()];
    for (name, value) in headers {
        let key = serde_json::Value::from(name.as_str()).to_string();
        lines.extend([
            format!("value={}", word(value)),
            r#"value=$(printf '%s\n' "$value" | sed 's/["\\]/\\&/g')"#.to_owned(),
            format!(r#"json="$json,"{}":\"$value\"""#, shell_word(&key)),
        ]);
    }
    if let Some(call) = launcher {
        lines.push(format!("fetched=$({call})"));
        lines.push(r#"fetched=${fetched#*\{}; json="$json,${fetched%\}*}""#.to_owned());
    }
    lines.push(r#"printf '{%s}\n' "${json#,}""#.to_owned());
    lines.join("\n") + "\n"
}
