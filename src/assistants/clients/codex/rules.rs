//! Codex's rule files. One mistake in them keeps Codex from starting, so only the part of Starlark
//! that can be checked in full is let through: `prefix_rule` calls with literal arguments.

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::assistants::mapper::Mapper;
use crate::model::text;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Rule {
    pattern: Vec<Words>,
    #[serde(default)]
    decision: Decision,
    justification: Option<String>,
    /// Examples, which Codex tries when it loads the file.
    #[serde(default, rename = "match")]
    matching: Vec<Words>,
    #[serde(default)]
    not_match: Vec<Words>,
}

/// In a pattern, a word or its alternatives; in an example, a command line or its words.
#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a string or a list of strings")]
enum Words {
    One(String),
    Many(Vec<String>),
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Decision {
    #[default]
    Allow,
    Prompt,
    Forbidden,
}

/// Checks a rule file, and shows its rules in the plan.
pub fn describe(to: &mut Mapper<'_>, text: &str) -> Result<()> {
    for rule in parse(text)? {
        let command = text::join(rule.pattern.iter().map(|word| word.as_slice().join("|")), " ");
        match rule.decision {
            Decision::Forbidden => to.effect(format!("deny: {command}")),
            Decision::Prompt => to.effect(format!("ask: {command}")),
            Decision::Allow => to.caution(format!(
                "widens permissions: allows {command} without asking, outside the sandbox"
            )),
        }
    }
    Ok(())
}

fn parse(text: &str) -> Result<Vec<Rule>> {
    let (mut reader, mut rules) = (Reader { rest: text }, Vec::new());
    while !reader.skip_blanks().is_empty() {
        let start = text.len() - reader.rest.len();
        let starts_line = start == 0 || text[..start].ends_with('\n');
        let rule = reader.rule().and_then(|rule| {
            ensure!(starts_line, "a rule must start its line");
            rule.check().map(|()| rule)
        });
        rules.push(rule.with_context(|| format!("line {}", text::position(text, start).0))?);
    }
    ensure!(!rules.is_empty(), "it holds no rules");
    Ok(rules)
}

impl Words {
    fn as_slice(&self) -> &[String] {
        match self {
            Self::One(word) => std::slice::from_ref(word),
            Self::Many(words) => words,
        }
    }
}

impl Rule {
    fn check(&self) -> Result<()> {
        let is_filled = |words: &Words| !words.as_slice().is_empty();
        ensure!(
            !self.pattern.is_empty() && self.pattern.iter().all(is_filled),
            "the pattern, or a list in it, is empty"
        );
        let is_blank = self.justification.as_ref().is_some_and(|text| text.trim().is_empty());
        ensure!(!is_blank, "the justification is empty");
        for (examples, should_match) in [(&self.matching, true), (&self.not_match, false)] {
            for example in examples {
                let words = match example {
                    Words::One(line) => shlex::split(line).unwrap_or_default(),
                    Words::Many(words) => words.clone(),
                };
                ensure!(
                    !words.is_empty() && self.matches(&words) == should_match,
                    "the example `{}` does not hold",
                    example.as_slice().join(" ")
                );
            }
        }
        Ok(())
    }

    fn matches(&self, words: &[String]) -> bool {
        words.len() >= self.pattern.len()
            && self.pattern.iter().zip(words).all(|(known, word)| known.as_slice().contains(word))
    }
}

struct Reader<'a> {
    rest: &'a str,
}

impl<'a> Reader<'a> {
    fn skip_blanks(&mut self) -> &'a str {
        loop {
            self.rest = self.rest.trim_start_matches([' ', '\n']);
            self.rest = match (self.rest.strip_prefix("\r\n"), self.rest.strip_prefix('#')) {
                (Some(rest), _) => rest,
                (_, Some(comment)) => comment.trim_start_matches(|c| c != '\n'),
                _ => return self.rest,
            };
        }
    }

    fn eat(&mut self, token: &str) -> bool {
        self.skip_blanks().strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn rule(&mut self) -> Result<Rule> {
        ensure!(self.eat("prefix_rule("), "expected prefix_rule(…)");
        let mut arguments = Map::new();
        for (name, value) in self.items(")", Self::argument)? {
            ensure!(arguments.insert(name.to_owned(), value).is_none(), "{name} is given twice");
        }
        Ok(serde_path_to_error::deserialize(Value::Object(arguments))?)
    }

    fn items<T>(&mut self, close: &str, item: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            items.push(item(self)?);
            ensure!(self.eat(",") || self.rest.starts_with(close), "expected , or {close}");
        }
        Ok(items)
    }

    fn argument(&mut self) -> Result<(&'a str, Value)> {
        let rest = self.skip_blanks();
        self.rest = rest.trim_start_matches(|c: char| c.is_ascii_alphabetic() || c == '_');
        let name = &rest[..rest.len() - self.rest.len()];
        ensure!(!name.is_empty() && self.eat("="), "expected name = value; indent with spaces");
        Ok((name, self.value(2)?))
    }

    fn value(&mut self, depth_left: u8) -> Result<Value> {
        if depth_left > 0 && self.eat("[") {
            return self.items("]", |reader| reader.value(depth_left - 1)).map(Value::Array);
        }
        let mut chars = self.skip_blanks().chars();
        let quote =
            chars.next().filter(|c| matches!(c, '"' | '\'')).context("expected a string")?;
        let mut string = String::new();
        loop {
            string.push(match chars.next() {
                Some(c) if c == quote => break,
                None | Some('\n') => bail!("a string is not closed"),
                Some('\\') => match chars.next() {
                    Some(c @ ('\\' | '"' | '\'')) => c,
                    Some('n') => '\n',
                    Some('t') => '\t',
                    _ => bail!("a string holds an unknown escape"),
                },
                Some(c) => c,
            });
        }
        self.rest = chars.as_str();
        Ok(string.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_alternatives_and_examples_are_read() {
        let text = "# a (comment)\r\nprefix_rule(\r\n  pattern = ['git', [\"push\", \"p#\"]], # why\r\n  match = [\"git push -f\"], not_match = [[\"git\"]],\r\n)\r\nprefix_rule(pattern=[\"rm\"], decision=\"prompt\")";
        let rules = parse(text).unwrap();
        assert_eq!(rules[0].pattern[1].as_slice(), ["push", "p#"]);
        assert!(matches!(rules[0].decision, Decision::Allow));
        assert!(matches!(rules[1].decision, Decision::Prompt));
    }

    #[test]
    fn what_would_stop_codex_is_refused_with_its_line() {
        for (rule, cause) in [
            ("prefix_rule(pattern=[\"a\"]", "expected , or )"),
            ("prefix_rule(pattern=[])", "empty"),
            ("prefix_rule(pattern=[\"a\"], decision=\"deny\")", "forbidden"),
            ("prefix_rule(pattern=[\"a\"], match=[\"b\"])", "does not hold"),
            ("prefix_rule(pattern=[[[\"a\"]]])", "expected a string"),
            (" prefix_rule(pattern=[\"a\"])", "start its line"),
            ("x = 1", "expected prefix_rule"),
        ] {
            let error = format!("{:#}", parse(&format!("\n{rule}")).err().unwrap());
            assert!(error.starts_with("line 2: ") && error.contains(cause), "{error}");
        }
    }
}
