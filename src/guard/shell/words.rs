//! The values that a word may have, and the commands inside it.

use std::mem;

use anyhow::{Context, Result, ensure};
use shuck_ast::{Assignment, AssignmentValue, Word, WordPart, WordPartNode};

use super::{ScriptWalk, VALUES, slice};
use crate::formats::paths::{brace_group, expand_braces};
use crate::guard::{Reach, programs};
use crate::model::limits;

impl ScriptWalk<'_> {
    pub(super) fn assign(&mut self, assignment: &Assignment, source: &str) -> Result<()> {
        self.is_plain = false;
        let AssignmentValue::Scalar(word) = &assignment.value else {
            return self.embedded(slice(source, assignment.span));
        };
        let values = self.word(word, source)?;
        self.variables.insert(assignment.target.name.to_string(), values);
        Ok(())
    }

    /// Each value that the word may have. What cannot be known stays as it is written.
    pub(super) fn word(&mut self, word: &Word, source: &str) -> Result<Vec<String>> {
        let values = self.parts(&word.parts, false, source)?;
        Ok(match &word.parts[..] {
            _ if word.has_active_brace_expansion() => {
                self.is_plain = false;
                let words = Vec::from_iter(values.iter().flat_map(|it| expand_braces(it, VALUES)));
                let is_whole = words.iter().all(|word| brace_group(word).is_none());
                ensure!(is_whole, "the braces stand for more than {VALUES} words");
                words
            }
            [WordPartNode { span, .. }] if values == [slice(source, *span)] => values,
            [
                WordPartNode {
                    kind:
                        WordPart::Variable(_)
                        | WordPart::Parameter(_)
                        | WordPart::CommandSubstitution { .. },
                    ..
                },
            ] => values.iter().flat_map(|it| it.split_whitespace()).map(str::to_owned).collect(),
            _ => values,
        })
    }

    fn parts(
        &mut self,
        parts: &[WordPartNode],
        is_quoted: bool,
        source: &str,
    ) -> Result<Vec<String>> {
        let mut values = vec![String::new()];
        for part in parts {
            let written = slice(source, part.span);
            let ends = match &part.kind {
                WordPart::Literal(text) => {
                    let is_bare = |c: char| c.is_alphanumeric() || "-_./:=@+,%".contains(c);
                    self.is_plain &=
                        written.chars().all(|c| if is_quoted { c != '\\' } else { is_bare(c) });
                    let is_escaped = |c| !is_quoted || "$`\"\\\n".contains(c);
                    vec![unescape(text.syntax_str(source, part.span), is_escaped)]
                }
                WordPart::SingleQuoted { value, dollar } => {
                    self.is_plain &= !dollar;
                    vec![value.slice(source).to_owned()]
                }
                WordPart::DoubleQuoted { parts, .. } => self.parts(parts, true, source)?,
                WordPart::CommandSubstitution { .. } => {
                    let printed = self.substitution(written, Reach::Compound)?;
                    vec![match written {
                        "$(pwd)" | "`pwd`" => ".".to_owned(),
                        "$(git rev-parse --show-toplevel)" => {
                            self.place.root.to_string_lossy().into()
                        }
                        _ if printed.is_empty() => written.to_owned(),
                        _ => printed.join("\n").trim_end().to_owned(),
                    }]
                }
                // To the command, that is one more stream to read.
                WordPart::ProcessSubstitution { .. } => {
                    let printed = self.substitution(written, Reach::Compound)?;
                    self.input.extend(printed);
                    vec![programs::STDIN.to_owned()]
                }
                _ => {
                    self.is_plain = false;
                    self.embedded(written)?;
                    self.variable(written).unwrap_or_else(|| vec![written.to_owned()])
                }
            };
            let size = |texts: &[String]| texts.iter().map(|it| it.len() as u64 + 1).sum::<u64>();
            let size = size(&values) * ends.len() as u64 + size(&ends) * values.len() as u64;
            ensure!(size <= limits::GUARD_LINE_BYTES as u64, "the command is too long");
            let joined =
                values.iter().flat_map(|start| ends.iter().map(move |end| format!("{start}{end}")));
            values = joined.collect();
        }
        Ok(values)
    }

    /// The values of `$name` or `${name:-default}`, if the line tells.
    fn variable(&self, written: &str) -> Option<Vec<String>> {
        let inner = written.trim_matches(['$', '{', '}']);
        let (name, default) = inner.split_once(['-', '=']).unzip();
        let known = self.variables.get(name.map_or(inner, |it| it.trim_end_matches(':')));
        let default = || {
            let words = shlex::split(default.filter(|it| !it.contains(['$', '`']))?)?;
            name?
                .chars()
                .all(|c| c.is_alphanumeric() || "_:".contains(c))
                .then(|| vec![words.join(" ")])
        };
        known.filter(|it| !it.is_empty()).cloned().or_else(default)
    }

    /// Gives what it prints. Parses it again, since the parser passes over a mistake in there.
    pub(super) fn substitution(&mut self, written: &str, reach: Reach) -> Result<Vec<String>> {
        self.is_plain = false;
        let in_parentheses =
            || Some(written.get(1..)?.strip_prefix('(')?.strip_suffix(')')?.to_owned());
        let in_backticks = written.strip_prefix('`').and_then(|it| it.strip_suffix('`'));
        let script =
            in_backticks.map(|it| unescape(it, |c| "$`\\".contains(c))).or_else(in_parentheses);
        let script =
            script.context("the command cannot be parsed: a substitution is not closed")?;
        let earlier = mem::take(&mut self.printed);
        self.script(&script, reach)?;
        Ok(mem::replace(&mut self.printed, earlier))
    }

    /// The substitutions in a construct that matters only for them, such as `${x:-$(cmd)}`. As a
    /// here-document, and with the construct's own opening taken away, it shows just those.
    pub(super) fn embedded(&mut self, written: &str) -> Result<()> {
        let bare = written.replace("${", "{").replace("$((", "((").replace("$[", "[");
        let bare = bare.replace("<(", "$(").replace(">(", "$(");
        if !bare.contains("$(") && !bare.contains('`') {
            return Ok(());
        }
        self.script(
            &format!("<<RIGGER_END\n {}\nRIGGER_END\n", bare.replace("RIGGER_END", "_")),
            Reach::Hidden,
        )
    }
}

fn unescape(written: &str, is_escaped: impl Fn(char) -> bool) -> String {
    let (mut chars, mut text) = (written.chars().peekable(), String::new());
    while let Some(c) = chars.next() {
        match chars.next_if(|next| c == '\\' && is_escaped(*next)) {
            Some('\n') => {}
            escaped => text.push(escaped.unwrap_or(c)),
        }
    }
    text
}
