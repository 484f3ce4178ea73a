//! The shell script that a copied server runs. A value reaches it through the environment, since
//! the shell would run one that was written into it.

use std::ops::Range;

use serde_json::Value;

use crate::formats::document::StepRef;
use crate::formats::paths::program;
use crate::formats::variables::{self, BRACED};
use crate::mcp::input::Input;
use crate::mcp::rules;
use crate::mcp::shell::{Quoting, Shell};
use crate::model::text;
use crate::security::credentials::{self, ServerField};

pub struct Script<'a> {
    pub field: ServerField<'a>,
    is_posix: bool,
    /// The words before its shell, such as `docker run -e NAME image`.
    runner: Vec<String>,
}

impl<'a> Script<'a> {
    pub fn of(config: &'a Value) -> Option<Self> {
        let fields = credentials::fields(config);
        let under =
            |key| fields.iter().filter(move |it| it.steps.first() == Some(&StepRef::Key(key)));
        let words = Vec::from_iter(under("command").chain(under("args")));
        let texts = Vec::from_iter(words.iter().map(|it| it.text.as_str()));
        let script = |at: usize, is_posix, shell_at: usize| Self {
            field: words[at].clone(),
            is_posix,
            runner: texts[..shell_at].iter().map(|it| (*it).to_owned()).collect(),
        };
        let after_shell = |start: usize| {
            let shell = Shell::of(texts[start])?;
            let is_script = |at: &usize| {
                !shell.is_option(texts[*at]) && shell.takes_script(&texts[start + 1..*at])
            };
            let (at, is_posix) = ((start + 1..texts.len()).find(is_script)?, shell == Shell::Posix);
            // `cmd /c npx server` is a command with its arguments.
            (is_posix || at + 1 == texts.len()).then(|| script(at, is_posix, start))
        };
        (0..texts.len()).find_map(after_shell).or_else(|| {
            let is_remote = program(texts.first()?) == "ssh" && texts.last()?.contains(' ');
            is_remote.then(|| script(texts.len() - 1, true, 1))
        })
    }

    /// Whether `$name` in the script is the server's variable of that name.
    fn receives(&self, name: &str) -> bool {
        let is_passed = |command: &String| {
            program(command) == "env"
                || rules::is_container_tool(command) && self.runner.iter().any(|it| it == name)
        };
        self.is_posix && self.runner.first().is_none_or(is_passed)
    }
}

/// Spells each reference to the server's own `env` or to one of `inputs` as `$NAME`, which no
/// client fills in. Returns the variables of `env` for which that cannot be done.
pub fn leave_to_shell(config: &mut Value, inputs: &[Input]) -> Vec<String> {
    let written = config.clone();
    let Some(script) = Script::of(&written) else { return Vec::new() };
    let env = if written["command"].is_array() { "environment" } else { "env" };
    let (text, mut stuck) = (&script.field.text, Vec::new());
    let new = variables::replace(text, BRACED, |found| {
        let (name, quote) = (found.name, Quoting::after(&text[..found.span.start]).quote);
        let is_input = inputs.iter().any(|input| input.name == name);
        let is_set = written[env].get(name).is_some();
        let is_plain = is_input || is_set && found.fallback.is_none() && quote != Some('\'');
        let is_table = written[env].is_null() || written[env].is_object();
        if !(is_plain && is_table && text::is_identifier(name) && script.receives(name)) {
            stuck.extend(is_set.then(|| name.to_owned()));
            return found.written.to_owned();
        }
        if !is_set {
            config[env][name] = found.written.into();
        }
        let goes_on = text[found.span.end..].starts_with(|c: char| c.is_alphanumeric() || c == '_');
        match quote {
            Some('\'') => format!("'\"${name}\"'"),
            None if is_input => format!("\"${name}\""),
            _ if goes_on => format!("${name}\"\""),
            _ => format!("${name}"),
        }
    });
    *script.field.place_in(config) = new.into();
    stuck
}

/// `span` of `script`, up to the end of its word or of the quotes that it stands in.
pub fn within_word(script: &str, span: Range<usize>) -> Range<usize> {
    let quote = Quoting::after(&script[..span.start]).quote;
    let is_end = |c: char| quote.map_or(c.is_whitespace() || ";|&)".contains(c), |it| c == it);
    span.start..script[span.clone()].find(is_end).map_or(span.end, |len| span.start + len)
}
